import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { column } from "../hazards/counting.js";
import { deadAfterMs, scene } from "../hazards/stage.js";
import { balances, codeOf, collect, things } from "../suite/site.js";
import { everyType, latecomer, long, watcher } from "./format-contents.js";

const dump = readFileSync(new URL("format-1.jsonl", import.meta.url), "utf8");
const [{ counter, times, transaction }, ...records] = dump
  .trimEnd()
  .split("\n")
  .map((line) => JSON.parse(line));

scene("a store that was written in format 1 opens whole", async (stage) => {
  const puts = records.map(([row, column, text]) => ({ kind: "put", row, column, value: Buffer.from(text, "base64") }));
  await stage.store.run("percolator", [...puts, { kind: "increment", amount: counter }]);
  await stage.sleep(2 * deadAfterMs);
  const db = await stage.client({ create: false });
  const valueAt = async (at?: number) => {
    await using snapshot = await db.snapshot({ at });
    return await snapshot.get(things, "versions", "value");
  };
  const committed = ["async 1", "async 2", "committed 1", "committed 2", "recovered 1", "recovered 2"];
  const rows = {
    ...Object.fromEntries(committed.map((row) => [row, 1])),
    unchanged: 1,
    copied: 1,
    hot: 1,
    "rolled back": 2,
  };

  expect(await db.transaction((tx) => tx.get(things, "\0é\x1f", ""))).toStrictEqual(everyType);
  expect(await Promise.all(times.map(valueAt))).toEqual([0, long("old"), 2, undefined, 4, 5, 6, long("new")]);
  expect(await db.outcome(transaction)).toBe("committed");
  expect(await balances(db)).toEqual(rows);

  expect(await db.observers()).toMatchObject([
    { name: "watcher", backfilled: true, backlog: 2, failed: 1 },
    { name: "latecomer", backfilled: false },
  ]);
  await db.startWorker([watcher, latecomer]);
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await collect(db.failures())).toMatchObject([{ row: "poison", error: "cannot digest" }]);
  expect(await column(db, "copy")).toEqual({ done: 5, gone: 0, pending: 7, weak: 5 });
  expect(await column(db, "runs")).toEqual({ done: 1, gone: 2, pending: 2, weak: 2 });
  expect(await column(db, "late")).toEqual({ done: 1, pending: 1, poison: 1, weak: 1 });

  await db.gc({ keepMs: 0 });
  expect([await stage.lockedRows(), await stage.records("history")]).toEqual([[], []]);
  expect([await valueAt(), await balances(db)]).toEqual([long("new"), rows]);
});
