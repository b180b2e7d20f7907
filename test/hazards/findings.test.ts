// Each scene states a promise, and fails for as long as the finding that it is named after stands.
import { observer, type Transaction } from "percolator-kv";
import { expect } from "vitest";
import { catalogueRow } from "../../src/encoding/keys.js";
import { balances, codeOf, setBalances, things } from "../suite/site.js";
import { balance, balanceNow, bank, lockBalance, write } from "./bank.js";
import { committing, doing, type Match, nth } from "./calls.js";
import { column, countRuns, register } from "./counting.js";
import { atomicScene, deadAfterMs, everyScene, type Stage, scene } from "./stage.js";

async function add(tx: Transaction, row: string, amount: number) {
  write(tx, { [row]: ((await balance(tx, row)) ?? 0) + amount });
}

/** An async transfer that another client has committed, and whose heartbeat has since found its lock gone. */
async function recoveredTransfer(stage: Stage) {
  const db = await bank(stage);
  await register(db, [countRuns]);
  const owner = await stage.actor();
  const notice = owner.wire.intercept(doing("put", "notifications"));
  const transfer = async (tx: Transaction) => void (await Promise.all([add(tx, "wang", -30), add(tx, "li", 30)]));
  const code = codeOf(owner.db.transaction(transfer, { commit: "async" }));
  await notice.arrived;
  await stage.sleep(1);
  await balances(db);
  await stage.sleep(1500);
  expect(await balances(db)).toEqual({ wang: 70, li: 80 });
  return { db, owner, notice, code };
}

scene("1a: a commit whose outcome is unknown is not run again", async (stage) => {
  const { db, owner, notice, code } = await recoveredTransfer(stage);
  owner.process.freeze();
  await setBalances(db, { wang: 0 });
  await stage.sleep(deadAfterMs);
  await db.gc({ keepMs: 0 });
  owner.process.thaw();
  await notice.release();
  expect([await code, await balanceNow(db, "li")]).toEqual([expect.stringMatching(/ok|COMMIT_UNKNOWN/), 80]);
});

scene("1b: a commit whose outcome is unknown is not reported as failed", async (stage) => {
  const { owner, notice, code } = await recoveredTransfer(stage);
  owner.wire.connected = false;
  await notice.fail();
  expect(await code).toMatch(/ok|COMMIT_UNKNOWN/);
});

atomicScene("2: a member that is cancelled as it hands over its writes does not report a commit", async (stage) => {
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
      await add(tx, "hot", 1);
      if (++runs === 2) void abortSoon();
    };
    const codes = await Promise.all([
      ...[1, 2, 3].map(() => codeOf(db.transaction((tx) => add(tx, "hot", 1)))),
      codeOf(db.transaction(cancelled, { signal: controller.signal })),
    ]);
    if (codes.filter((code) => code === "ok").length !== (await balanceNow(db, "hot"))) lost.push(depth);
  }
  expect(lost).toEqual([]);
});

const readingCatalogue: Match = (operation) => operation.kind === "get" && operation.row === catalogueRow;
const bystander = (name: string) => observer(name, things, name, () => {});

atomicScene("3: a worker that starts while the catalogue changes twice still works", async (stage) => {
  const db = await bank(stage);
  const { db: host, wire } = await stage.actor();
  const loads = [wire.intercept(readingCatalogue), wire.intercept(readingCatalogue)];
  const starting = host.startWorker([countRuns]);
  for (const [at, load] of loads.entries()) {
    await load.land();
    await db.startWorker([bystander(`other ${at}`)]);
    await load.release();
  }
  await starting;
  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

for (const waiter of ["waits", "has left"]) {
  everyScene(`4: a free cell can be written, though one who wanted a locked cell too ${waiter}`, async (stage) => {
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

type Options = Parameters<Stage["client"]>[0];

/** What one insert hears, for each moment at which it may begin during a collection. No call fails or is late. */
async function codesDuringCollection(stage: Stage, collector: Options, writer: Options, fromMs: number) {
  const codes = new Set<string>();
  for (let delayMs = fromMs; delayMs < fromMs + 80; delayMs += 4) {
    const site = stage.another();
    const [admin, db] = [await site.client(collector), await site.client({ roundTripMs: 20, ...writer })];
    const [code] = await Promise.all([
      site.sleep(delayMs).then(() => codeOf(db.transaction((tx) => add(tx, "new", 1)))),
      site.sleep(60).then(() => admin.gc({ keepMs: 0 })),
    ]);
    codes.add(code);
  }
  return [...codes];
}

atomicScene("5: with no fault, a two-phase commit under an old name knows its outcome", async (stage) => {
  expect(await codesDuringCollection(stage, {}, { commit: "two-phase" }, 240)).toEqual(["ok"]);
});

atomicScene("6: with no fault, a collector without optional operations leaves no commit in doubt", async (stage) => {
  expect(await codesDuringCollection(stage, { optional: [] }, {}, 0)).toEqual(["ok"]);
});

atomicScene("7: db.outcome answers for the whole retention", async (stage) => {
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

atomicScene("8: a member is not left in doubt by the short timeout of another", async (stage) => {
  const { db, wire } = await stage.actor();
  await setBalances(db, { hot: 0 });
  // Five first runs race, and the four that lose form a group.
  const groupStep = wire.intercept(nth(6, committing("hot")));
  const increment = (timeoutMs: number) => codeOf(db.transaction((tx) => add(tx, "hot", 1), { timeoutMs }));
  const codes = Promise.all([30_000, 30_000, 30_000, 1100, 1100].map(increment));
  await groupStep.arrived;
  wire.connected = false;
  await groupStep.fail();
  await stage.sleep(2000);
  wire.connected = true;
  expect((await codes).slice(0, 3)).toEqual(["ok", "ok", "ok"]);
});

atomicScene("9: a transaction is not refused by its own fence", async (stage) => {
  const rival = await bank(stage);
  const tx = await (await stage.client()).begin();
  await add(tx, "new", (await balance(tx, "wang")) ?? 0);
  await lockBalance(await rival.begin(), "wang");
  await tx.commit();
});
