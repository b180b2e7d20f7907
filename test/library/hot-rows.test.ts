import { type Database, type Transaction, table } from "percolator-kv";
import { expect } from "vitest";
import { addTo, balance, lockBalance, write } from "../hazards/bank.js";
import { countRuns, ones } from "../hazards/counting.js";
import { atomicScene, everyScene, type Stage, scene } from "../hazards/stage.js";
import { accounts, balances, setBalances, things } from "../suite/site.js";

const reads = { get: balance, getForUpdate: lockBalance };

function times<T>(count: number, task: (index: number) => Promise<T>) {
  return Promise.all(Array.from({ length: count }, (_, index) => task(index)));
}

for (const [name, read] of Object.entries(reads)) {
  /** Gives the number of times that the function ran. */
  const increment = async (db: Database, ...rows: string[]) => {
    let runs = 0;
    await db.transaction(async (tx: Transaction) => {
      runs++;
      for (const row of rows) write(tx, { [row]: ((await read(tx, row)) ?? 0) + 1 });
    });
    return runs;
  };

  scene(`4 clients of 16 loops all increment one cell, in at most 3 runs a commit (${name})`, async (stage) => {
    const clients = await times(4, () => stage.client({ roundTripMs: 2 }));
    let runs = 0;
    await times(64, async (loop) => {
      for (let count = 0; count < 3; count++) {
        const taken = await increment(clients[loop % 4], "hot");
        runs += taken;
      }
    });
    expect(await balances(clients[0])).toEqual({ hot: 192 });
    expect(runs / 192).toBeLessThanOrEqual(3);
  });

  everyScene(`transactions that take cells in opposite orders all finish (${name})`, async (stage) => {
    const clients = await times(4, () => stage.client({ roundTripMs: 2 }));
    const orders = ["abc", "cba", "bca"];
    await times(24, async (loop) => {
      for (let count = 0; count < 3; count++) await increment(clients[loop % 4], ...orders[loop % 3]);
    });
    expect(await balances(clients[0])).toEqual({ a: 72, b: 72, c: 72 });
  });

  for (const rows of [["hot"], ["own", "hot"]]) {
    everyScene(
      `a client 20 times slower than its rivals gets through (${name} of ${rows.join(", ")})`,
      async (stage) => {
        const [slow, ...rivals] = await times(3, (index) =>
          stage.client(index === 0 ? { roundTripMs: 40, timeoutMs: 5000 } : { roundTripMs: 2 }),
        );
        let isDone = false;
        let commits = 0;
        const contest = times(8, async (loop) => {
          for (; !isDone; commits++) await increment(rivals[loop % 2], "hot");
        });

        const takenMs = await stage
          .msTaken(() => increment(slow, ...rows))
          .finally(() => {
            isDone = true;
          });

        await contest;
        expect(takenMs).toBeLessThan(5000);
        expect(commits).toBeGreaterThan(8);
        expect((await balances(slow)).hot).toBe(commits + 1);
      },
    );
  }
}

for (const isolation of ["snapshot", "serializable"] as const) {
  scene(`steady readers do not starve a writer 20 times slower (${isolation})`, async (stage) => {
    const [slow, reader] = [await stage.client({ roundTripMs: 40, isolation }), await stage.client({ roundTripMs: 2 })];
    const transfer = slow.transaction(async (tx) => write(tx, { wang: (await balance(tx, "zhao")) ?? 1, li: 1 }));

    const takenMs = await stage.msTaken(async () => {
      while (Object.keys(await balances(reader)).length === 0);
    });

    await transfer;
    expect(takenMs).toBeLessThan(2000);
    expect(slow.stats().seals).toBeGreaterThan(0);
  });
}

