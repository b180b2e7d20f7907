import { type Database, observer, type Transaction } from "percolator-kv";
import { expect } from "vitest";
import { space } from "../../src/encoding/cell.js";

import { reservationKey } from "../../src/encoding/keys.js";
import { balancesIn, codeOf, setBalances, things } from "../suite/site.js";
import { addTo, balance, balanceNow, bank, write } from "./bank.js";
import { reading } from "./calls.js";
import { atomicScene, everyScene, lockTtlMs, type Stage } from "./stage.js";

async function deposit(tx: Transaction) {
  write(tx, { wang: ((await balance(tx, "wang")) as number) + 1 });
}

atomicScene("a slow member does not hold up its group, and its runs never overlap", async (stage) => {
  const db = await bank(stage);
  let [runs, running, most] = [0, 0, 0];
  const dawdle = async (tx: Transaction) => {
    most = Math.max(most, ++running);
    try {
      await deposit(tx);
      if (++runs === 2) await stage.sleep(500);
    } finally {
      running--;
    }
  };
  const [first, slow, last] = [deposit, dawdle, deposit].map((fn) => db.transaction(fn));
  expect(await stage.msTaken(() => Promise.all([first, last]))).toBeLessThan(100);
  await slow;
  expect([runs, most, await balanceNow(db, "wang")]).toEqual([3, 1, 103]);
});

for (const rows of [["wang"], ["wang", "li"]]) {
  atomicScene(`a slow client's group reserves ${rows.join(" and ")} before its time is up`, async (stage) => {
    const db = await bank(stage);
    const slow = await stage.client({ roundTripMs: 40, timeoutMs: 2000 });
    let [isDone, commits] = [false, 0];
    const rivals = rows.map(async (row) => {
      const rival = await stage.client({ roundTripMs: 5 });
      for (; !isDone; commits++) await rival.transaction((tx) => addTo(tx, row, 1));
    });
    await stage.rest();
    try {
      await slow.transaction((tx) => Promise.all(rows.map((row) => addTo(tx, row, 1))));
    } finally {
      isDone = true;
      await Promise.all(rivals);
    }
    expect((await balanceNow(db, "wang")) + (await balanceNow(db, "li"))).toBe(150 + commits + rows.length);
  });
}

atomicScene("a client that closes while its group has a reservation holds nobody back", async (stage) => {
  await bank(stage);
  const slow = await stage.client({ roundTripMs: 40, timeoutMs: 2000 });
  const rival = await stage.client({ roundTripMs: 5 });
  let isDone = false;
  const contest = (async () => {
    while (!isDone) await rival.transaction(deposit);
  })();
  const ending = slow.transaction(deposit).catch((error) => error.code);
  while (slow.stats().reservations === 0) await stage.sleep(1);
  await slow.close();
  isDone = true;
  expect(await stage.msTaken(() => contest)).toBeLessThan(100);
  expect(await ending).toBe("CLOSED");
});

for (const isUnheard of [false, true]) {
  atomicScene(`a client that closes as it reserves holds nobody back (unheard: ${isUnheard})`, async (stage) => {
    await bank(stage);
    const slow = await stage.actor({ roundTripMs: 40, timeoutMs: 2000 });
    const rival = await stage.client({ roundTripMs: 5 });
    let isDone = false;
    const contest = (async () => {
      while (!isDone) await rival.transaction((tx) => addTo(tx, "wang", 1));
    })();
    const reserving = slow.wire.intercept((call) => call.kind === "put" && call.row === reservationKey.row);
    const ending = codeOf(slow.db.transaction((tx) => addTo(tx, "wang", 1)));
    // Its answer is then on the way, and as quick as any.
    await reserving.release();
    while (!isUnheard && slow.db.stats().reservations === 0) await stage.sleep(1);

    await slow.db.close();

    await stage.sleep(50);
    isDone = true;
    expect(await stage.msTaken(() => contest)).toBeLessThan(100);
    expect(await ending).toBe("CLOSED");
  });
}

