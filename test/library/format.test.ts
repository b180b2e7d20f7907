import { readFileSync } from "node:fs";
import { check, exportBackup, restoreBackup } from "percolator-kv/admin";
import { expect } from "vitest";
import { cellOfKey } from "../../src/encoding/cell.js";
import { recordReader } from "../../src/encoding/record.js";
import { balanceNow } from "../hazards/bank.js";
import { column } from "../hazards/counting.js";
import { atomicScene, deadAfterMs, everyScene, type Stage } from "../hazards/stage.js";
import { amount, orders, placed } from "../placement/stores.js";
import { balances, codeOf, collect, setBalances, things } from "../suite/site.js";
import { everyType, latecomer, long, watcher } from "./format-contents.js";

const dump = readFileSync(new URL("format-1.jsonl", import.meta.url), "utf8");
const [{ counter, times, transaction }, ...records] = dump
  .trimEnd()
  .split("\n")
  .map((line) => JSON.parse(line));

async function openFormat1(stage: Stage) {
  const puts = records.map(([row, column, text]) => ({ kind: "put", row, column, value: Buffer.from(text, "base64") }));
  await stage.store.run("percolator", [...puts, { kind: "increment", amount: counter }]);
  await stage.sleep(2 * deadAfterMs);
  return await stage.client({ create: false });
}

everyScene("a store that was written in format 1 opens whole", async (stage) => {
  const db = await openFormat1(stage);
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

everyScene(
  "reading a store of format 1 raises nothing, and the first write raises the format before it lands",
  async (stage) => {
    const db = await openFormat1(stage);
    await Promise.all([balances(db), db.observers(), check(db), collect(exportBackup(db))]);
    expect((await stage.control()).format).toBe(1);

    const writer = await stage.actor();
    const raise = writer.wire.intercept((operation) => operation.kind === "swap" && operation.row === "mcontrol");
    const writing = setBalances(writer.db, { new: 1 });
    await raise.arrived;
    await stage.rest();
    expect(await stage.head("new")).toBeUndefined();
    await raise.release();
    await writing;

    expect(await stage.control()).toMatchObject({ format: 2, observers: [{ name: "watcher" }, { name: "latecomer" }] });
    expect(await balanceNow(db, "new")).toBe(1);
  },
);

atomicScene(
  "a stamped head fails the checksum of format 1, and damage to any of its bytes is noticed",
  async (stage) => {
    const db = await stage.client();
    await setBalances(db, { wang: 1 });
    const [head] = await stage.records("heads");
    expect(() => recordReader(head.value, String, cellOfKey(head).seed)).toThrow("checksum");

    const flips = [...head.value.keys()].map((at) => head.value.map((byte, index) => (index === at ? byte ^ 1 : byte)));
    const zeroed = Uint8Array.from(head.value).fill(0, -16);
    for (const value of [...flips, zeroed, head.value.subarray(0, -16), head.value.subarray(0, 3)]) {
      await stage.store.run("percolator", [{ kind: "put", row: head.row, column: head.column, value }]);
      expect(await codeOf(balanceNow(db, "wang"))).toBe("CORRUPT");
    }
  },
);

everyScene("a backup that release 0.1.1 wrote restores whole", async (stage) => {
  const db = await stage.client();
  await restoreBackup(db, [readFileSync(new URL("backup-1.jsonl", import.meta.url), "utf8")]);
  await db.startWorker([watcher]);
  await db.settled();

  expect(await db.transaction((tx) => tx.get(things, "\0é\x1f", ""))).toStrictEqual(everyType);
  expect(await balances(db)).toEqual({ wang: 100 });
  expect(await column(db, "copy")).toEqual({ done: 5, gone: 0, pending: 7, weak: 5 });
  expect(await column(db, "runs")).toEqual({ done: 1, gone: 2, pending: 2, weak: 2 });
});

everyScene("a table can be placed from a store of format 1", async (stage) => {
  await (await openFormat1(stage)).close();
  const away = stage.another();

  const { db } = await placed(stage, { orders: away });
  await db.transaction((tx) => tx.set(orders, "o1", "amount", 30));

  expect(await (await placed(stage, { orders: away })).db.transaction(amount)).toBe(30);
  await expect(away.client()).rejects.toThrow("whose home is another");
});
