import { expect, test } from "vitest";
import type { Comparison, Workload } from "../../src/ui/wire.js";
import { waitUntil } from "../servers/programs.js";
import { testDashboard } from "./dashboard.js";

test("killed clients leave locks that others recover, and no money is lost", async () => {
  const { get, post } = await testDashboard();
  await post("settings?clients=3&contentionPercent=100&delayMs=2");
  let view: Workload = await get("workload");
  const sum = (field: "rolledBack" | "rolledForward") => view.samples.reduce((all, sample) => all + sample[field], 0);
  let killedMs = 0;
  await waitUntil(
    "locks were rolled both ways, and both observers ran",
    async () => {
      // A victim's prewrite may lose a conflict and leave nothing behind.
      if (Date.now() - killedMs > 600) {
        await post("workload/kill");
        killedMs = Date.now();
      }
      view = await get("workload");
      expect([view.audit.total, view.problem]).toEqual([100_000, undefined]);
      return sum("rolledBack") > 0 && sum("rolledForward") > 0 && view.observers.every(({ runs }) => runs?.count);
    },
    50_000,
  );
  expect(view.observers).toHaveLength(2);
  expect(view.stages.transaction?.failed).toBeGreaterThan(0);
  expect(view.stages["commit-point"]?.medianMs).toBeGreaterThan(1);
});

test("the comparison shows lost money without transactions, and write skew only under snapshot isolation", async () => {
  const { get, post } = await testDashboard();
  await post("settings?clients=8&contentionPercent=40&delayMs=1");
  await waitUntil(
    "every anomaly has shown",
    async () => {
      const { modes, problem }: Comparison = await get("comparison");
      const [none, twoPhase, async, pessimistic, serializable] = modes;
      expect(problem).toBeUndefined();
      for (const { audit } of modes.slice(1)) expect(audit.total).toBe(audit.expected);
      expect([pessimistic.overdrafts, serializable.overdrafts, none.retries]).toEqual([0, 0, 0]);
      const hasRun = modes.every(({ transfers }) => transfers > 30) && serializable.retries > 0;
      return hasRun && none.audit.total !== none.audit.expected && twoPhase.overdrafts + async.overdrafts > 0;
    },
    50_000,
  );
});
