import { expect } from "vitest";
import { balance, bank, lockBalance, write, writing } from "../hazards/bank.js";
import { lockTtlMs, scene } from "../hazards/stage.js";
import { balances, codeOf, setBalances } from "../suite/site.js";

scene("a rerun that is stuck on one cell does not shut its client out of its other cells", async (stage) => {
  const importer = await writing(await bank(stage), { li: 1 });
  await importer.flush();
  const db = await stage.client();
  const transfer = codeOf(setBalances(db, { wang: 70, li: 80 }));
  await stage.sleep(200);

  // Only li is locked.
  const deposit = await codeOf(db.transaction((tx) => write(tx, { wang: 5 }), { timeoutMs: 5000 }));
  await importer.rollback();

  expect([deposit, await transfer]).toEqual(["ok", "ok"]);
  expect(await balances(db)).toEqual({ wang: 70, li: 80 });
});

scene("a holder of locks may wait for a transaction that writes none of its cells", async (stage) => {
  const db = await bank(stage);
  let transfer: Promise<string> | undefined;
  const tookMs = await stage.msTaken(() =>
    db.transaction(async (tx) => {
      await lockBalance(tx, "zhao");
      await lockBalance(tx, "li");
      transfer ??= codeOf(setBalances(db, { wang: 70, li: 80 }));
      await stage.sleep(200);
      await setBalances(db, { wang: 5 });
    }),
  );

  expect({ transfer: await transfer, isQuick: tookMs < 1000 }).toEqual({ transfer: "ok", isQuick: true });
  expect(await balances(db)).toEqual({ wang: 70, li: 80 });
});

scene("a long run is not thrown away because a cell is locked for a moment at its end", async (stage) => {
  const db = await bank(stage);
  let runs = 0;
  const long = codeOf(
    db.transaction(async (tx) => {
      runs++;
      const was = (await balance(tx, "wang")) as number;
      await stage.sleep(31_000);
      write(tx, { wang: was + 1 });
    }),
  );
  await stage.sleep(30_980);
  await db.transaction(async (tx) => {
    await lockBalance(tx, "wang");
    await stage.sleep(50);
  });

  expect([await long, runs]).toEqual(["ok", 1]);
  expect(await balances(db)).toEqual({ wang: 101, li: 50 });
});

scene("a transaction does not conflict with its own turn", async (stage) => {
  const db = await bank(stage);
  let runs = 0;
  let locked: Promise<unknown> | undefined;
  await db.transaction((tx) => {
    runs++;
    locked = lockBalance(tx, "wang");
    write(tx, { wang: 1 });
  });

  expect([runs, await locked]).toEqual([1, 100]);
  expect(await balances(db)).toEqual({ wang: 1, li: 50 });
});

for (const timeoutMs of [0, 5]) {
  scene(`a writer with timeoutMs ${timeoutMs} clears a lock that expired long ago`, async (stage) => {
    const db = await bank(stage);
    const dead = await stage.actor();
    await lockBalance(await dead.db.begin(), "wang");
    dead.process.kill();
    await stage.sleep(10 * lockTtlMs);

    expect(await codeOf(db.transaction((tx) => write(tx, { wang: 1 }), { timeoutMs }))).toBe("ok");
    expect(await balances(db)).toEqual({ wang: 1, li: 50 });
  });
}

scene("a waiter goes on soon after a long lock is released", async (stage) => {
  const db = await bank(stage);
  let worstMs = 0;
  for (const heldMs of [15_000, 17_000, 19_000]) {
    const holder = await writing(await stage.client({ lockTtlMs: 60_000 }), { wang: 1 });
    await holder.flush();
    const waiter = setBalances(db, { wang: 2 });
    expect(await Promise.race([waiter, stage.sleep(heldMs).then(() => "waiting")])).toBe("waiting");
    await holder.rollback();
    worstMs = Math.max(worstMs, await stage.msTaken(() => waiter));
  }

  expect(worstMs).toBeLessThan(500);
});
