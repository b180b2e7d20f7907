import { observer, open, table } from "percolator-kv";
import { expect } from "vitest";
import { isRead, needsRoom } from "../../src/store/room.js";
import { accounts, balances, codeOf, setBalances } from "../suite/site.js";
import { balance, bank, before, bury, remove, write, writing } from "./bank.js";
import { committing, locking, reading, unlocking } from "./calls.js";
import { atomicScene, deadAfterMs, everyScene, scene } from "./stage.js";

const refused = { code: "STORE_UNAVAILABLE", message: "the store is full" };
const isWrite = (operation) => !isRead(operation);

everyScene("a full store is read past dead locks, and freed by deleting and collecting", async (stage) => {
  await bury(await bank(stage), "wang", "li");
  const dead = await stage.actor({ commit: "two-phase" });
  void setBalances(dead.db, { wang: 1, li: 1 });
  await dead.die("before", unlocking("wang"));
  const { db, wire } = await stage.actor({ timeoutMs: 5000 });
  wire.refuses = needsRoom;

  expect(await balances(db)).toEqual({ wang: 10, li: 10 });
  await expect(setBalances(db, { zhao: 1 })).rejects.toMatchObject(refused);
  await remove(db, "wang", "li");
  await stage.sleep(deadAfterMs);
  await db.gc({ keepMs: 0 });

  expect(await stage.records("heads", "history", "data")).toEqual([]);
});

everyScene("an observer hears of a delete in a full store, so that the cell can be collected", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor();
  const tidy = observer("tidy", accounts, "balance", (tx, { row, value }) => {
    if (value === undefined) tx.set(table("gone"), row, "balance", 0);
  });
  await db.startWorker([tidy]);
  await db.settled();
  wire.refuses = needsRoom;

  await remove(db, "wang", "li");
  await db.settled();
  await stage.rest();
  await db.gc({ keepMs: 0 });

  expect((await stage.heads()).map(({ cell }) => cell.table)).toEqual(["gone", "gone"]);
});

everyScene("readers and deleters who share a refused batch need no second try", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor({ timeoutMs: 0 });
  wire.refuses = needsRoom;

  const snapshot = await db.snapshot();
  const writer = await writing(db, { zhao: 1 });
  const writes = codeOf(writer.commit());
  const deleter = remove(db, "li");
  for (let reads = 0; reads < 5; reads++) expect(await balance(snapshot, "wang")).toBe(100);
  await deleter;

  expect(await writes).toBe("STORE_UNAVAILABLE");
  expect(wire.batches.filter((batch) => batch.some(needsRoom) && batch.some(reading("wang")))).not.toEqual([]);
});

atomicScene("a store that refuses every write is opened and read", async (stage) => {
  await bank(stage);
  const { wire, process } = await stage.actor();
  wire.refuses = isWrite;
  const db = await open(wire, { runtime: process, retentionMs: Infinity, onError() {} });

  expect(await balances(db)).toEqual(before);
  await expect(remove(db, "li")).rejects.toMatchObject(refused);
});

for (const [commit, point] of [
  ["auto", committing("wang")],
  ["two-phase", unlocking("wang")],
  ["async", locking("li")],
] as const) {
  atomicScene(`a commit point that was refused each time is a plain failure [${commit}]`, async (stage) => {
    const other = await bank(stage);
    const { db, wire } = await stage.actor({ commit, timeoutMs: 1000 });
    const tx = await writing(db, { wang: 1, li: 1 });
    let isFull = false;
    wire.refuses = (operation) => {
      isFull ||= point(operation);
      return isFull && isWrite(operation);
    };

    await expect(tx.commit()).rejects.toMatchObject(refused);
    expect(await balances(other)).toEqual(before);
  });

  atomicScene(`a refusal says nothing of an earlier try that went unanswered [${commit}]`, async (stage) => {
    const other = await bank(stage);
    const { db, wire } = await stage.actor({ commit, timeoutMs: 1000 });
    const tx = await writing(db, { wang: 1, li: 1 });
    const first = wire.intercept(point);
    const outcome = codeOf(tx.commit());
    await first.arrived;
    wire.refuses = isWrite;
    await first.fail();

    expect(await outcome).toBe("COMMIT_UNKNOWN");
    await first.land();
    await stage.sleep(100);
    expect(await balances(other)).toEqual({ wang: 1, li: 1 });
  });
}

scene("a delete does not smuggle a put into a full store", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor({ timeoutMs: 100 });
  wire.refuses = needsRoom;

  await expect(db.transaction((tx) => write(tx, { li: undefined, zhao: 1 }))).rejects.toMatchObject(refused);
  expect(await balances(db)).toEqual(before);
});