for (const dies of [false, true]) {
  atomicScene(
    `a slow transaction's reservation lasts ${dies ? "no longer than its locks would" : "while it runs"}`,
    async (stage) => {
      const rival = await bank(stage);
      const slow = await stage.actor();
      let [runs, isDone] = [0, false];
      const contest = (async () => {
        for (let at = 0; !isDone; await stage.sleep(150)) await setBalances(rival, { [`new ${at++}`]: 1 });
      })();
      const working = slow.db.transaction(
        async (tx) => {
          runs++;
          await balancesIn(tx);
          await stage.sleep(2 * lockTtlMs);
          write(tx, { li: 0 });
        },
        { timeoutMs: 120_000 },
      );
      void working.catch(() => {});
      while (slow.db.stats().reservations === 0) await stage.sleep(100);
      const runsBefore = runs;
      await stage.sleep(500);

      if (dies) slow.process.freeze();
      else await working;

      isDone = true;
      expect(await stage.msTaken(() => contest)).toBeLessThan(dies ? lockTtlMs + 200 : 300);
      expect(runs).toBeLessThanOrEqual(runsBefore + 1);
    },
  );
}

/** Scans the accounts and writes one, with two lock TTLs between. Gives its outcome and the number of its runs. */
async function slowAudit(stage: Stage, slow: Database, insertEveryMs: number) {
  const rival = await bank(stage);
  let [runs, isDone] = [0, false];
  const contest = (async () => {
    for (let at = 0; !isDone; await stage.sleep(insertEveryMs)) await setBalances(rival, { [`new ${at++}`]: 1 });
  })();
  const audit = async (tx: Transaction) => {
    runs++;
    await balancesIn(tx);
    await stage.sleep(2 * lockTtlMs);
    write(tx, { li: 0 });
  };
  const outcome = await codeOf(slow.transaction(audit, { timeoutMs: 120_000 }));
  isDone = true;
  await contest;
  return { outcome, runs };
}

atomicScene("a slow transaction's reservation holds back a writer that comes less often than a TTL", async (stage) => {
  expect(await slowAudit(stage, await stage.client(), lockTtlMs + 500)).toMatchObject({ outcome: "ok" });
});

atomicScene("a slow transaction's reservation outlives a renewal that is lost", async (stage) => {
  const other = stage.another();
  const undisturbed = await slowAudit(other, await other.client(), 150);
  const slow = await stage.actor();
  void slow.wire.intercept((call) => call.kind === "swap" && call.row === reservationKey.row).fail();

  expect(await slowAudit(stage, slow.db, 150)).toEqual(undisturbed);
});

everyScene("a rerun does not queue behind a writer that holds back for its reservation", async (stage) => {
  const db = await bank(stage);
  const slow = db.transaction(async (tx) => {
    await balance(tx, "wang");
    write(tx, { li: 0 });
    await tx.flush();
    await stage.sleep(1000);
    write(tx, { wang: 0 });
  });
  // A new client has yet to hear of the reservation, and so spoils the second run too.
  for (const waitMs of [500, 1000]) {
    await stage.sleep(waitMs);
    await setBalances(await stage.client(), { wang: waitMs });
  }
  const quick = db.transaction((tx) => addTo(tx, "wang", 1));

  expect(await stage.msTaken(() => Promise.all([slow, quick]))).toBeLessThan(2500);
});

everyScene("members that each write a cell of their own beside the hot one all commit", async (stage) => {
  const db = await bank(stage);
  const rows = [..."abcdefgh"];

  await Promise.all(rows.map((row) => db.transaction((tx) => deposit(tx).then(() => write(tx, { [row]: 1 })))));

  expect(db.stats().groupCommits).toBeGreaterThan(0);
  expect(await Promise.all(["wang", ...rows].map((row) => balanceNow(db, row)))).toEqual([108, ...rows.map(() => 1)]);
});

