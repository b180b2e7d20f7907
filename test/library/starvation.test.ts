import { type Database, type Transaction, table } from "percolator-kv";
import { inspectCells } from "percolator-kv/admin";
import { expect } from "vitest";
import { reservationsOf } from "../../src/contention/reservations.js";
import { cellAt } from "../../src/encoding/cell.js";
import { reservationKey } from "../../src/encoding/keys.js";
import { Session } from "../../src/io/session.js";
import { Random } from "../checker/random.js";
import { addTo, balance, bank, lockBalance, write } from "../hazards/bank.js";
import { ones } from "../hazards/counting.js";
import { everyScene, type Stage } from "../hazards/stage.js";
import { accounts, balances, codeOf, collect, setBalances, things } from "../suite/site.js";

const increment = (db: Database, row: string) =>
  db.transaction(async (tx) => write(tx, { [row]: ((await balance(tx, row)) ?? 0) + 1 }));

/** Runs `work` while two other clients keep changing its table. Gives the longest that one of their writes took. */
async function amidWriters(stage: Stage, rowOf: (random: Random) => string, work: () => Promise<unknown>) {
  const random = new Random(1);
  let [isDone, longestMs] = [false, 0];
  const loop = async () => {
    for (const db = await stage.client(); !isDone; await stage.sleep(2)) {
      const tookMs = await stage.msTaken(() => increment(db, rowOf(random)));
      longestMs = Math.max(longestMs, tookMs);
    }
  };
  const loops = Promise.all([loop(), loop()]);
  await stage.sleep(50);
  await work().finally(() => {
    isDone = true;
  });
  await loops;
  return longestMs;
}

const large: Record<string, (tx: Transaction, rows: string[]) => Promise<unknown>> = {
  "scans a table and writes one cell": async (tx) =>
    tx.set(things, "count", "value", (await collect(tx.scan(accounts))).length),
  "updates every cell": (tx, rows) =>
    Promise.all(rows.map(async (row) => write(tx, { [row]: (await balance(tx, row)) + 1 }))),
  "overwrites every cell": async (tx, rows) => write(tx, Object.fromEntries(rows.map((row) => [row, 7]))),
};

for (const [name, work] of Object.entries(large)) {
  for (const cells of [60, 600]) {
    everyScene(`one that ${name} of ${cells} commits within a few runs, beside updates and inserts`, async (stage) => {
      const db = await stage.client({ tuning: { pageRecords: 16, groupCells: 16 } });
      const rows = Object.keys(ones(cells));
      await setBalances(db, ones(cells));
      let runs = 0;

      const longestMs = await amidWriters(
        stage,
        (random) => (random.chance(0.5) ? random.pick(rows) : `row ${random.next()}`),
        () =>
          db.transaction(async (tx) => {
            runs++;
            await stage.sleep(30);
            await work(tx, rows);
          }),
      );

      expect(runs).toBeGreaterThan(1);
      expect(runs).toBeLessThanOrEqual(3);
      expect(longestMs).toBeLessThan(1000);
    });
  }
}

everyScene("one that finds a small range empty gets through beside a stream of inserts into it", async (stage) => {
  const db = await stage.client({ roundTripMs: 10 });
  let runs = 0;
  await amidWriters(
    stage,
    (random) => `row ${random.next()}`,
    () =>
      db.transaction(async (tx) => {
        runs++;
        await collect(tx.scan(accounts, { limit: 1, reverse: true }));
        await collect(tx.scan(accounts, { prefix: "row 0.1" }));
        tx.set(things, "count", "value", 1);
      }),
  );
  expect(runs).toBeLessThanOrEqual(12);
});

type Work = (tx: Transaction, stage: Stage, db: Database, at: number) => Promise<unknown>;

const scanAll: Work = (tx) => collect(tx.scan(accounts));
const addToRow: Work = (tx, _stage, _db, at) => addTo(tx, `row ${at}`, 1);
const takeId = async (tx: Transaction, row = "next") => tx.set(ids, row, "n", ((await tx.get(ids, row, "n")) ?? 0) + 1);
const ids = table<{ n: number }>("ids");
const timeRow = ({ time }: Stage, agoMs = 0) => `time ${1e7 + Math.floor(time.nowMs) - agoMs}`;
const tables = [..."abcdefghij"].map((name) => table(name));

