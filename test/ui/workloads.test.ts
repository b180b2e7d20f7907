import { expect, test } from "vitest";
import type { Comparison, Workload } from "../../src/ui/wire.js";
import { waitUntil } from "../servers/programs.js";
import { recordEvents } from "../telemetry/events.js";
import { testDashboard } from "./dashboard.js";

test("of 18 killed clients, those past their commit point roll forward and the others back", async () => {
  const { get, post } = await testDashboard();
  await post("settings?clients=8&contentionPercent=0&delayMs=2");
  for (let kills = 0; kills < 18; kills++) await post("workload/kill");
  let view: Workload = await get("workload");
  await waitUntil(
    "every killed client's locks are gone, and an observer ran",
    async () => {
      view = await get("workload");
      expect([view.audit.total, view.problem]).toEqual([100_000, undefined]);
      return (
        view.kills.every(({ outcome }) => /^rolled/.test(outcome)) && view.observers.some(({ runs }) => runs?.count)
      );
    },
    50_000,
  );
  const pair = ["after: rolled forward", "before: rolled back"];
  expect(view.kills.map(({ moment, outcome }) => `${moment}: ${outcome}`)).toEqual(Array(9).fill(pair).flat());
  expect(view.observers).toHaveLength(2);
  expect(view.stages.prewrite?.medianMs).toBeGreaterThan(1);
});

test("Restart and a setting start the comparison afresh, and a setting leaves the others as they are", async () => {
  const { get, post } = await testDashboard();
  await post("settings?clients=1");
  const hasSamples = () =>
    expect.poll(async () => (await get("comparison")).samples.length, { timeout: 30_000 }).toBeGreaterThan(0);
  await hasSamples();
  await post("comparison/restart");
  expect((await get("comparison")).samples).toEqual([]);
  await hasSamples();
  const settings = await post("settings?delayMs=25");
  expect(settings).toEqual({ clients: 1, contentionPercent: 20, delayMs: 25 });
  expect(await get("comparison")).toMatchObject({ settings, samples: [] });
});

test("the comparison shows lost money without transactions, and write skew only under snapshot isolation", async () => {
  const { get, post } = await testDashboard();
  const events = recordEvents();
  const hasCounted = (name: string) => events.some((event) => event.kind === "count" && event.counter === name);
  await post("settings?clients=8&contentionPercent=40&delayMs=1");
  await waitUntil(
    "every anomaly has shown",
    async () => {
      const { modes, problem }: Comparison = await get("comparison");
      const [none, twoPhase, async, pessimistic, serializable, onePhase, group] = modes;
      expect(problem).toBeUndefined();
      for (const { audit } of modes.slice(1)) expect(audit.total).toBe(audit.expected);
      expect([pessimistic.overdrafts, serializable.overdrafts, none.retries]).toEqual([0, 0, 0]);
      expect([onePhase.overdrafts, group.overdrafts]).toEqual([0, 0]);
      const hasRun =
        modes.every(({ transfers }) => transfers > 30) &&
        serializable.retries > 0 &&
        ["onePhaseCommits", "groupCommits"].every(hasCounted);
      return hasRun && none.audit.total !== none.audit.expected && twoPhase.overdrafts + async.overdrafts > 0;
    },
    50_000,
  );
});