atomicScene("the reservation of a transaction that hangs lapses after a few of its runs", async (stage) => {
  const rival = await bank(stage);
  const slow = await stage.client();
  const hang = async (tx: Transaction) => {
    await balancesIn(tx);
    if (slow.stats().reservations > 0) await new Promise(() => {});
    await stage.sleep(200);
    write(tx, { li: 0 });
  };
  void slow.transaction(hang).catch(() => {});
  for (let at = 0; slow.stats().reservations === 0; await stage.sleep(50))
    await setBalances(rival, { [`new ${at++}`]: 1 });

  await stage.sleep(2 * lockTtlMs);

  for (const wang of [1, 2, 3]) {
    expect(await stage.msTaken(() => setBalances(rival, { wang }))).toBeLessThan(lockTtlMs);
    await stage.rest();
  }
});

for (const lateMs of [9.25, 10.25, 11.25]) {
  atomicScene(`one who comes ${lateMs} ms late joins a group, and does not commit between its turns`, async (stage) => {
    const db = await bank(stage);
    const depositAll = async (delayMs: number) => {
      await stage.sleep(delayMs);
      for (let deposits = 0; deposits < 20; deposits++) await db.transaction(deposit);
    };

    await Promise.all([...Array(7).fill(0), lateMs].map(depositAll));

    expect(await balanceNow(db, "wang")).toBe(100 + 8 * 20);
    expect(db.stats().groupCommits).toBeLessThan(25);
  });
}

atomicScene("one who goes on alone after a slow group waits for company only once", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor({ roundTripMs: 0.2 });
  const bystander = await db.begin();
  wire.bytesPerMs = 2;
  await Promise.all(Array.from({ length: 8 }, () => db.transaction(deposit)));
  wire.bytesPerMs = Infinity;

  const tookMs = await stage.msTaken(async () => {
    for (let deposits = 0; deposits < 10; deposits++) await db.transaction(deposit);
  });

  expect(tookMs).toBeLessThan(40);
  expect(await balanceNow(db, "wang")).toBe(118);
  await bystander.rollback();
});

everyScene("transactions that read one cell at once share one call, and each gets its own copy", async (stage) => {
  const { db, wire } = await stage.actor();
  await db.transaction((tx) => tx.setRow(things, "rates", { euro: Uint8Array.of(1), yen: Uint8Array.of(2) }));
  await stage.rest();
  const before = wire.batches.length;
  const spoil = (column: string) =>
    db.transaction(async (tx) => ((await tx.get(things, "rates", column)) as Uint8Array)[0]++);

  expect(await Promise.all(["euro", "euro", "yen", "euro"].map(spoil))).toEqual([1, 1, 2, 1]);
  expect(wire.batches.slice(before).flat().filter(reading("rates"))).toHaveLength(2);
});

atomicScene("a member that only notifies is not cancelled once its group's step is sent", async (stage) => {
  const [other, { db, wire }] = [await bank(stage), await stage.actor()];
  await (await db.startWorker([observer("hear", things, "dirty", () => {})])).close();
  await db.transaction(deposit);
  const abort = new AbortController();
  const step = wire.intercept(
    (call) => call.kind === "atomic" && call.puts.some(({ row }) => row[0] === space.notifications),
  );
  const overwritten = stage.sleep(20).then(() => setBalances(other, { wang: 0 }));
  const lose = (tx: Transaction) => deposit(tx).then(() => overwritten);
  let runs = 0;
  const notifyInRerun = (tx: Transaction) => (++runs > 1 ? tx.notify(things, "row", "dirty") : lose(tx));

  void db.transaction(lose);
  const notifying = codeOf(db.transaction(notifyInRerun, { signal: abort.signal }));
  await step.arrived;
  abort.abort();
  await step.release();

  expect([await notifying, await other.observers()]).toMatchObject(["ok", [{ backlog: 1 }]]);
});
