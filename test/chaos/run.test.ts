import { readdirSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { hasValkey } from "../servers/valkey.js";
import { ownServer } from "../stores/valkey-setup.js";
import { runChaos } from "./run.js";

test.runIf(hasValkey())("a run in which a fault never fires fails, and keeps its history", async () => {
  const stage = { ...(await ownServer()), faults: { idle: async () => false } };
  const { problems, folder } = await runChaos(stage, { seed: 1, seconds: 0, overtimeSeconds: 0 });
  onTestFinished(() => rmSync(folder, { recursive: true }));
  expect(problems).toEqual([expect.stringMatching(/^too little happened: .*"idle" never fired/)]);
  expect(readdirSync(folder)).toEqual(expect.arrayContaining(["client-0.jsonl", "judge.jsonl", "problems.log"]));
});
