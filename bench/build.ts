import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";

export const root = join(import.meta.dirname, "..");

/**
 * Compiles the library and the workloads with tsc, into a folder that lasts until this process exits.
 * Users get tsc's output; tsx wraps every closure to keep its name, which slows the library.
 */
export function build(): string {
  const folder = join(root, ".scratch", `bench-${process.pid}`);
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  execFileSync("npx", ["tsc", "-p", "bench", "--noCheck", "--outDir", folder], { cwd: root, stdio: ["ignore", 2, 2] });
  return folder;
}
