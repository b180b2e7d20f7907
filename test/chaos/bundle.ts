import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { scratchFolder } from "../servers/programs.js";

const root = join(import.meta.dirname, "../..");

/** Makes one script of a file in this folder and the library, so that a process starts without compiling anything. */
export function bundle(file: string): string {
  const folder = scratchFolder();
  const outfile = join(folder, "bundle.mjs");
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  buildSync({
    entryPoints: [join(import.meta.dirname, file)],
    outfile,
    bundle: true,
    format: "esm",
    platform: "node",
    packages: "external",
    alias: { "percolator-kv": join(root, "src/index.ts") },
  });
  return outfile;
}
