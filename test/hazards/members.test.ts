import { AsyncResource } from "node:async_hooks";
import { Readable } from "node:stream";
import { memoryStore, open, type Transaction, table } from "percolator-kv";
import { expect, test } from "vitest";
import { systemRuntime } from "../../src/base/runtime.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";
import { addTo, balance, balanceNow, bank, lockBalance, write } from "./bank.js";
import { committing, nth, reading } from "./calls.js";
import { atomicScene, everyScene, scene } from "./stage.js";
import { forbidUnhandled } from "./unhandled.js";

atomicScene("a member that is cancelled as it hands over its writes does not report a commit", async (stage) => {
  const lost: number[] = [];
  for (let depth = 0; depth < 8; depth++) {
    const db = await stage.another().client();
    const controller = new AbortController();
    // Stands for any code that wakes in the same tick as the member, some promises later.
    const abortSoon = async () => {
      await db.client.batcher.afterPromises();
      for (let turn = 0; turn < depth; turn++) await undefined;
      controller.abort();
    };
    let runs = 0;
    const cancelled = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      if (++runs === 2) void abortSoon();
    };
    const codes = await Promise.all([
      ...[1, 2, 3].map(() => codeOf(db.transaction((tx) => addTo(tx, "hot", 1)))),
      codeOf(db.transaction(cancelled, { signal: controller.signal })),
    ]);
    if (codes.filter((code) => code === "ok").length !== (await balanceNow(db, "hot"))) lost.push(depth);
  }
  expect(lost).toEqual([]);
});

for (const waiter of ["waits", "has left"]) {
  everyScene(`a free cell can be written, though one who wanted a locked cell too ${waiter}`, async (stage) => {
    const db = await bank(stage);
    await lockBalance(await db.begin(), "li");
    const controller = new AbortController();
    void codeOf(db.transaction((tx) => write(tx, { li: 1, wang: 1 }), { signal: controller.signal }));
    await stage.rest();
    if (waiter === "has left") controller.abort();
    await stage.sleep(5000);
    expect(await codeOf(db.transaction((tx) => write(tx, { wang: 2 }), { timeoutMs: 10_000 }))).toBe("ok");
  });
}

atomicScene("a member is not left in doubt by the short timeout of another", async (stage) => {
  const { db, wire } = await stage.actor();
  await setBalances(db, { hot: 0 });
  // Five first runs race, and the four that lose form a group.
  const groupStep = wire.intercept(nth(6, committing("hot")));
  const increment = (timeoutMs: number) => codeOf(db.transaction((tx) => addTo(tx, "hot", 1), { timeoutMs }));
  const codes = Promise.all([30_000, 30_000, 30_000, 1100, 1100].map(increment));
  await groupStep.arrived;
  wire.connected = false;
  await groupStep.fail();
  await stage.sleep(2000);
  wire.connected = true;
  expect((await codes).slice(0, 3)).toEqual(["ok", "ok", "ok"]);
});

everyScene("members that scan one range from opposite ends each get their own end", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => [..."abc"].map((row) => tx.set(things, row, "x", 1)));
  const endOf = (reverse: boolean) =>
    db.transaction(async (tx) => {
      await addTo(tx, "hot", 1);
      return (await collect(tx.scan(things, { reverse, limit: 1 })))[0].row;
    });

  const ends = await Promise.all(Array.from({ length: 8 }, (_, at) => endOf(at % 2 === 1)));

  expect(db.stats().groupCommits).toBeGreaterThan(0);
  expect(ends.join("")).toBe("acacacac");
});

atomicScene("a member outlasts an outage that ends its group at the short timeout of another", async (stage) => {
  const { db, wire } = await stage.actor();
  await setBalances(db, { hot: 0 });
  const increment = (timeoutMs: number) => codeOf(db.transaction((tx) => addTo(tx, "hot", 1), { timeoutMs }));
  // Five first runs share a read of the cell, and the four that lose each read it again. Then their group does.
  const groupRead = wire.intercept(nth(6, reading("hot")));
  const codes = Promise.all([30_000, 30_000, 30_000, 1100, 1100].map(increment));
  await groupRead.arrived;
  wire.connected = false;
  await groupRead.fail();
  await stage.sleep(2000);
  wire.connected = true;
  expect((await codes).slice(0, 3)).toEqual(["ok", "ok", "ok"]);
});

