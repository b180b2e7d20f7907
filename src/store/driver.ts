import { invalid } from "../base/errors.js";

/** Loads an optional peer dependency, and names the package if it is missing. */
export async function loadDriver<Driver>(name: string, load: () => Promise<Driver>): Promise<Driver> {
  try {
    return await load();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_MODULE_NOT_FOUND") throw error;
    throw invalid(`This store needs the package "${name}". Install it with: npm install ${name}`);
  }
}
