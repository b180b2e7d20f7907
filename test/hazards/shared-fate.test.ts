// What befalls a group, or one of its members, does not befall the others.
import type { Database, Transaction, TransactionOptions } from "percolator-kv";
import { expect } from "vitest";
import { accounts, codeOf, setBalances, things } from "../suite/site.js";
import { addTo, balance, balanceNow, write } from "./bank.js";
import { reading } from "./calls.js";
import { everyScene, type Stage } from "./stage.js";
import { forbidUnhandled } from "./unhandled.js";

type Member = [body: (tx: Transaction, run: number) => unknown, options?: TransactionOptions];

/** Each adds to the hot cell. Their first runs end after `meanwhile` and lose, so that they run again together. */
async function loseTogether(stage: Stage, db: Database, members: Member[], meanwhile = async () => {}) {
  await setBalances(db, { hot: 0 });
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const codes = members.map(([body, options]) => {
    let runs = 0;
    const run = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      await body(tx, ++runs);
      if (runs === 1) await released;
    };
    return codeOf(db.transaction(run, options));
  });
  await stage.rest();
  await setBalances(db, { hot: 100 });
  await meanwhile();
  release();
  return codes;
}

const plain: Member = [() => {}];

for (const maxAttempts of [undefined, 100]) {
  const how = maxAttempts ? "has the turn" : "is in their group";
  everyScene(`an overdue cell that is locked does not hold up others, though its reader ${how}`, async (stage) => {
    const db = await stage.client();
    await db.transaction((tx) => tx.set(things, "session", "user", 1, { ttlMs: 500 }));
    const holder = await db.begin();
    const reader: Member = [(tx) => tx.get(things, "session", "user"), { maxAttempts }];
    const [waiting, ...others] = await loseTogether(stage, db, [reader, plain, plain], async () => {
      await holder.getForUpdate(things, "session", "user");
      await stage.sleep(700);
    });

    expect(await stage.msTaken(() => Promise.all(others))).toBeLessThan(1000);
    await stage.sleep(100);
    expect(await stage.msTaken(() => db.transaction((tx) => addTo(tx, "hot", 1)))).toBeLessThan(100);
    await holder.rollback();
    expect([await waiting, await balanceNow(db, "hot")]).toEqual(["ok", 104]);
  });
}

everyScene("the writes of a member that is dropped for being slow do not reject unhandled", async (stage) => {
  forbidUnhandled();
  const db = await stage.client();
  const addSlowly = async (tx: Transaction, row: string, delayMs: number) => {
    const before = (await balance(tx, row)) ?? 0;
    await stage.sleep(delayMs);
    write(tx, { [row]: before + 1 });
  };
  const addToBoth = async (tx: Transaction) => {
    for (const adding of [addSlowly(tx, "wang", 20), addSlowly(tx, "li", 30)]) await adding;
  };

  await Promise.all([db.transaction(addToBoth), db.transaction(addToBoth)]);

  expect([await balanceNow(db, "wang"), await balanceNow(db, "li")]).toEqual([2, 2]);
});

everyScene("a function that takes most of its timeout survives one conflict", async (stage) => {
  const db = await stage.client();
  const slow = db.transaction((tx) => addTo(tx, "hot", 1).then(() => stage.sleep(16_000)));
  await stage.rest();
  await setBalances(db, { hot: 100 });
  await slow;
  expect(await balanceNow(db, "hot")).toBe(101);
});

everyScene("a member's signal ends its wait for a store that is silent before the commit point", async (stage) => {
  const { db, wire } = await stage.actor();
  const cancel = new AbortController();
  const writeMore: Member = [(tx, run) => run > 1 && write(tx, { log: 1 }), { signal: cancel.signal }];
  const silence = wire.intercept(reading("log"));
  const [code] = await loseTogether(stage, db, [writeMore, plain]);
  await silence.arrived;

  cancel.abort();

  expect(await stage.msTaken(() => code)).toBeLessThan(1000);
  expect([await code, await balanceNow(db, "log")]).toEqual(["ABORTED", undefined]);
});

everyScene("a member's deleteRow outlasts an outage that another member has no time for", async (stage) => {
  const { db, wire } = await stage.actor({ roundTripMs: 400 });
  const deleter: Member = [
    (tx, run) => {
      if (run === 2) {
        wire.connected = false;
        void stage.sleep(6000).then(() => (wire.connected = true));
      }
      return run > 1 && tx.deleteRow(accounts, "job");
    },
  ];

  const [code] = await loseTogether(stage, db, [deleter, [() => {}, { timeoutMs: 4000 }]]);

  expect(await code).toBe("ok");
});

everyScene(
  "a lock that stays holds up the member that writes its cell, and not one that only reads it",
  async (stage) => {
    const [db, other] = [await stage.client(), await stage.client()];
    const holder = await other.begin();
    const writer: Member = [(tx, run) => run > 1 && write(tx, { rate: 2 })];
    const reader: Member = [(tx) => balance(tx, "rate")];
    const [writing, ...others] = await loseTogether(stage, db, [writer, reader, plain], async () => {
      await holder.getForUpdate(accounts, "rate", "balance");
    });

    expect(await stage.msTaken(() => Promise.all(others))).toBeLessThan(1500);
    await stage.sleep(10_000);
    await holder.rollback();
    expect([await writing, await balanceNow(db, "hot")]).toEqual(["ok", 103]);
  },
);

everyScene("a group goes through a long queue for its cell once", async (stage) => {
  const db = await stage.client();
  let isDone = false;
  const lockOn = async () => {
    while (!isDone)
      await db.transaction((tx) => tx.getForUpdate(accounts, "hot", "balance").then(() => isDone || stage.sleep(450)));
  };
  let lockers: Promise<unknown> | undefined;
  const members = await loseTogether(stage, db, [plain, plain], async () => {
    lockers = Promise.all(Array.from({ length: 40 }, lockOn));
    await stage.sleep(100);
  });

  const codes = await Promise.all(members);
  isDone = true;
  await lockers;

  expect(codes).toEqual(["ok", "ok"]);
});

everyScene("many slow functions that can run side by side waste no run in a group", async (stage) => {
  const [db, other] = [await stage.client(), await stage.client()];
  const rows = Array.from({ length: 13 }, (_, at) => `${at}`);
  let runs = 0;
  const pass = async (tx: Transaction, at: number) => {
    runs++;
    await Promise.all([addTo(tx, rows[at], -1), addTo(tx, rows[at + 1], 1), stage.sleep(8000)]);
  };

  const passing = rows.slice(1).map((_, at) => db.transaction((tx) => pass(tx, at)));
  await stage.sleep(100);
  await setBalances(other, Object.fromEntries(rows.map((row) => [row, 10])));
  await Promise.all(passing);

  expect(runs).toBe(24);
});

everyScene("a member that meets an overdue cell does not wait for another member's, which is locked", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => ["locked", "free"].map((row) => tx.set(things, row, "user", 1, { ttlMs: 200 })));
  const holder = await db.begin();
  const readerOf = (row: string): Member => [(tx) => tx.get(things, row, "user")];
  const [waiting, other] = await loseTogether(stage, db, [readerOf("locked"), readerOf("free")], async () => {
    await holder.getForUpdate(things, "locked", "user");
    await stage.sleep(250);
  });

  expect(await stage.msTaken(() => other)).toBeLessThan(1000);
  await holder.rollback();
  expect([await waiting, await other]).toEqual(["ok", "ok"]);
});