everyScene("a member does not wait for a locked cell that only another member of its group wanted", async (outer) => {
  for (const lockAfterMs of [50, 75, 100, 125, 150]) {
    const stage = outer.another();
    const [rival, db] = [await bank(stage), await stage.client({ roundTripMs: 10, timeoutMs: 5000 })];
    const holder = await rival.begin();
    let isLocked = false;
    const bustle = async () => {
      while (!isLocked) await rival.transaction((tx) => addTo(tx, "li", 1));
    };
    const add = (...rows: string[]) =>
      codeOf(db.transaction((tx) => Promise.all(rows.map((row) => addTo(tx, row, 1)))));
    const work = Promise.all([add("li", "wang"), add("li", "wang"), add("li"), add("li"), bustle()]);
    await stage.sleep(lockAfterMs);
    await lockBalance(holder, "wang");
    isLocked = true;

    expect((await work).slice(2, 4)).toEqual(["ok", "ok"]);
  }
});

const firstRows: Record<string, (tx: Transaction) => Promise<unknown>> = {
  scan: (tx) => collect(tx.scan(accounts, { limit: 1 })),
  page: (tx) => tx.list(accounts, { limit: 1 }),
};

for (const [name, read] of Object.entries(firstRows)) {
  everyScene(`a member does not wait for a locked cell that lies beyond where its ${name} stopped`, async (outer) => {
    for (const lockAfterMs of [50, 75, 100, 125, 150]) {
      const stage = outer.another();
      const [rival, db] = [await bank(stage), await stage.client({ roundTripMs: 10, timeoutMs: 5000 })];
      await setBalances(rival, { a: 0, b: 0, c: 0 });
      const holder = await rival.begin();
      let isLocked = false;
      const bustle = async () => {
        while (!isLocked) await rival.transaction((tx) => addTo(tx, "li", 1));
      };
      const both = (tx: Transaction) => Promise.all(["li", "wang"].map((row) => addTo(tx, row, 1)));
      const scanning = (tx: Transaction) => Promise.all([read(tx), addTo(tx, "li", 1)]);
      const work = Promise.all([
        ...[both, both, scanning, scanning].map((fn) => codeOf(db.transaction<unknown>(fn))),
        bustle(),
      ]);
      await stage.sleep(lockAfterMs);
      await lockBalance(holder, "wang");
      isLocked = true;

      expect((await work).slice(2, 4)).toEqual(["ok", "ok"]);
    }
  });
}

const needsOfWang: Record<string, [fromRun: number, need: (tx: Transaction) => Promise<unknown>]> = {
  "first reads in its group": [2, (tx) => tx.get(accounts, "wang", "balance")],
  "first scans in its group": [2, (tx) => collect(tx.scan(accounts, { start: "wang" }))],
  "alone writes": [1, (tx) => addTo(tx, "wang", 1)],
};
for (const [how, [fromRun, need]] of Object.entries(needsOfWang)) {
  scene(`a group locks a busy cell that one member ${how}, once it has lost there`, async (stage) => {
    const [rival, db] = [await bank(stage), await stage.client({ roundTripMs: 50 })];
    let [isDone, runs] = [false, 0];
    const bustle = async (row: string, isOn: () => boolean) => {
      for (; !isDone; await stage.sleep(20)) if (isOn()) await rival.transaction((tx) => addTo(tx, row, 1));
    };
    const needy = db.transaction(async (tx) => {
      runs++;
      await addTo(tx, "li", 1);
      if (runs >= fromRun) await need(tx);
    });
    const work = Promise.all([needy, ...[1, 2].map(() => db.transaction((tx) => addTo(tx, "li", 1)))]);
    await Promise.all([
      work.finally(() => (isDone = true)),
      bustle("li", () => runs < 2),
      bustle("wang", () => runs >= 2),
    ]);

    expect(runs).toBe(fromRun + 2);
  });
}

