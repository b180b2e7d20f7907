import { type Operation, open, type Transaction } from "percolator-kv";
import { expect, test } from "vitest";
import { balance, balanceNow, bank, write } from "../hazards/bank.js";
import { doing } from "../hazards/calls.js";
import { ones } from "../hazards/counting.js";
import { atomicScene, play, scene } from "../hazards/stage.js";
import { accounts, balances, setBalances, things } from "../suite/site.js";

async function transfer(tx: Transaction, from = "wang", to = "li") {
  const [had = 0, has = 0] = await Promise.all([balance(tx, from), balance(tx, to)]);
  write(tx, { [from]: had - 1, [to]: has + 1 });
}

scene("async commit takes one round trip fewer, with the same writes", async (stage) => {
  await bank(stage);
  const actor = await stage.actor({ roundTripMs: 2 });
  const costs = {};
  for (const commit of ["two-phase", "async"] as const) {
    let roundTrips = 0;
    const sent = await actor.sends(async () => {
      roundTrips = (await stage.msTaken(() => actor.db.transaction(transfer, { commit }))) / 2;
      await stage.rest();
    });
    costs[commit] = { roundTrips, headWrites: sent.filter(doing("swap", "heads")).length };
  }

  expect(costs).toEqual({
    "two-phase": { roundTrips: stage.ordered ? 3 : 5, headWrites: 4 },
    async: { roundTrips: stage.ordered ? 2 : 4, headWrites: 4 },
  });
  expect(await stage.msTaken(() => balanceNow(actor.db, "wang"))).toBe(2 * (stage.ordered ? 1 : 2));
});

const writesOf = (sent: Operation[]) => sent.map(({ kind }) => kind).filter((kind) => !/^(get|count|scan)/.test(kind));

atomicScene("in one phase, a transfer or a blind write takes two round trips and one write", async (stage) => {
  await bank(stage);
  const actor = await stage.actor({ roundTripMs: 2 });
  const readsRow = async (tx: Transaction) => write(tx, { wang: 1 + (await tx.getRow(accounts, "wang")).balance });
  for (const work of [transfer, readsRow, (tx) => write(tx, { zhao: 1 })]) {
    for (let count = 0; count < 20; count++) {
      const sent = await actor.sends(async () => expect(await stage.msTaken(() => actor.db.transaction(work))).toBe(4));
      expect(writesOf(sent)).toEqual(["atomic"]);
    }
  }
});

for (const ordered of [true, false]) {
  test(`where the counter can be read, a short transaction that only reads writes nothing (ordered: ${ordered})`, () =>
    play(
      ordered,
      async (stage) => {
        await bank(stage);
        const actor = await stage.actor();
        const sent = await actor.sends(async () => {
          for (let count = 0; count < 1000; count++) await balances(actor.db);
          await stage.sleep(5000);
        });
        expect(writesOf(sent)).toEqual([]);
      },
      ["count"],
    ));
}

test("on a sharded store whose counter stands still, the first reads travel with the snapshot", () =>
  play(
    false,
    async (stage) => {
      const [other, db] = [await bank(stage), await stage.client({ roundTripMs: 2 })];
      const roundTrips = async () => {
        await stage.rest();
        return (await stage.msTaken(() => db.transaction(transfer))) / 2;
      };
      const quiet = [await roundTrips(), await roundTrips(), await roundTrips()];
      await other.transaction(transfer);

      expect([...quiet, await roundTrips()]).toEqual([5, 4, 4, 5]);
      expect(await balances(db)).toEqual({ wang: 95, li: 55 });
    },
    ["count"],
  ));

scene("a lone client waits for no timer", async (stage) => {
  const db = await stage.client({ roundTripMs: 0 });
  const takenMs = await stage.msTaken(async () => {
    for (let count = 0; count < 10; count++) await db.transaction(transfer);
    await (await db.begin()).commit();
    await (await db.snapshot()).close();
    expect(await balances(db)).toEqual({ wang: -10, li: 10 });
    await db.close();
  });
  expect(takenMs).toBe(0);
});

scene("the calls of one tick are one request, so 100 transactions make as many as one", async (stage) => {
  const { db, wire } = await stage.actor();
  await setBalances(db, ones(200));
  const requestsFor = async (count: number) => {
    await stage.rest();
    const before = wire.batches.length;
    const pairs = Array.from({ length: count }, (_, index) => [`row ${index}`, `row ${100 + index}`]);
    await Promise.all(pairs.map(([from, to]) => db.transaction((tx) => transfer(tx, from, to))));
    await stage.rest();
    return wire.batches.length - before;
  };

  expect([await requestsFor(1), await requestsFor(100)]).toEqual(stage.ordered ? [4, 4] : [6, 6]);
  expect(db.stats().storeRequests).toBe(wire.batches.length);
});

