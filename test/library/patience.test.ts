import type { Transaction } from "percolator-kv";
import { expect } from "vitest";
import { after, balance, balanceNow, bank, before, lockBalance, write, writing } from "../hazards/bank.js";
import { locking, type Match, reading, unlocking } from "../hazards/calls.js";
import { countRuns, register } from "../hazards/counting.js";
import { lockTtlMs, scene } from "../hazards/stage.js";
import { accounts, balances, codeOf, collect, setBalances } from "../suite/site.js";

scene("a wait for a live transaction's lock ends in TIMEOUT, naming the cell", async (stage) => {
  const holder = await (await bank(stage)).begin();
  await lockBalance(holder, "wang");
  const db = await stage.client({ timeoutMs: 2 * lockTtlMs });

  for (const body of [(tx) => lockBalance(tx, "wang"), (tx) => write(tx, after)]) {
    const failure = db.transaction(body).catch((error) => error);
    expect((await stage.msTaken(() => failure)) / lockTtlMs).toBeCloseTo(2, 0);
    expect(await failure).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining('"wang"') });
  }

  write(holder, { wang: 1 });
  await holder.commit();
  expect(await balances(db)).toEqual({ ...before, wang: 1 });
});

scene("a transaction that makes progress outlives its timeout and the lock TTL", async (stage) => {
  const other = await bank(stage);
  const db = await stage.client({ timeoutMs: 0, maxAttempts: 1 });
  await db.transaction(async (tx) => {
    for (let step = 1; step <= 5; step++) {
      write(tx, { wang: step });
      await tx.flush();
      await stage.sleep(lockTtlMs);
      expect(await balanceNow(other, "wang")).toBe(100);
    }
  });
  expect(await balanceNow(other, "wang")).toBe(5);
});

scene("endless conflicts end in CONFLICT at maxAttempts, and otherwise in TIMEOUT", async (stage) => {
  const other = await bank(stage);
  const db = await stage.client();
  let runs = 0;
  const losing = async (tx) => {
    await balance(tx, `row ${++runs}`);
    await setBalances(other, { [`row ${runs}`]: 1 });
    write(tx, { [`row ${runs}`]: 2 });
  };

  expect(await codeOf(db.transaction(losing, { maxAttempts: 3 }))).toBe("CONFLICT");
  expect(runs).toBe(3);
  await expect(db.transaction(losing, { timeoutMs: 300 })).rejects.toMatchObject({
    code: "TIMEOUT",
    cause: { code: "CONFLICT" },
  });
  expect(Object.values(await balances(db))).not.toContain(2);
});

scene("a short outage is ridden out, and a long one gives STORE_UNAVAILABLE with its cause", async (stage) => {
  const { db, wire } = await stage.actor({ timeoutMs: 2000 });
  wire.connected = false;
  await expect(setBalances(db, before)).rejects.toMatchObject({
    code: "STORE_UNAVAILABLE",
    cause: { message: "connection refused" },
  });

  const commit = setBalances(db, { wang: 1 });
  await stage.sleep(1000);
  wire.connected = true;
  await commit;
  expect(await balances(db)).toEqual({ wang: 1 });
});

scene("a commit point that is never answered is settled by its owner", async (stage) => {
  const { db, wire } = await stage.actor();
  void wire.intercept(unlocking("wang")).land();
  await setBalances(db, after);
  expect(db.stats()).toMatchObject({ commits: 1, retries: 0, unknownCommits: 0 });
  expect(await balances(db)).toEqual(after);
});

scene("an aborted signal starts nothing, and its reason is the cause", async (stage) => {
  const db = await bank(stage);
  const signal = AbortSignal.abort("changed my mind");
  const calls = [
    db.transaction(() => expect.unreachable(), { signal }),
    db.begin({ signal }),
    db.snapshot({ signal }),
    db.gc({ signal }),
    db.settled({ signal }),
  ];
  const errors = await Promise.all(calls.map((call) => call.catch((error) => error)));
  expect(errors).toMatchObject(calls.map(() => ({ code: "ABORTED", cause: "changed my mind" })));
  expect(db.stats().open).toBe(0);
});

