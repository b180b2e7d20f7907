import { setTimeout as sleep } from "node:timers/promises";
import type { Database } from "percolator-kv";
import { counted } from "../terminal.js";
import type { Bank } from "./bank.js";
import { lockTtlMs, type Stage } from "./stage.js";
import type { StartTeller } from "./tellers.js";

const accountCount = 100;
const openingBalance = 1000;
const total = accountCount * openingBalance;
const tellersAtOnce = 3;
/** On a slow machine or store, no new round begins after this long. */
const budgetMs = 20_000;

interface Tally {
  readonly acknowledged: Set<string>;
  snapshots: number;
  wrongSnapshots: number;
  rolledForward: number;
  rolledBack: number;
}

export async function crashes(stage: Stage, startTeller: StartTeller, rounds = 3): Promise<void> {
  const { db } = stage;
  const owners = Array.from({ length: accountCount }, (_, at) => `account-${at}`);
  const bank: Bank = { accounts: stage.table("accounts"), ledger: stage.table("ledger"), owners };
  await db.transaction((tx) => {
    for (const owner of owners) tx.set(bank.accounts, owner, "balance", openingBalance);
  });
  const tally: Tally = { acknowledged: new Set(), snapshots: 0, wrongSnapshots: 0, rolledForward: 0, rolledBack: 0 };
  console.log(`   ${tellersAtOnce} at a time make random transfers among ${accountCount} accounts.`);
  for (let round = 1, endMs = Date.now() + budgetMs; round <= rounds && Date.now() < endMs; round++) {
    await killTellers(db, bank, startTeller, tally);
    await clearLocks(db, bank, tally);
    console.log(`   ... ${round * tellersAtOnce} killed, ${counted(tally.acknowledged.size, "transfer")} acknowledged`);
  }

  const { ids, isBalanced } = await replayLedger(db, bank);
  const { acknowledged, snapshots, wrongSnapshots, rolledForward, rolledBack } = tally;
  const found = [...acknowledged].filter((id) => ids.has(id)).length;
  console.log(`   Abandoned locks: ${rolledForward} rolled forward, ${rolledBack} rolled back.`);
  stage.check(
    wrongSnapshots === 0,
    `${snapshots - wrongSnapshots} of ${snapshots} snapshots taken meanwhile add up to ${total.toLocaleString("en")}`,
  );
  stage.check(found === acknowledged.size, `${found} of ${acknowledged.size} acknowledged transfers are in the ledger`);
  stage.check(isBalanced, `every balance follows from the ledger's ${counted(ids.size, "transfer")}`);
}

/** Once all are at work, one dies and the others go on among its locks. Then they die too. */
async function killTellers(db: Database, bank: Bank, startTeller: StartTeller, tally: Tally): Promise<void> {
  const working = new Set<number>();
  const tellers = Array.from({ length: tellersAtOnce }, (_, at) =>
    startTeller(bank, (id) => {
      working.add(at);
      tally.acknowledged.add(id);
    }),
  );
  const ended = Promise.all(tellers.map((teller) => teller.ended));
  const auditUntil = async (isDone: () => boolean): Promise<void> => {
    do await Promise.race([ended, audit(db, bank, tally).then(() => sleep(10))]);
    while (!isDone());
  };
  const after =
    (delayMs: number, endMs = Date.now() + delayMs * (1 + Math.random() / 2)) =>
    () =>
      Date.now() > endMs;
  try {
    await auditUntil(() => working.size === tellersAtOnce);
    await auditUntil(after(300));
    tellers[0]?.kill();
    await auditUntil(after(lockTtlMs * 1.2));
  } finally {
    for (const teller of tellers) teller.kill();
  }
  await ended;
}

async function audit(db: Database, { accounts }: Bank, tally: Tally): Promise<void> {
  await using snapshot = await db.snapshot();
  let sum = 0;
  for await (const { value } of snapshot.scan(accounts)) sum += value;
  tally.snapshots++;
  if (sum !== total) tally.wrongSnapshots++;
}

/** Plain reads finish the expired locks that they meet. With every teller dead, each of those was abandoned. */
async function clearLocks(db: Database, bank: Bank, tally: Tally): Promise<void> {
  const before = db.stats();
  await sleep(lockTtlMs);
  await Promise.all([audit(db, bank, tally), replayLedger(db, bank)]);
  tally.rolledForward += db.stats().rolledForward - before.rolledForward;
  tally.rolledBack += db.stats().rolledBack - before.rolledBack;
}

async function replayLedger(db: Database, bank: Bank): Promise<{ ids: Set<string>; isBalanced: boolean }> {
  await using snapshot = await db.snapshot();
  const ids = new Set<string>();
  const gains = new Map<string, number>();
  for await (const { row, value } of snapshot.scan(bank.ledger)) {
    ids.add(row);
    gains.set(value.from, (gains.get(value.from) ?? 0) - value.amount);
    gains.set(value.to, (gains.get(value.to) ?? 0) + value.amount);
  }
  const balances = await Promise.all(bank.owners.map((owner) => snapshot.get(bank.accounts, owner, "balance")));
  return {
    ids,
    isBalanced: bank.owners.every((owner, at) => balances[at] === openingBalance + (gains.get(owner) ?? 0)),
  };
}
