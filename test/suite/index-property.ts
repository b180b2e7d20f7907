import fc from "fast-check";
import { DuplicateKeyError, table } from "percolator-kv";
import { check } from "percolator-kv/admin";
import { test } from "vitest";
import { indexProgram } from "./index-programs.js";
import { runIndexProgram } from "./index-run.js";
import type { NewSite } from "./site.js";

const library = { table, DuplicateKeyError, check };

export function testIndexesAgainstModel(newSite: NewSite, numRuns: number) {
  const seed = Number(process.env.SEED ?? 1);
  test(`indexes and pages agree with plain rows (SEED=${seed})`, async () => {
    const property = fc.asyncProperty(indexProgram, async (program) => {
      const site = newSite();
      const tuning = { pageRecords: program.pageRecords };
      const clients = [await site.client({ tuning }), await site.client({ tuning })];
      await runIndexProgram(library, clients, program).finally(() => Promise.all(clients.map((db) => db.close())));
    });
    await fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? numRuns), includeErrorInReport: true });
  });
}
