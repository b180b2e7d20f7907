import { observer } from "percolator-kv";
import { expect } from "vitest";
import { WriteRefused } from "../../src/base/errors.js";
import { needsRoom } from "../../src/store/room.js";
import { balance, write } from "../hazards/bank.js";
import { locking, reading, unlocking } from "../hazards/calls.js";
import { ones } from "../hazards/counting.js";
import { atomicScene, deadAfterMs, everyScene, scene } from "../hazards/stage.js";
import { accounts, codeOf, setBalances, things } from "../suite/site.js";
import { amount, both, buy, orders, placed, starting } from "./stores.js";

everyScene("a transaction is whole on both stores, wherever its client dies", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, 1));
  await home.rest();
  for (const [moment, seen] of [
    ["before", 1],
    ["after", 30],
  ] as const) {
    const doomed = await placed(home, { orders: away });
    void codeOf(doomed.db.transaction((tx) => buy(tx, 30)));
    await doomed.at(away).die(moment, unlocking("o1"));

    expect(await home.lockedRows()).toEqual(["wang"]);
    expect(await both(db)).toEqual([100 - seen, seen]);
    await db.transaction((tx) => buy(tx, 1));
    await home.rest();
  }
  expect((await home.heads()).map(({ cell }) => cell.table)).toEqual(["accounts"]);
  expect((await away.heads()).map(({ cell }) => cell.table)).toEqual(["orders"]);
});

everyScene("a read of another store waits for its snapshot's timestamp", async (home) => {
  const away = home.another();
  const [reader, writer] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
  await writer.db.transaction((tx) => buy(tx, 1));
  await home.rest();
  const stamp = reader.wireTo(home).intercept(({ kind }) => kind === "increment" || kind === "count");
  const reading = both(reader.db);
  await stamp.arrived;
  await home.rest();

  await writer.db.transaction((tx) => buy(tx, 30));
  await stamp.release();

  expect(await reading).toEqual([70, 30]);
});

everyScene("a commit's timestamp waits for its locks on another store", async (home) => {
  const away = home.another();
  const [reader, writer] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
  const lock = writer.wireTo(away).intercept(locking("o1"));
  const commit = writer.db.transaction((tx) => buy(tx, 30));
  await lock.arrived;
  await home.rest();
  const snapshot = await reader.db.snapshot();
  expect(await amount(snapshot)).toBeUndefined();

  await lock.release();
  await commit;

  expect([await balance(snapshot, "wang"), await amount(snapshot)]).toEqual([undefined, undefined]);
});

everyScene("a cell that was collected on another store is not read as absent", async (home) => {
  const away = home.another();
  const [reader, other] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
  await other.db.transaction((tx) => buy(tx, 30));
  const snapshot = await reader.db.snapshot();
  reader.wireTo(home).connected = false;

  await other.db.transaction((tx) => tx.delete(orders, "o1", "amount"));
  await home.sleep(deadAfterMs);
  // Only now, or the read would time out and be made again before the cell has gone.
  const read = reader.wireTo(away).intercept(reading("o1"));
  const outcome = codeOf(amount(snapshot));
  await read.arrived;
  await other.db.gc({ keepMs: 0 });
  expect(await away.heads()).toEqual([]);
  reader.wireTo(home).connected = true;
  await read.release();

  expect(await outcome).toBe("SNAPSHOT_TOO_OLD");
});

atomicScene("a transaction of home tables costs what it does with no other store", async (home) => {
  const away = home.another();
  const alone = await home.another().actor();
  const several = await placed(home, { orders: away });
  const cost = async ({ db, wire }: typeof alone) => {
    await setBalances(db, { wang: 1 });
    await home.rest();
    const before = wire.batches.length;
    await db.transaction(async (tx) => write(tx, { wang: (await balance(tx, "absent")) ?? 2 }));
    return wire.batches.slice(before).map((batch) => batch.map(({ kind }) => kind));
  };
  await several.db.transaction((tx) => tx.set(orders, "o1", "amount", 1));

  expect(await cost(several.at(home))).toEqual(await cost(alone));
  expect(several.db.stats().onePhaseCommits).toBe(2);
});

atomicScene("a write at home that rests on a read of another store is validated there", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away });
  const tx = await db.begin();
  write(tx, { wang: (await amount(tx)) ?? 0 });
  await db.transaction((other) => other.set(orders, "o1", "amount", 5));

  expect(await codeOf(tx.commit())).toBe("CONFLICT");
  await db.transaction(async (again) => write(again, { wang: await amount(again) }));
  expect(await both(db)).toEqual([5, 5]);
});