everyScene("a member leaves a group that loses a cell which its page only read ahead to", async (stage) => {
  const [rival, db] = [await bank(stage), await stage.client({ roundTripMs: 50 })];
  await setBalances(rival, { a: 0, b: 0 });
  let isDone = false;
  const bustle = async () => {
    for (; !isDone; await stage.sleep(20)) await rival.transaction((tx) => addTo(tx, "wang", 1));
  };
  const runs = [0, 0, 0];
  const lister = (_: number, at: number) =>
    db.transaction((tx) => {
      runs[at]++;
      return Promise.all([tx.list(accounts, { limit: 1 }), addTo(tx, "zhao", 1)]);
    });

  await Promise.all([Promise.all(runs.map(lister)).finally(() => (isDone = true)), bustle()]);

  expect(Math.max(...runs)).toBeLessThanOrEqual(4);
});

everyScene("a member that is cancelled while a later one runs leaves no write", async (stage) => {
  const db = await stage.client();
  const controller = new AbortController();
  let runs = 0;
  const cancelled = async (tx: Transaction) => {
    await addTo(tx, "hot", 100);
    runs++;
  };
  const other = async (tx: Transaction) => {
    if (runs === 2) controller.abort();
    await addTo(tx, "hot", 1);
  };
  // With a signal too, so that they keep their places in the group.
  const others = () => [1, 2, 3, 4].map(() => db.transaction(other, { signal: new AbortController().signal }));

  const [, code] = await Promise.all([
    Promise.all(others()),
    codeOf(db.transaction(cancelled, { signal: controller.signal })),
    Promise.all(others()),
  ]);

  expect([code, await balanceNow(db, "hot")]).toEqual(["ABORTED", 8]);
});

everyScene("members whose notifications together pass the size of a buffer all commit", async (stage) => {
  const db = await stage.client({ tuning: { bufferBytes: 8000 } });
  const notifying = (column: string) =>
    db.transaction(async (tx) => {
      await addTo(tx, "hot", 1);
      for (const row of "abcde") tx.notify(things, row, column);
    });

  const codes = await Promise.all([..."vwxyz"].map((column) => codeOf(notifying(column))));

  expect(db.stats().groupCommits).toBeGreaterThan(0);
  expect([new Set(codes), await balanceNow(db, "hot")]).toEqual([new Set(["ok"]), 5]);
});

everyScene("the savepoints that a member's failure cuts short do not reject unhandled", async (stage) => {
  forbidUnhandled();
  const db = await stage.client();
  await setBalances(db, { stock: 4 });
  const take = (tx: Transaction) =>
    tx.savepoint(async () => {
      if ((await balance(tx, "stock")) === 0) throw new Error("sold out");
      await addTo(tx, "stock", -1);
    });
  const buyTwo = async (tx: Transaction) => {
    for (const taking of [take(tx), take(tx)]) await taking;
    return "bought";
  };

  const ends = await Promise.all([1, 2, 3, 4].map(() => db.transaction(buyTwo).catch((error) => error.message)));

  expect(db.stats().groupCommits).toBeGreaterThan(0);
  expect(ends.sort()).toEqual(["bought", "bought", "sold out", "sold out"]);
});

atomicScene("a member's error does not rest on an index that was dropped before its group committed", async (stage) => {
  const users = table<{ city: string }>("users", { indexes: { byCity: ["city"] } });
  const [{ db, wire }, other] = [await stage.actor(), await stage.client()];
  await db.ensureIndexes(users);
  await setBalances(db, { hot: 0 });
  let sawSum = false;
  const groupStep = wire.intercept((operation) => sawSum && committing("hot")(operation));
  const addUpToTwo = async (tx: Transaction) => {
    if ((await balance(tx, "hot")) !== 2) return addTo(tx, "hot", 1);
    const hit = await tx.find(users, "byCity", ["Oslo"]);
    sawSum = true;
    throw new Error(`found ${hit?.row}`);
  };
  const ends = Promise.all([1, 2, 3].map(() => db.transaction(addUpToTwo).catch((error) => error.message)));
  await groupStep.arrived;
  await other.dropIndex(users, "byCity");
  const sumAtInsert = await other.transaction((tx) => {
    tx.set(users, "li", "city", "Oslo");
    return balance(tx, "hot");
  });
  await other.ensureIndexes(users);
  await groupStep.release();

  expect(sumAtInsert).toBe(1);
  expect((await ends).filter(Boolean)).toEqual(["found li"]);
});