const stalls: [name: string, stall: (tx: Transaction) => unknown, unanswered?: Match][] = [
  ["its function", () => new Promise(() => {})],
  ["a rival's lock", (tx) => lockBalance(tx, "held")],
  ["a read", (tx) => balance(tx, "silent"), reading("silent")],
  ["a prewrite", (tx) => write(tx, { silent: 1 }), locking("silent")],
];
for (const [name, stall, unanswered] of stalls) {
  scene(`a signal ends a transaction that is stuck in ${name} at once, and frees its locks`, async (stage) => {
    const other = await bank(stage);
    const { db, wire } = await stage.actor();
    if (unanswered) wire.intercept(unanswered);
    const cancel = new AbortController();
    const body = async (tx) => {
      write(tx, after);
      await tx.flush();
      // The rival is the younger, or this transaction would give up its locks rather than wait.
      await lockBalance(await other.begin(), "held");
      await stall(tx);
    };
    const outcome = codeOf(db.transaction(body, { signal: cancel.signal }));
    await stage.sleep(200);
    expect(await stage.lockedRows()).toEqual(["held", "li", "wang"]);

    cancel.abort();

    expect(await stage.msTaken(() => outcome)).toBeLessThan(20);
    expect(await outcome).toBe("ABORTED");
    expect(await stage.lockedRows()).toEqual(["held"]);
    expect(await balances(other)).toEqual(before);
  });
}

scene("a signal that comes after the commit point was sent changes nothing", async (stage) => {
  const { db, wire } = await stage.actor();
  const cancel = new AbortController();
  const commitPoint = wire.intercept(unlocking("wang"));
  const outcome = codeOf(db.transaction((tx) => write(tx, after), { signal: cancel.signal }));
  await commitPoint.land();

  cancel.abort();
  await commitPoint.fail();

  expect(await outcome).toBe("ok");
  expect(await balances(db)).toEqual(after);
});

scene("close finishes commits, rolls back what is open, and refuses the rest with CLOSED", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  const [snapshot, open] = [await db.snapshot(), await db.begin()];
  await lockBalance(open, "zhao");
  await setBalances(db, before);
  const waits = [db.transaction((tx) => lockBalance(tx, "zhao")), db.settled()].map(codeOf);
  const commit = codeOf((await writing(db, after, { commit: "async" })).commit());

  await Promise.all([db.close(), db.close()]);

  expect(await commit).toBe("ok");
  expect(await stage.lockedRows()).toEqual([]);
  const late = [
    ...[balances(db), db.begin(), db.snapshot(), db.gc(), db.settled(), db.observers(), db.startWorker([])],
    ...[open.commit(), balance(snapshot, "wang"), collect(snapshot.scan(accounts))],
  ];
  expect(new Set(await Promise.all([...late.map(codeOf), ...waits]))).toEqual(new Set(["CLOSED"]));
  expect(await balances(await stage.client())).toEqual(after);
});

scene("close gives up on a silent store within seconds, and a commit under way is then unknown", async (stage) => {
  const { db, wire } = await stage.actor();
  const commitPoint = wire.intercept(unlocking("wang"));
  const commit = setBalances(db, after).catch((error) => error);
  await commitPoint.land();

  expect(await stage.msTaken(() => db.close())).toBeLessThan(5000);

  expect((await commit).code).toBe("COMMIT_UNKNOWN");
  expect(await (await stage.client()).outcome((await commit).transaction)).toBe("committed");
});

scene("a transaction that has ended refuses all but rollback, and disposal never commits", async (stage) => {
  const db = await bank(stage);
  const [committed, disposed] = [await writing(db, { wang: 1 }), await writing(db, { li: 1 })];
  const escaped = await db.transaction((tx) => ({ tx }));
  expect((await committed.commit()).commitTs).toBeGreaterThan(committed.startTs);
  await disposed.flush();
  await disposed[Symbol.asyncDispose]();

  for (const tx of [committed, disposed, escaped.tx]) {
    expect(() => write(tx, after)).toThrow(expect.objectContaining({ code: "CLOSED" }));
    const calls = [balance(tx, "wang"), lockBalance(tx, "wang"), tx.flush(), collect(tx.scan(accounts))];
    expect(await Promise.all(calls.map(codeOf))).toEqual(calls.map(() => "CLOSED"));
  }
  for (const tx of [committed, disposed]) {
    expect(await codeOf(tx.commit())).toBe("CLOSED");
    await tx.rollback();
  }
  expect(await balances(db)).toEqual({ wang: 1, li: 50 });
  expect(db.stats().open).toBe(0);
});

scene("a call that is never answered is cut off at a short timeout", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor({ timeoutMs: 2000 });
  wire.intercept(reading("wang"));

  const failure = codeOf(balanceNow(db, "wang"));

  expect(await stage.msTaken(() => failure)).toBeLessThan(3000);
  expect(await failure).toBe("STORE_UNAVAILABLE");
});