scene("a hot cell does not keep a slow client from collecting, or from starting an observer", async (stage) => {
  const [slow, ...rivals] = await times(3, (index) => stage.client({ roundTripMs: index === 0 ? 40 : 2 }));
  let isDone = false;
  const contest = times(8, async (loop) => {
    while (!isDone)
      await rivals[loop % 2].transaction(async (tx) => write(tx, { hot: (await lockBalance(tx, "hot")) ?? 1 }));
  });
  await stage.sleep(200);

  const upkeep = Promise.all([slow.gc({ keepMs: 0 }), slow.startWorker([countRuns])]).then(() => "done");
  const outcome = await Promise.race([upkeep, stage.sleep(5000)]);

  isDone = true;
  await contest;
  expect(outcome).toBe("done");
});

for (const [at, callsEach] of [
  ["a cell that is new", 4],
  ["a range that another has added to", 12],
] as const) {
  atomicScene(`a burst that misses at ${at} takes a few calls for each`, async (stage) => {
    const [db, other] = [await stage.client({ roundTripMs: 5 }), await stage.client()];
    const readsRange = at.includes("range");
    const inserted = stage.sleep(20).then(() => readsRange && setBalances(other, { range: 1 }));
    const count = async (tx: Transaction) => {
      await Promise.all([addTo(tx, "new", 1), readsRange && tx.getRow(accounts, "range")]);
      await inserted;
    };

    await Promise.all(Array.from({ length: 500 }, () => db.transaction(count)));

    expect((await balances(db)).new).toBe(500);
    expect(db.stats().storeOperations).toBeLessThan(500 * callsEach);
  });
}

const tally = async (tx: Transaction, ttlMs: number) =>
  tx.set(accounts, "hot", "balance", ((await balance(tx, "hot")) ?? 0) + 1, { ttlMs });

const bursts: Record<string, (tx: Transaction, at: number) => Promise<unknown>> = {
  "in which one changes what the others have read": (tx, at) =>
    Promise.all([addTo(tx, at === 0 ? "config" : "sum", 1), balance(tx, "config")]),
  "on a cell that has fallen due": (tx) => tally(tx, 60_000),
  "on a cell that falls due meanwhile": (tx, at) => tally(tx, at < 300 ? 1 : 60_000),
  "that reads a row and writes one of its columns": (tx, at) =>
    tx.getRow(accounts, "row").then(() => tx.set(accounts, "row", `${at % 20}`, at)),
  "in which each also writes a wide row": (tx, at) =>
    tally(tx, 60_000).then(() => tx.setRow(things, `${at}`, ones(20))),
  "in which each also reads many cells": (tx) =>
    Promise.all([tally(tx, 60_000), ...Object.keys(ones(40)).map((row) => balance(tx, row))]),
};

for (const [name, work] of Object.entries(bursts)) {
  everyScene(`a burst ${name} commits in groups`, async (stage) => {
    const db = await stage.client({ roundTripMs: 2 });
    await db.transaction((tx) => tally(tx, name.includes("has fallen") ? 50 : 60_000));
    await stage.sleep(60);

    const tookMs = await stage.msTaken(() => times(2100, (at) => db.transaction((tx) => work(tx, at))));

    expect(tookMs).toBeLessThan(2500);
  });
}

everyScene("so does one whose first runs have waited out a pause of the store", async (stage) => {
  const { db, wire } = await stage.actor({ roundTripMs: 2 });
  const [{ run }, paused] = [wire, stage.sleep(6000)];
  wire.run = (...call) => paused.then(() => run.apply(wire, call));

  const tookMs = await stage.msTaken(() => times(500, () => db.transaction((tx) => addTo(tx, "hot", 1))));

  expect(await balances(db)).toEqual({ hot: 500 });
  expect(tookMs).toBeLessThan(6500);
});

everyScene("steady writers of a hot cell and of an indexed table form large groups", async (stage) => {
  const db = await stage.client({ roundTripMs: 2 });
  const orders = table("orders", { indexes: { byCode: { columns: ["code"], unique: true } } });
  await db.ensureIndexes(orders);
  const buy = (code: string) =>
    db.transaction((tx) => addTo(tx, "hot", 1).then(() => tx.set(orders, code, "code", code)));

  await times(64, async (buyer) => {
    for (let round = 0; round < 10; round++) await buy(`${buyer} ${round}`);
  });

  const { groupedTransactions, groupCommits } = db.stats();
  expect([await balances(db), (await db.list(orders, { index: "byCode", limit: 1000 })).rows.length]).toEqual([
    { hot: 640 },
    640,
  ]);
  expect(groupedTransactions / groupCommits).toBeGreaterThan(30);
});