const readsAround = {
  "db.get": (db) => db.get(accounts, "hot", "balance"),
  "db.getRow": async (db) => (await db.getRow(accounts, "hot"))?.balance,
  "a snapshot": async (db) => {
    await using snapshot = await db.snapshot();
    return await balance(snapshot, "hot");
  },
};

for (const [name, read] of Object.entries(readsAround)) {
  for (const row of ["other", "hot"]) {
    everyScene(
      `deposits that read their cell through ${name}, and the ${row} one through tx, all count`,
      async (stage) => {
        const db = await stage.client({ roundTripMs: 0.2 });
        const deposit = async (tx: Transaction) => {
          await balance(tx, row);
          write(tx, { hot: ((await read(db)) ?? 0) + 1 });
        };
        await Promise.all(Array.from({ length: 20 }, () => db.transaction(deposit)));
        expect(await balanceNow(db, "hot")).toBe(20);
      },
    );
  }
}

const claimants = table<{ email: string }>("claimants", { indexes: { byEmail: ["email"] } });
const claimChecks = {
  "an index of db": (db, email) => db.find(claimants, "byEmail", [email]),
  "a transaction that throws": (db, email) =>
    db.transaction(async (tx) => Promise.reject(await tx.getRow(claimants, email))).catch((row) => row),
};

for (const [name, isTaken] of Object.entries(claimChecks)) {
  everyScene(`of claims that look for a row through ${name}, one wins`, async (stage) => {
    const db = await stage.client({ roundTripMs: 0.2 });
    await db.ensureIndexes(claimants);
    const claim = async (tx: Transaction, email: string) => {
      await addTo(tx, "tries", 1);
      if (await isTaken(db, email)) return [];
      tx.setRow(claimants, email, { email });
      return [email];
    };
    const won = await Promise.all(
      Array.from({ length: 20 }, (_, at) => db.transaction((tx) => claim(tx, `${at % 5}`))),
    );
    expect(won.flat().sort()).toEqual([..."01234"]);
  });
}

for (const [name, read] of Object.entries(readsAround)) {
  atomicScene(`members that wait for the store stay in their groups beside another's ${name}`, async (stage) => {
    const db = await stage.client();
    const untilMs = stage.time.nowMs + 1000;
    const number = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      for (const step of "abcd") await balance(tx, `${step} ${await balance(tx, "hot")}`);
    };
    const loop = async (work) => {
      while (stage.time.nowMs < untilMs) await work();
    };
    await Promise.all([loop(() => read(db)), ...Array.from({ length: 32 }, () => loop(() => db.transaction(number)))]);
    expect(db.stats().retries).toBeLessThan(1.1 * db.stats().commits);
  });
}

atomicScene(
  "members that read another cell through db, and write a hot one blindly, stay in their groups",
  async (stage) => {
    const db = await stage.client({ roundTripMs: 0.2 });
    const stamp = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      write(tx, { last: (await db.get(accounts, "config", "balance")) ?? 0 });
    };
    await Promise.all(Array.from({ length: 20 }, () => db.transaction(stamp)));
    expect(db.stats()).toMatchObject({ commits: 20, groupedTransactions: 19 });
  },
);

everyScene("members for whom a group had no time go first in the next", async (stage) => {
  const db = await stage.client();
  const untilMs = stage.time.nowMs + 1000;
  const number = async (tx: Transaction) => {
    await addTo(tx, "next", 1);
    await balance(tx, `row ${await balance(tx, "next")}`);
  };
  const loop = async () => {
    while (stage.time.nowMs < untilMs) expect(await stage.msTaken(() => db.transaction(number))).toBeLessThan(300);
  };
  await Promise.all(Array.from({ length: 64 }, loop));
});

const streams = {
  "a scan": (tx) => Readable.from(tx.scan(things)).map(({ value }) => value),
  "reads of cells": (tx) => Readable.from(["a"]).map((row) => tx.get(things, row, "n")),
  "a generator": (tx) => Readable.from(readOnce(tx)).map((value) => value),
};

