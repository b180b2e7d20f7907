import assert from "node:assert/strict";
import fc from "fast-check";
import { indexProgram } from "../../suite/index-programs.js";
import { runIndexProgram } from "../../suite/index-run.js";
import { program } from "../../suite/programs.js";
import { runProgram } from "../../suite/run.js";
import type { Island } from "./island.js";

function draw<T>({ world }: Island, arbitrary: fc.Arbitrary<T>): T {
  return fc.sample(arbitrary, { seed: world.random.integer(0, 2 ** 30), numRuns: 1, unbiased: true })[0];
}

/** A program of the property test: reads, writes and expiry agree with a sorted map. */
export async function followMap(island: Island): Promise<void> {
  const { tuning, actions } = draw(island, program);
  const first = await island.open({ tuning });
  // An hour that passes at once ends the lease of any client but the one that collects.
  const clients = [first, actions.some(({ action }) => action.kind === "gc") ? first : await island.open({ tuning })];
  await runProgram(island.world.library.table, clients, actions, () => island.pass(3_600_000));
  await island.close();
  // A watch of an empty range is warned of.
  for (const { message } of island.heard.splice(0)) assert.match(message, /read nothing/);
}

/** And one in which indexes and pages agree with plain rows. */
export async function followRows(island: Island): Promise<void> {
  const drawn = draw(island, indexProgram);
  const tuning = { pageRecords: drawn.pageRecords };
  await runIndexProgram(island.world.library, [await island.open({ tuning }), await island.open({ tuning })], drawn);
}
