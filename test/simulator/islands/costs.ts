import assert from "node:assert/strict";
import type { Table, Transaction } from "../../../src/index.js";
import { add, type Island, rowNames } from "./island.js";

/** Each mode commits as docs/api.md says it does, in the round trips that it gives. */
export async function countRoundTrips(island: Island): Promise<void> {
  const { library, time, settings } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { asyncCells: 3 } });
  const isOrdered = settings.declaredOrdered;
  const isAtomic = Boolean(settings.optional?.includes("atomic"));
  const transfer = async (tx: Transaction, rows = rowNames(2)) => {
    await Promise.all(rows.map((row) => tx.get(table, row, "")));
    for (const row of rows) tx.set(table, row, "", 0);
  };
  await db.transaction(transfer);
  const most = { "two-phase": isOrdered ? 3 : 5, async: isOrdered ? 2 : 4, auto: isAtomic ? 2 : isOrdered ? 3 : 5 };
  for (const commit of ["auto", "two-phase", "async"] as const) {
    await time.sleep(20);
    const before = db.stats();
    const trips = (await island.took(() => db.transaction(transfer, { commit }))) / 2;
    const { onePhaseCommits, asyncCommits } = db.stats();
    assert(trips <= most[commit] + 0.01, `${commit} took ${trips} round trips`);
    assert.deepEqual(
      [onePhaseCommits - before.onePhaseCommits, asyncCommits - before.asyncCommits],
      [Number(commit === "auto" && isAtomic), Number(commit === "async")],
    );
  }
  await time.sleep(20);
  assert((await island.took(() => db.get(table, "r0", ""))) < 2.01, "db.get took several round trips");
  for (const cells of [3, 4]) {
    const tx = await db.begin({ commit: "async" });
    await transfer(tx, rowNames(cells));
    assert.equal("commitTs" in (await tx.commit()), cells > 3);
  }
}

/** A pause that a handler asks for holds for all its cells, and one run serves a whole backlog of weak notifications. */
export async function spareService(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { pageRecords: 2 } });
  const calledMs: number[] = [];
  let pauses = 0;
  const calling = library.observer("o", table, "", async () => {
    calledMs.push(time.nowMs);
    if (pauses-- > 0) throw new library.RetryLater(1000);
    await time.sleep(20);
  });
  const idle = await db.startWorker([calling]);
  await db.settled();
  await idle.close();
  for (const row of rowNames(7)) {
    await db.transaction((tx) => {
      tx.set(library.table("u"), row, "", 0);
      tx.notify(table, "a", "");
    });
  }
  await db.startWorker([calling]);
  await db.settled();
  assert.equal(calledMs.splice(0).length, 1);

  pauses = 1;
  await db.transaction((tx) => tx.set(table, "a", "", 0));
  await time.sleep(100);
  await db.transaction((tx) => rowNames(6).map((row) => tx.set(table, row, "", 0)));
  await db.settled({ timeoutMs: 1500 });
  const [first, second, third] = calledMs;
  assert(second - first >= 1000 && third - second >= 20, `the service was called at ${calledMs}`);
}

/** A crowd on one cell is held up, and then gone. One who goes on alone does not keep waiting for it. */
export async function outliveCrowd(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  wire.delayMs = 0.1;
  const db = await island.openPlainly({}, wire);
  const bystander = await db.begin();
  const crowd = random.integer(4, 16);
  let runs = 0;
  const count = () =>
    db.transaction((tx) => {
      if (++runs === crowd + 1) wire.holdOnce(({ kind }) => kind === "swap" || kind === "atomic", 500);
      return add(tx, table, "a");
    });
  await Promise.all(rowNames(crowd).map(count));
  const tookMs = await island.took(async () => {
    for (let left = 10; left > 0; left--) await count();
  });
  assert(tookMs < 100, `ten commits in a row took ${tookMs} ms`);
  assert.equal(await db.get(table, "a", ""), crowd + 10);
  await bystander.rollback();
}