everyScene("a store that is down holds up neither open, other tables, their observers, nor close", async (home) => {
  const [away, third] = [home.another(), home.another()];
  const stages = { orders: away, things: third };
  const first = await placed(home, stages);
  await first.db.transaction((tx) => buy(tx, 1));
  await first.db.close();
  const { run } = away.store;
  away.store.run = () => Promise.reject(new Error("connection refused"));

  const startedMs = home.time.nowMs;
  const { db } = await placed(home, stages);
  const stuck = codeOf(both(db));
  await db.startWorker([
    observer("orders", orders, "amount", async () => {}),
    observer("copy", accounts, "balance", async (tx, { row, value }) => tx.set(things, row, "copy", value)),
  ]);
  await setBalances(db, { wang: 5 });
  await home.sleep(300);
  expect(await db.transaction((tx) => tx.get(things, "wang", "copy"))).toBe(5);
  expect(home.time.nowMs - startedMs).toBeLessThan(500);
  expect(home.errors[0]).toMatchObject({ code: "STORE_UNAVAILABLE", message: expect.stringContaining('"orders"') });

  away.store.run = run;
  expect(await stuck).toBe("ok");
  away.store.run = () => new Promise(() => {});
  await home.sleep(1000);
  expect(await home.msTaken(() => db.close())).toBeLessThan(5000);
});

scene("a store that never answered while the client opened is used once it does", async (home) => {
  const away = home.another();
  const first = await placed(home, { orders: away });
  await first.db.transaction((tx) => buy(tx, 1));
  await first.db.close();
  const { run } = away.store;
  away.store.run = () => new Promise(() => {});
  const { db } = await placed(home, { orders: away });

  away.store.run = run;

  expect(await amount(db)).toBe(1);
});

scene("a collector that is stuck on a store stops pacing the writers at home", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away }, { retentionMs: 1000, tuning: { pageRecords: 2 } });
  const { run } = away.store;
  away.store.run = (...call) => home.sleep(100).then(() => run(...call));
  const commitMs = () => home.msTaken(() => setBalances(db, ones(20)));
  while ((await commitMs()) < 100) await home.sleep(300);

  away.store.run = () => new Promise(() => {});
  await commitMs();
  await commitMs();

  expect(await commitMs()).toBeLessThan(100);
});

scene("a store that hangs does not hold up the groups of a hot cell at home", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away });
  const add = (...rows: string[]) =>
    db.transaction(async (tx) => {
      for (const row of rows) tx.set(accounts, row, "balance", ((await balance(tx, row)) ?? 0) + 1);
    });
  const hot = Promise.all(
    Array.from({ length: 8 }, async () => {
      for (let count = 0; count < 10; count++) await add("wang");
    }),
  );
  await home.sleep(10);
  away.store.run = () => new Promise(() => {});
  const stuck = codeOf(
    db.transaction(async (tx) => {
      tx.set(accounts, "wang", "balance", (await balance(tx, "wang")) ?? 0);
      tx.set(orders, "o1", "amount", 1);
    }),
  );

  expect(await home.msTaken(() => hot)).toBeLessThan(500);
  expect(await stuck).toBe("STORE_UNAVAILABLE");
});

scene("long values on their way to a store that hangs do not hold up those for another", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { things: away });
  const long = new Uint8Array(300_000);
  const { run } = away.store;
  away.store.run = (namespace, operations) =>
    operations[0].kind === "put" ? new Promise(() => {}) : run(namespace, operations);
  void codeOf(db.transaction((tx) => tx.set(things, "a", "b", long)));
  await home.rest();

  expect(await home.msTaken(() => db.transaction((tx) => tx.set(orders, "a", "b", long)))).toBeLessThan(100);
});

scene("a placed store that is full refuses a write for good, and is still read", async (home) => {
  const away = home.another();
  const link = await placed(home, { orders: away });
  await link.db.transaction((tx) => buy(tx, 30));
  await home.rest();
  const wire = link.wireTo(away);
  const { run } = wire;
  wire.run = async (namespace, operations) =>
    operations.some(needsRoom) ? operations.map(() => new WriteRefused("It is full.")) : run(namespace, operations);

  await expect(link.db.transaction((tx) => buy(tx, 1), { timeoutMs: 2000 })).rejects.toBeInstanceOf(WriteRefused);

  expect(await both(link.db)).toEqual([70, 30]);
});

everyScene("a client that loses the race to mark a store leaves the winner's mark on it", async (home) => {
  const away = home.another();
  const loser = starting(home, { orders: away });
  const mark = loser.wireTo(away).intercept(({ kind }) => kind === "swap");
  await mark.arrived;
  const { db } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, 30));

  await mark.release();
  const other = await loser.opening;

  expect(await both(db)).toEqual([70, 30]);
  expect(await both(other)).toEqual([70, 30]);
});