const contests: Record<string, [read: Work, write: Work]> = {
  "writers that flush": [
    scanAll,
    (tx, stage, ...rest) => addToRow(tx, stage, ...rest).then(() => tx.flush().then(() => stage.sleep(30))),
  ],
  "writers that hold a lock elsewhere": [
    scanAll,
    (tx, stage, db, at) => tx.getForUpdate(ids, `${at}`, "n").then(() => addToRow(tx, stage, db, at)),
  ],
  "inserts just below its end, which moves": [
    (tx, stage) => collect(tx.scan(accounts, { end: timeRow(stage) })),
    async (tx, stage, _db, at) => tx.set(accounts, timeRow(stage, 30), `${at}`, 0),
  ],
  "writers of more tables than a reservation names": [
    (tx) => Promise.all([accounts, ...tables].map((each) => collect(tx.scan(each)))),
    async (tx, _stage, _db, at) => tx.set(tables[at % 2 ? 9 : 0], `${at}`, "", 0),
  ],
  "writers, with a nested write between its cells": [
    (tx, _stage, db) =>
      Promise.all(Object.keys(ones(60)).map((row) => balance(tx, row))).then(() => increment(db, "row 2 and a half")),
    (tx, _stage, _db, at) => addTo(tx, Object.keys(ones(60))[at], 1),
  ],
  "writers that queue for the cell of its nested write": [
    (tx, _stage, db) => collect(tx.scan(accounts)).then(() => db.transaction((inner) => takeId(inner))),
    (tx, ...rest) => takeId(tx).then(() => addToRow(tx, ...rest)),
  ],
  "writers that lock the cell of its nested write": [
    (tx, _stage, db) => collect(tx.scan(accounts)).then(() => db.transaction((inner) => takeId(inner))),
    (tx, ...rest) => tx.getForUpdate(ids, "next", "n").then(() => addToRow(tx, ...rest)),
  ],
};

for (const [name, [read, rival]] of Object.entries(contests)) {
  everyScene(`one that reads much commits within a few runs beside ${name}`, async (stage) => {
    const db = await stage.client();
    await setBalances(db, ones(60));
    let [isDone, runs, longestMs] = [false, 0, 0];
    const loop = async (at: number) => {
      for (await stage.sleep(7 * at); !isDone; await stage.sleep(5))
        longestMs = Math.max(longestMs, await stage.msTaken(() => db.transaction((tx) => rival(tx, stage, db, at))));
    };
    const loops = Promise.all([0, 1, 2, 3, 4].map(loop));
    await stage.sleep(100);

    const total = async (tx: Transaction) => {
      await read(tx, stage, db, ++runs);
      await stage.sleep(40);
      tx.set(things, "count", "value", runs);
    };
    await db.transaction(total).finally(() => {
      isDone = true;
    });

    await loops;
    expect(runs).toBeGreaterThan(1);
    expect(runs).toBeLessThanOrEqual(3);
    expect(longestMs).toBeLessThan(1000);
  });
}

everyScene("nested writes to a hot cell go on beside transactions that want it and the outer one's", async (stage) => {
  const db = await stage.client();
  const loop = async (at: number) => {
    const order = (tx: Transaction) =>
      addTo(tx, "stock", 1).then(() => (at % 2 ? takeId(tx) : db.transaction((inner) => takeId(inner))));
    for (let count = 0; count < 5; count++) expect(await stage.msTaken(() => db.transaction(order))).toBeLessThan(2000);
  };
  await Promise.all(Array.from({ length: 12 }, (_, at) => loop(at)));
  expect(await balances(db)).toEqual({ stock: 60 });
});

everyScene("a rerun's many nested writes to one cell commit in groups", async (stage) => {
  const [other, db] = [await bank(stage), await stage.client()];
  let runs = 0;
  await db.transaction(async (tx) => {
    await addTo(tx, "wang", 1);
    if (++runs === 1) await increment(other, "wang");
    await Promise.all(Array.from({ length: 100 }, () => db.transaction((inner) => takeId(inner))));
  });
  expect(await db.get(ids, "next", "n")).toBe(100 * runs);
  expect(db.stats().groupedTransactions).toBeGreaterThan(90 * runs);
});