scene("a steady load on an ordered store goes in halves, and loses nothing when their calls fail", async (stage) => {
  const { db, wire } = await stage.actor();
  const sentAtMs: number[] = [];
  const { run } = wire;
  wire.run = (namespace, operations) => {
    if (operations.length >= 16 && sentAtMs.push(stage.time.nowMs) % 20 === 0) {
      const call = wire.intercept(doing("swap", "heads"));
      void call.land().then(() => call.fail());
    }
    return run(namespace, operations);
  };
  const loop = async (_: unknown, index: number) => {
    for (let count = 0; count < 30; count++) await db.transaction((tx) => transfer(tx, `a${index}`, `b${index}`));
  };
  await Promise.all(Array.from({ length: 64 }, loop));

  // Before the first failure, only halving sends two batches at one moment.
  const first = sentAtMs.slice(0, 19);
  expect(new Set(first).size < first.length).toBe(stage.ordered);
  expect(db.stats().storeRetries).toBeGreaterThan(0);
  expect(Object.values(await balances(db))).toEqual([...Array(64).fill(-30), ...Array(64).fill(30)]);
});

scene("the newest value costs the same after 300 overwrites as after one write", async (stage) => {
  const db = await stage.client();
  await setBalances(db, { cold: 300 });
  for (let value = 1; value <= 300; value++) await setBalances(db, { hot: value });
  const reader = await stage.actor();
  await balanceNow(reader.db, "cold");
  const cost = async (row: string) =>
    (await reader.sends(async () => expect(await balanceNow(reader.db, row)).toBe(300))).map(({ kind }) => kind);

  expect(await cost("hot")).toEqual(await cost("cold"));
  expect((await stage.records("history")).length).toBeGreaterThan(30);
  const heads = await stage.records("heads");
  expect(heads).toHaveLength(2);
  for (const { value } of heads) expect(value.length).toBeLessThan(128);
});

scene("long values that are read at once come in replies of bounded size", async (stage) => {
  const { db, wire } = await stage.actor();
  const rows = ["a", "b", "c", "d"];
  await db.transaction((tx) => {
    for (const row of rows) tx.set(things, row, "value", new Uint8Array(4 * 2 ** 20));
  });
  const before = wire.batches.length;
  await db.transaction((tx) => Promise.all(rows.map((row) => tx.get(things, row, "value"))));

  const chunksInBatch = wire.batches.slice(before).map((batch) => batch.filter(doing("get", "data")).length);
  expect(chunksInBatch.reduce((sum, chunks) => sum + chunks)).toBe(4 * 65);
  expect(Math.max(...chunksInBatch)).toBeLessThanOrEqual(33);
});

test("a steady load on a store that answers at once leaves timers their turn", async () => {
  const db = await open("memory:");
  let hasFired = false;
  let transfers = 0;
  const loop = async (index: number) => {
    for (; !hasFired && transfers < 50_000; transfers++) {
      if (transfers === 1000) setImmediate(() => (hasFired = true));
      await db.transaction((tx) => transfer(tx, `from ${index}`, `to ${index}`));
    }
  };
  await Promise.all(Array.from({ length: 200 }, (_, index) => loop(index)));
  // Closing gives timers a turn of its own.
  const hasFiredUnderLoad = hasFired;
  await db.close();
  expect(hasFiredUnderLoad).toBe(true);
  expect(transfers).toBeLessThan(50_000);
});

test("a large buffer holds little more memory than its values, however busy its client is", async () => {
  const db = await open("memory:", { tuning: { keptHeads: 16 } });
  const [large, other] = [await db.begin(), await db.begin()];
  for (let index = 0; index < 1000; index++) {
    write(large, { [`row ${index}`]: index });
    other.set(things, "row", "value", "x".repeat(5000));
  }
  const [{ buffer }] = db.client.lease.holders.members();
  const writes = buffer.all();
  const held = new Set<ArrayBuffer>(writes.map(({ value }) => value.buffer));
  await db.close();

  expect(writes).toHaveLength(1000);
  expect([...held].reduce((bytes, { byteLength }) => bytes + byteLength, 0)).toBeLessThan(200_000);
});
