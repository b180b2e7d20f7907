import { createHash } from "node:crypto";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { pageName } from "./names.js";

export interface PageFile {
  /** The path below the folder, with forward slashes. Links are resolved against it. */
  readonly path: string;
  /** The page's key in every table. */
  readonly name: string;
  readonly bytes: Uint8Array;
  readonly hash: string;
}

/** Told of each file or folder that is left out. */
export type OnSkip = (path: string, reason: string) => void;

/** A page is stored as one value, and this is half the most that a value holds. */
const maxPageBytes = 8 * 2 ** 20;

/** The paths of the HTML files below `folder`. Links to files are followed, and links to folders are not. */
export async function listPages(folder: string, onSkip: OnSkip): Promise<string[]> {
  const paths: string[] = [];
  const walk = async (prefix: string): Promise<void> => {
    for (const entry of await readdir(join(folder, prefix), { withFileTypes: true })) {
      const path = prefix + entry.name;
      if (entry.isDirectory()) await walk(`${path}/`).catch((error: Error) => onSkip(path, error.message));
      else if (/\.x?html?$/i.test(path)) paths.push(path);
    }
  };
  if (!(await stat(folder).catch(() => undefined))?.isDirectory()) throw new Error(`"${folder}" is not a folder.`);
  await walk("");
  return paths.sort();
}

/** Gives `undefined` for a file that cannot be used. */
export async function readPageFile(folder: string, path: string, onSkip: OnSkip): Promise<PageFile | undefined> {
  try {
    const info = await stat(join(folder, path));
    if (!info.isFile()) throw new Error("it is not a regular file");
    if (info.size > maxPageBytes) throw new Error(`it is larger than ${maxPageBytes / 2 ** 20} MiB`);
    const bytes = await readFile(join(folder, path));
    return { path, name: pageName(path), bytes, hash: createHash("sha256").update(bytes).digest("base64url") };
  } catch (error) {
    onSkip(path, (error as Error).message);
    return undefined;
  }
}
