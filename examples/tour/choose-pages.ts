import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { listPages } from "../pages/folder.js";
import { writeSampleSite } from "../pages/sample-site.js";
import { reportSkip, scratchFolder } from "../terminal.js";

export interface Corpus {
  readonly folder: string;
  readonly paths: string[];
  readonly description: string;
}

/** The user's folder, or else npm's manual, or else a generated site. */
export async function choosePages(given: string | undefined): Promise<Corpus> {
  if (given !== undefined) {
    const paths = await listPages(given, reportSkip);
    if (paths.length === 0) throw new Error(`There are no HTML pages (.html, .htm, .xhtml) in "${given}".`);
    return { folder: given, paths, description: given };
  }
  const folder = npmManual();
  const paths = existsSync(folder) ? await listPages(folder, reportSkip) : [];
  if (paths.length > 0) return { folder, paths, description: "npm's own manual" };
  const sample = scratchFolder();
  writeSampleSite(sample);
  const description = "a generated site, since no HTML manual came with this npm (--pages DIR takes real pages)";
  return { folder: sample, paths: await listPages(sample, reportSkip), description };
}

/** Beside the npm that runs us, or else the one that came with Node. */
function npmManual(): string {
  const script = process.env.npm_execpath;
  if (script?.endsWith("npm-cli.js")) return join(script, "../../docs/output");
  return join(dirname(process.execPath), process.platform === "win32" ? "." : "../lib", "node_modules/npm/docs/output");
}
