import type { Transaction, TransactionOptions } from "percolator-kv";
import { expect } from "vitest";
import { balance, lockBalance, write } from "../hazards/bank.js";
import { changingData, nth } from "../hazards/calls.js";
import { column, countRuns, register } from "../hazards/counting.js";
import { lockTtlMs, type Stage, scene } from "../hazards/stage.js";
import { accounts, balances, collect, setBalances, things } from "../suite/site.js";

const long = "x".repeat(3000);

async function change(tx: Transaction) {
  write(tx, { wang: ((await balance(tx, "wang")) as number) - 30, li: 80, gone: undefined });
  tx.set(things, "receipt", "text", long);
}

const modes: Record<string, [TransactionOptions, (tx: Transaction) => Promise<void>]> = {
  "two-phase": [{}, change],
  async: [{ commit: "async" }, change],
  serializable: [{ isolation: "serializable" }, (tx) => collect(tx.scan(accounts)).then(() => change(tx))],
  locking: [{}, (tx) => lockBalance(tx, "unchanged").then(() => change(tx))],
  flushed: [
    {},
    async (tx) => {
      write(tx, { li: -1 });
      await tx.flush();
      await change(tx);
    },
  ],
};

const nothing = { rows: { wang: 100, li: 50, gone: 1 }, receipt: undefined };
const all = { rows: { wang: 70, li: 80 }, receipt: long };

/** Gives whether the transaction took effect, or `undefined` if it made fewer writes than that. */
async function crashAt(stage: Stage, mode: string, call: number, moment: "before" | "after") {
  const [options, body] = modes[mode];
  const survivor = await stage.client();
  await setBalances(survivor, { ...nothing.rows, wang: 0 });
  await setBalances(survivor, { wang: 100 });
  await register(survivor, [countRuns]);
  const owner = await stage.actor({ tuning: { headWrites: 2 } });
  const death = owner.die(moment, nth(call, changingData));
  let isAcknowledged = false;
  void owner.db.transaction(body, options).then(() => {
    isAcknowledged = true;
  });
  const hasSurvived = await Promise.race([death, stage.sleep(100).then(() => true)]);

  const read = async () => ({
    rows: await balances(survivor),
    receipt: await survivor.transaction((tx) => tx.get(things, "receipt", "text")),
  });
  const where = `${moment} write ${call}`;
  if (hasSurvived) {
    owner.wire.disarm();
    expect(owner.wire.batches.flat().filter(changingData), where).toHaveLength(call - 1);
    expect([isAcknowledged, await stage.lockedRows(), await read()], where).toEqual([true, [], all]);
    return undefined;
  }

  const first = read();
  expect(await stage.msTaken(() => first), where).toBeLessThan(lockTtlMs / 10);
  expect(isAcknowledged ? [all] : [all, nothing], where).toContainEqual(await first);

  await stage.sleep(lockTtlMs);
  await survivor.transaction((tx) => Promise.all(["wang", "li", "gone", "unchanged"].map((r) => lockBalance(tx, r))));
  expect(await read(), where).toEqual(await first);
  const tookEffect = (await first).receipt !== undefined;
  await register(survivor, [countRuns]);
  const runs = tookEffect ? 2 : 1;
  expect(await column(survivor, "runs"), where).toEqual({ wang: runs, li: runs, gone: runs });
  return tookEffect;
}

for (const mode of Object.keys(modes)) {
  scene(`a crash at each write leaves all or nothing, and holds up no reader (${mode})`, async (stage) => {
    const effects: (boolean | undefined)[] = [];
    for (let call = 1; !effects.includes(undefined); call++) {
      for (const moment of ["before", "after"] as const)
        effects.push(await crashAt(stage.another(), mode, call, moment));
    }
    expect(new Set(effects)).toEqual(new Set([false, true, undefined]));
  });
}
