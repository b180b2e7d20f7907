import type * as Lmdb from "lmdb";
import { invalid, messageOf } from "../../base/errors.js";
import { requireInstalled } from "../installed.js";

/** A native addon, which cannot run from inside a bundle. The thread that writes loads it from the same path. */
export async function loadLmdb(): Promise<{ lmdb: typeof Lmdb; lmdbPath: string }> {
  try {
    const load = requireInstalled();
    const lmdbPath = load.resolve("lmdb");
    // Its CommonJS build takes jsdom's `document` for a page's, and looks for the addon at that page's URL.
    return { lmdb: "document" in globalThis ? await importUnbundled("lmdb") : load(lmdbPath), lmdbPath };
  } catch (error) {
    const fault = `The embedded store cannot load the package "lmdb" (${messageOf(error).split("\n")[0]})`;
    throw invalid(`${fault}. It is a native addon, so a bundle needs it alongside: npm install lmdb@3`);
  }
}

function importUnbundled(name: string): Promise<typeof Lmdb> {
  return import(/* webpackIgnore: true */ /* @vite-ignore */ name);
}
