import type { Transaction } from "percolator-kv";
import { expect } from "vitest";
import { balances, codeOf, setBalances } from "../suite/site.js";
import { addTo, balance, balanceNow, bank, lockBalance, write } from "./bank.js";
import { committing, doing, unlocking } from "./calls.js";
import { countRuns, register } from "./counting.js";
import { atomicScene, deadAfterMs, type Stage, scene } from "./stage.js";

/** An async transfer that another client has committed, and whose heartbeat has since found its lock gone. */
async function recoveredTransfer(stage: Stage) {
  const db = await bank(stage);
  await register(db, [countRuns]);
  const owner = await stage.actor();
  const notice = owner.wire.intercept(doing("put", "notifications"));
  const transfer = async (tx: Transaction) => void (await Promise.all([addTo(tx, "wang", -30), addTo(tx, "li", 30)]));
  const code = codeOf(owner.db.transaction(transfer, { commit: "async" }));
  await notice.arrived;
  await stage.sleep(1);
  await balances(db);
  await stage.sleep(1500);
  expect(await balances(db)).toEqual({ wang: 70, li: 80 });
  return { db, owner, notice, code };
}

scene("a commit whose outcome is unknown is not run again", async (stage) => {
  const { db, owner, notice, code } = await recoveredTransfer(stage);
  owner.process.freeze();
  await setBalances(db, { wang: 0 });
  await stage.sleep(deadAfterMs);
  await db.gc({ keepMs: 0 });
  owner.process.thaw();
  await notice.release();
  expect([await code, await balanceNow(db, "li")]).toEqual([expect.stringMatching(/ok|COMMIT_UNKNOWN/), 80]);
});

scene("a commit whose outcome is unknown is not reported as failed", async (stage) => {
  const { owner, notice, code } = await recoveredTransfer(stage);
  owner.wire.connected = false;
  await notice.fail();
  expect(await code).toMatch(/ok|COMMIT_UNKNOWN/);
});

type Options = Parameters<Stage["client"]>[0];

/** What one insert hears, for each moment at which it may begin during a collection. No call fails or is late. */
async function codesDuringCollection(stage: Stage, collector: Options, writer: Options, fromMs: number) {
  const codes = new Set<string>();
  for (let delayMs = fromMs; delayMs < fromMs + 80; delayMs += 4) {
    const site = stage.another();
    const [admin, db] = [await site.client(collector), await site.client({ roundTripMs: 20, ...writer })];
    const [code] = await Promise.all([
      site.sleep(delayMs).then(() => codeOf(db.transaction((tx) => addTo(tx, "new", 1)))),
      site.sleep(60).then(() => admin.gc({ keepMs: 0 })),
    ]);
    codes.add(code);
  }
  return [...codes];
}

atomicScene("with no fault, a two-phase commit under an old name knows its outcome", async (stage) => {
  expect(await codesDuringCollection(stage, {}, { commit: "two-phase" }, 240)).toEqual(["ok"]);
});

atomicScene("with no fault, a collector without optional operations leaves no commit in doubt", async (stage) => {
  expect(await codesDuringCollection(stage, { optional: [] }, {}, 0)).toEqual(["ok"]);
});

atomicScene("db.outcome answers for the whole retention", async (stage) => {
  const [db, owner] = [await stage.client(), await stage.actor()];
  await stage.sleep(1000);
  await db.gc({ keepMs: 20_000 });
  await stage.sleep(25_000);
  const step = owner.wire.intercept(committing("wang"));
  const failure = owner.db.transaction((tx) => write(tx, { wang: 1 }), { timeoutMs: 50 }).catch((error) => error);
  await step.arrived;
  owner.wire.connected = false;
  await step.fail();
  const { code, transaction } = await failure;
  expect(code).toBe("COMMIT_UNKNOWN");
  await db.gc({ keepMs: 20_000 });
  expect(await db.outcome(transaction)).toBe("aborted");
});

atomicScene("a transaction is not refused by its own fence", async (stage) => {
  const rival = await bank(stage);
  const tx = await (await stage.client()).begin();
  await addTo(tx, "new", (await balance(tx, "wang")) ?? 0);
  await lockBalance(await rival.begin(), "wang");
  await tx.commit();
});

scene("an outage at the commit point is reported as the cause, after one timeout", async (stage) => {
  const { db, wire } = await stage.actor();
  const commitPoint = wire.intercept(unlocking("wang"));
  const failure = db.transaction((tx) => write(tx, { wang: 1 }), { timeoutMs: 5000 }).catch((error) => error);
  await commitPoint.arrived;
  wire.connected = false;
  await commitPoint.fail();
  expect(await stage.msTaken(() => failure)).toBeLessThan(6000);
  expect(await failure).toMatchObject({ code: "COMMIT_UNKNOWN", cause: { code: "STORE_UNAVAILABLE" } });
});

scene("another database does not answer for a commit in doubt", async (stage) => {
  await bank(stage);
  const owner = await stage.actor();
  const point = owner.wire.intercept(unlocking("wang"));
  const failure = owner.db.transaction((tx) => write(tx, { wang: 1 })).catch((error) => error);
  await point.land();
  owner.wire.connected = false;
  await point.fail();
  const { transaction } = await failure;
  const stranger = await stage.another(10).client();
  for (let count = 0; count < 100; count++) await setBalances(stranger, { li: count });

  await expect(stranger.outcome(transaction)).rejects.toThrow("another database");
  expect(await (await stage.client()).outcome(transaction)).toBe("committed");
});
