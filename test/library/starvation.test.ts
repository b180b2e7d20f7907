import type { Database, Transaction } from "percolator-kv";
import { expect } from "vitest";
import { reservationKey } from "../../src/encoding/keys.js";
import { Random } from "../checker/random.js";
import { balance, bank, lockBalance, write } from "../hazards/bank.js";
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