everyScene("a group fetches only the wide rows that it has room for", async (stage) => {
  const actor = await stage.actor({ roundTripMs: 2 });
  const { db } = actor;
  await times(60, (at) => db.transaction((tx) => tx.setRow(things, `${at}`, ones(100))));
  const rewrite = async (tx: Transaction, row: string) => {
    await addTo(tx, "hot", 1);
    tx.setRow(things, row, await tx.getRow(things, row));
  };

  const sent = await actor.sends(() => times(60, (at) => db.transaction((tx) => rewrite(tx, `${at}`))));

  expect(await balances(db)).toEqual({ hot: 60 });
  expect(sent.filter(({ kind }) => kind === "scanRow").length).toBeLessThan(60 * 5);
});

everyScene("two larger writers of one cell take turns, with no reservation", async (stage) => {
  const db = await stage.client({ roundTripMs: 2 });
  await times(2, async (writer) => {
    for (let round = 0; round < 10; round++)
      await db.transaction((tx) => addTo(tx, "hot", 1).then(() => tx.setRow(things, `${writer} ${round}`, ones(20))));
  });
  expect([await balances(db), db.stats().reservations]).toEqual([{ hot: 20 }, 0]);
});

everyScene("a slow link is no pause, so a slow function wastes no run in a group", async (stage) => {
  const [db, other] = [await stage.client({ roundTripMs: 120 }), await stage.client()];
  let [runs, isDone] = [0, false];
  const bustle = async () => {
    while (!isDone) await db.get(accounts, "other", "balance");
  };
  const slow = async (tx: Transaction) => {
    await addTo(tx, "hot", 1);
    if (++runs === 1) await setBalances(other, { hot: 10 });
    await stage.sleep(16_000);
  };

  await Promise.all([bustle(), db.transaction(slow).finally(() => (isDone = true))]);

  expect([runs, await balances(db)]).toEqual([2, { hot: 11 }]);
});

/** 64 loops add to a hot cell until `disturb` has ended, and a little longer. Gives how many committed outside groups. */
async function aloneAmid(
  stage: Stage,
  db: Database,
  disturb: () => Promise<unknown>,
  also = (_: Transaction, _at: number): unknown => {},
) {
  let [isDone, count] = [false, 0];
  const loops = times(64, async (at) => {
    for (; !isDone; count++) await db.transaction((tx) => Promise.all([addTo(tx, "hot", 1), also(tx, at)]));
  });
  await stage.sleep(50);
  await disturb();
  await stage.sleep(50);
  isDone = true;
  await loops;
  expect((await balances(db)).hot).toBe(count);
  return count - db.stats().groupedTransactions;
}

for (const heldMs of [300, 2500]) {
  everyScene(`a crowd goes on in groups once a lock that stayed for ${heldMs} ms has gone`, async (stage) => {
    const [db, other] = [await stage.client({ roundTripMs: 2 }), await stage.client()];
    const hold = () => other.transaction((tx) => lockBalance(tx, "hot").then(() => stage.sleep(heldMs)));
    const alone = await aloneAmid(stage, db, hold, (tx, at) => write(tx, { [at]: 1 }));
    expect(alone).toBeLessThan(16);
  });
}

everyScene("and while the cells of its members fall due", async (stage) => {
  const db = await stage.client({ roundTripMs: 2 });
  const stamp = (at: number) => db.transaction((tx) => tx.set(things, `${at}`, "value", 1, { ttlMs: 20 + 10 * at }));
  const disturb = () => times(16, stamp).then(() => stage.sleep(200));
  const alone = await aloneAmid(stage, db, disturb, (tx, at) => tx.get(things, `${at}`, "value"));
  expect(alone).toBeLessThan(16);
});
