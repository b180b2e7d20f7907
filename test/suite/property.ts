import fc from "fast-check";
import { table } from "percolator-kv";
import { test } from "vitest";
import { PassingTime } from "./passing-time.js";
import { program } from "./programs.js";
import { runProgram } from "./run.js";
import type { NewSite } from "./site.js";

export function testAgainstModel(newSite: NewSite, numRuns: number) {
  const seed = Number(process.env.SEED ?? 1);
  test(`random programs agree with a sorted map (SEED=${seed})`, async () => {
    const property = fc.asyncProperty(program, async ({ tuning, actions }) => {
      const site = newSite();
      const clock = new PassingTime();
      const client = () => site.client({ tuning, runtime: clock.runtime }, clock.of(site.store));
      const first = await client();
      // `gc` waits up to a second for other clients to renew their leases.
      const collects = actions.some(({ action }) => action.kind === "gc");
      const clients = [first, collects ? first : await client()];
      await runProgram(table, clients, actions, () => clock.passHour()).finally(() =>
        Promise.all(clients.map((db) => db.close())),
      );
    });
    await fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? numRuns), includeErrorInReport: true });
  });
}