for (const lock of [undefined, "zhao"]) {
  everyScene(
    `a rerun that hangs soon loses what was taken for it${lock ? ", and keeps its own lock" : ""}`,
    async (stage) => {
      const [other, db] = [await bank(stage), await stage.client()];
      let runs = 0;
      void codeOf(
        db.transaction(async (tx) => {
          const was = await balance(tx, "wang");
          if (++runs === 1) await increment(other, "wang");
          // Too slow for a group.
          await stage.sleep(50);
          if (runs > 2 && lock) await lockBalance(tx, lock);
          if (runs > 2) await new Promise(() => {});
          write(tx, { wang: was + 1 });
        }),
      );
      await stage.sleep(400);
      expect(await stage.lockedRows()).toEqual([lock ?? "wang"]);

      expect(await stage.msTaken(() => Promise.all([increment(other, "wang"), increment(db, "wang")]))).toBeLessThan(
        1500,
      );

      await stage.sleep(10_000);
      expect([(await balances(other)).wang, await stage.lockedRows()]).toEqual([103, lock ? [lock] : []]);
    },
  );
}

everyScene("a rerun that is only slow loses its locks, and then gets longer", async (stage) => {
  const [other, db] = [await bank(stage), await stage.client()];
  let runs = 0;

  await db.transaction(async (tx) => {
    const was = await balance(tx, "wang");
    if (++runs === 1) await increment(other, "wang");
    await stage.sleep(runs < 3 ? 50 : 2000);
    write(tx, { wang: was + 1 });
  });

  expect([runs, (await balances(db)).wang]).toEqual([4, 102]);
});

everyScene("a wait for a cell that a dead client has reserved ends at the timeout", async (stage) => {
  const db = await bank(stage);
  const slow = await stage.actor({ roundTripMs: 200 });
  await amidWriters(
    stage,
    () => "wang",
    async () => {
      void codeOf(slow.db.transaction((tx) => lockBalance(tx, "wang")));
      await slow.die(
        "after",
        (call) => call.kind === "put" && call.row === reservationKey.row && call.column === reservationKey.column,
      );
      await setBalances(db, { li: 1 });
      await stage.rest();

      const failure = codeOf(db.transaction((tx) => lockBalance(tx, "wang"), { timeoutMs: 100 }));

      expect(await stage.msTaken(() => failure)).toBeLessThan(300);
      expect(await failure).toBe("TIMEOUT");
    },
  );
});

async function storedRows(db: Database, name: string) {
  return (await inspectCells(db, name)).cells.filter(({ content }) => content.kind !== "none").map(({ row }) => row);
}

everyScene(
  "one that is slower than a sweep commits within a few runs, while what it scans keeps expiring",
  async (stage) => {
    const [db] = [await stage.client(), await stage.client()];
    await db.transaction((tx) =>
      Object.keys(ones(100)).map((row, at) => tx.set(accounts, row, "balance", 1, { ttlMs: 400 * (at + 1) })),
    );
    let runs = 0;

    await db.transaction(async (tx) => {
      const { length } = await collect(tx.scan(accounts));
      runs++;
      await stage.sleep(4000);
      tx.set(things, "count", "value", length);
    });

    expect(runs).toBe(2);
  },
);

everyScene(
  "a reservation puts off the expiry of its rows alone, whole, for no reader and not for ever",
  async (stage) => {
    const db = await stage.client();
    await db.transaction((tx) => {
      for (const row of "ab") tx.setRow(accounts, row, { balance: 1, owner: 1 }, { ttlMs: 1000 });
    });
    const { id } = cellAt(accounts.name, "a", "balance");
    const reserve = () =>
      reservationsOf(db.client).reserve(new Session(db.client), { ranges: [[id, `${id}\0`]] }, 1, 60_000);
    const first = await reserve();

    await stage.sleep(10_000);
    expect(await storedRows(db, accounts.name)).toEqual(["a", "a"]);
    await stage.sleep(25_000);
    expect(await storedRows(db, accounts.name)).toEqual([]);

    reservationsOf(db.client).withdraw(first);
    await db.transaction((tx) => tx.set(accounts, "a", "balance", 1, { ttlMs: 1000 }));
    await reserve();
    await stage.sleep(3000);
    await using snapshot = await db.snapshot();
    expect(await balance(snapshot, "a")).toBeUndefined();
  },
);
