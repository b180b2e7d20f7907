/** `npm run scale [-- NAME...]`: the promises about size, at full size, on the embedded store. */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { checkBacklog } from "./backlog.js";
import { checkIndexBuild } from "./index-build.js";
import { checkKilledTransaction, checkLargeTransaction, checkManyReads } from "./large-transaction.js";
import { checkOverwrites } from "./overwrites.js";
import { checkSoak } from "./soak.js";
import { checkSteadySize } from "./steady-size.js";

const checks: Record<string, (folder: string) => Promise<void>> = {
  large: checkLargeTransaction,
  killed: checkKilledTransaction,
  reads: checkManyReads,
  steady: checkSteadySize,
  overwrites: checkOverwrites,
  backlog: checkBacklog,
  soak: checkSoak,
  index: checkIndexBuild,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(checks);
const unknown = names.find((name) => !Object.hasOwn(checks, name));
if (unknown !== undefined) {
  console.error(`There is no check "${unknown}". Known are: ${Object.keys(checks).join(", ")}.`);
  process.exit(2);
}

for (const name of names) {
  console.log(name);
  const folder = await mkdtemp(join(tmpdir(), "percolator-scale-"));
  try {
    await checks[name](folder);
  } catch (error) {
    console.log("  MISS", error);
    process.exitCode = 1;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