async function* readOnce(tx: Transaction) {
  yield await tx.get(things, "a", "n");
}

for (const [name, stream] of Object.entries(streams)) {
  test(`a stream over ${name} that is not awaited, and writes only in a rerun, commits nothing`, async () => {
    await using db = await open("memory:");
    await db.transaction((tx) => tx.set(things, "a", "n", 5));
    const count = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      const n = await balance(tx, "hot");
      const copy = (value) => value === n && write(tx, { copy: n });
      void codeOf(stream(tx).forEach(copy));
    };

    const codes = await Promise.all(Array.from({ length: 5 }, () => codeOf(db.transaction(count))));

    expect([codes.sort(), await balanceNow(db, "hot")]).toEqual([["INVALID_ARGUMENT", "ok", "ok", "ok", "ok"], 4]);
  });
}

for (const cells of [1, 300]) {
  test(`a stream of ${cells} cells that is not awaited, and starts only in a rerun, commits nothing`, async () => {
    await using db = await open("memory:");
    await db.transaction((tx) => {
      for (let n = 1; n <= cells; n++) tx.set(things, `${1000 + n}`, "n", n);
    });
    const count = async (tx: Transaction) => {
      await addTo(tx, "hot", 1);
      if ((await balance(tx, "hot")) < 5) return;
      const copy = ({ value }) => value === cells && write(tx, { copy: value });
      void codeOf(
        Readable.from(tx.scan(things))
          .map((entry) => entry)
          .forEach(copy),
      );
    };

    const codes = await Promise.all(Array.from({ length: 5 }, () => codeOf(db.transaction(count))));

    expect([codes.sort(), await balanceNow(db, "hot")]).toEqual([["INVALID_ARGUMENT", "ok", "ok", "ok", "ok"], 4]);
  });
}

test("deposits that read their cell through another client of the process all count", async () => {
  const store = memoryStore();
  await using db = await open(store);
  await using other = await open(store);
  const deposit = async (tx: Transaction) => {
    await balance(tx, "other");
    write(tx, { hot: ((await other.get(accounts, "hot", "balance")) ?? 0) + 1 });
  };
  await Promise.all(Array.from({ length: 20 }, () => db.transaction(deposit)));
  expect(await balanceNow(db, "hot")).toBe(20);
});

everyScene("deposits that read their cell through a queue that was started elsewhere all count", async (stage) => {
  const db = await stage.client({ roundTripMs: 0.2 });
  const outside = new AsyncResource("queue");
  const deposit = async (tx: Transaction) => {
    await balance(tx, "hot");
    write(tx, { hot: ((await outside.runInAsyncScope(() => db.get(accounts, "hot", "balance"))) ?? 0) + 1 });
  };
  const loop = async () => {
    for (let count = 0; count < 10; count++) await db.transaction(deposit);
  };
  await Promise.all(Array.from({ length: 8 }, loop));
  expect(await balanceNow(db, "hot")).toBe(80);
});

everyScene("deposits that read their cell through db, while they wait for the store, all count", async (stage) => {
  const db = await stage.client({ roundTripMs: 0.2 });
  let reads = 0;
  const deposit = async (tx: Transaction) => {
    await balance(tx, "hot");
    const [was = 0] = await Promise.all([db.get(accounts, "hot", "balance"), balance(tx, `row ${reads++}`)]);
    write(tx, { hot: was + 1 });
  };
  await Promise.all(Array.from({ length: 20 }, () => db.transaction(deposit)));
  expect(await balanceNow(db, "hot")).toBe(20);
});

test("members that scan do not each wait for a turn of the event loop", async () => {
  let turns = 0;
  const defer = (callback) => systemRuntime.defer(() => callback(turns++));
  await using db = await open("memory:", { runtime: { ...systemRuntime, defer } });
  const scanAndAdd = (tx: Transaction) => collect(tx.scanRow(accounts, "hot")).then(() => addTo(tx, "hot", 1));
  const size = 200;

  await Promise.all(Array.from({ length: size }, () => db.transaction(scanAndAdd)));

  // Each first run waits for one.
  expect(turns - size).toBeLessThan(size);
});
