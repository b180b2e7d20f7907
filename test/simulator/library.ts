import * as crypto from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { Random } from "../checker/random.js";

export type Library = typeof import("../../src/index.js") &
  typeof import("../../src/recipes/index.js") &
  typeof import("../../src/admin/index.js") & {
    /** Makes the library's random UUIDs follow from this number. */
    seedUuids(seed: number): void;
  };

/** Replaces text that stands exactly once in a file under src/. */
export type Patch = [file: string, text: string, replacement: string];

/** The commands run as a bundle, which lies as deep as this file does. */
const source = resolve(import.meta.dirname, "../../src");
const entries = ["index.ts", "recipes/index.ts", "admin/index.ts"];

/** The patched files, by path. It throws if the text of a patch is gone. */
export function patchedSources(patches: readonly Patch[]): Map<string, string> {
  const patched = new Map<string, string>();
  for (const [file, text, replacement] of patches) {
    const path = resolve(source, file);
    const parts = (patched.get(path) ?? readFileSync(path, "utf8")).split(text);
    if (parts.length !== 2) throw new Error(`Update this patch: src/${file} has ${parts.length - 1} of \`${text}\`.`);
    patched.set(path, parts.join(replacement));
  }
  return patched;
}

/** A copy of the production code of its own, with these patches. */
export async function loadLibrary(patches: readonly Patch[] = []): Promise<Library> {
  const patched = patchedSources(patches);
  const { outputFiles } = await build({
    stdin: { contents: entries.map((entry) => `export * from "./${entry}";`).join(""), resolveDir: source },
    bundle: true,
    packages: "external",
    platform: "node",
    target: "node20",
    format: "cjs",
    write: false,
    logLevel: "silent",
    plugins: [
      {
        name: "patches",
        setup(bundler) {
          bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
            const contents = patched.get(path);
            patched.delete(path);
            return contents === undefined ? undefined : { contents, loader: "ts" };
          });
        },
      },
    ],
  });
  if (patched.size > 0) throw new Error(`The library does not import ${[...patched.keys()].join(", ")}.`);
  const module = { exports: {} };
  const evaluate = compileFunction(outputFiles[0].text, ["module", "require"], { filename: "percolator-kv" });
  let random = new Random(0);
  const seeded = { ...crypto, randomUUID: () => `${random.integer(0, 2 ** 30)}-${random.integer(0, 2 ** 30)}` };
  const require = createRequire(import.meta.url);
  evaluate(module, (name: string) => (name === "node:crypto" ? seeded : require(name)));
  const seedUuids = (seed: number) => {
    random = new Random(seed);
  };
  return { ...module.exports, seedUuids } as Library;
}
