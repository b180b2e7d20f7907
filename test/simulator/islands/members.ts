// A member of a group ends as it would have alone, also when it fails.
import assert from "node:assert/strict";
import { AsyncResource } from "node:async_hooks";
import type { Table, Transaction } from "../../../src/index.js";
import { withOnePhase } from "../scenario.js";
import { add, codeOf, type Island, rowNames } from "./island.js";

const refusal = Object.assign(new Error("planned"), { code: "planned" });

/** Of a burst on one cell, the later ones fail amid savepoints, are slow, or each fill most of a buffer. The cell counts those that succeeded. */
export async function failInBurst(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { bufferBytes: 8000 } });
  const refuse = (tx: Transaction) => tx.savepoint(() => tx.get(table, "none", "").then(() => Promise.reject(refusal)));
  const failAmidSiblings = async (tx: Transaction) => {
    for (const sibling of [refuse(tx), refuse(tx)]) await sibling;
  };
  const beginLate = (tx: Transaction) => {
    const late = () => void tx.savepoint(() => time.sleep(1).then(() => tx.set(table, "late", "", 0)));
    void tx.get(table, "none", "").then(late, () => {});
  };
  const writeSlowly = async (tx: Transaction, at: number) => {
    for (const writing of [10, 20].map((ms) => time.sleep(ms).then(() => tx.set(table, `${ms}`, `${at}`, 0))))
      await writing;
  };
  const sequels: [wanted: string, sequel: (tx: Transaction, at: number) => unknown][] = [
    ["planned", failAmidSiblings],
    ["INVALID_ARGUMENT", beginLate],
    ["ok", (tx, at) => rowNames(random.integer(3, 6)).map((row) => tx.notify(table, row, `${at}`))],
    ["ok", writeSlowly],
  ];
  for (const [round, [wanted, sequel]] of sequels.entries()) {
    const row = `hot ${round}`;
    const [size, plain] = [random.integer(4, 7), random.integer(1, 2)];
    const run = async (tx: Transaction, at: number) => {
      const before = Number((await tx.get(table, row, "")) ?? 0);
      await add(tx, table, row);
      if (before >= plain) await sequel(tx, at);
    };
    const codes = await Promise.all(rowNames(size).map((_, at) => codeOf(() => db.transaction((tx) => run(tx, at)))));
    const succeeded = wanted === "ok" ? size : plain;
    assert.equal(await db.get(table, row, ""), succeeded);
    assert.deepEqual(
      codes.filter((code) => code !== "ok"),
      Array(size - succeeded).fill(wanted),
    );
  }
}

/** A member has read an index, which is dropped and built again at one of the group's calls. What it gives or throws fits a serial order. */
export async function dropUnderGroup(island: Island): Promise<void> {
  const { library, random } = island.world;
  const sums: Table = library.table("sums");
  const wire = island.wire();
  const [db, other] = [await island.openPlainly({}, wire), await island.openPlainly()];
  for (const name of ["returns", "throws"]) {
    const table: Table = library.table(name, { indexes: { by: ["n"] } });
    await db.ensureIndexes(table);
    await db.transaction((tx) => tx.set(sums, name, "", 0));
    let [skip, sumAtInsert] = [random.pick([0, 0, 0, 1]), Infinity];
    let interlude: Promise<unknown> | undefined;
    const insertUnindexed = async () => {
      await other.dropIndex(table, "by");
      sumAtInsert = await other.transaction(async (tx) => {
        tx.set(table, "a", "n", 1);
        return Number(await tx.get(sums, name, ""));
      });
      await other.ensureIndexes(table);
    };
    const look = async (tx: Transaction) => {
      const sum = Number(await tx.get(sums, name, ""));
      if (sum < 2) return add(tx, sums, name);
      const seen = { sum, hit: await tx.find(table, "by", [1]) };
      wire.intercept = (batch) => {
        if (interlude || skip-- > 0) return undefined;
        interlude = insertUnindexed().catch(island.fail);
        return interlude.then(() => wire.apply(batch));
      };
      if (name === "throws") throw Object.assign(new Error("planned"), { seen });
      return seen;
    };
    const failed = (error) => error.seen ?? assert.equal(error.code, "INVALID_ARGUMENT");
    const seen = (await Promise.all([1, 2, 3].map(() => db.transaction(look).catch(failed)))).find(Boolean);
    wire.mend();
    await interlude;
    assert(!seen || seen.hit || seen.sum <= sumAtInsert, "it saw a sum from after the row came, but not the row");
  }
}

/** Of several who lose a cell together, one has also read a cell that is now overdue and locked. Only that one waits. */
export async function shareWithOverdue(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly();
  await db.transaction((tx) => [tx.set(table, "brief", "", 0, { ttlMs: 200 }), tx.set(table, "hot", "", 0)]);
  const [holder, woken] = [await db.begin(), time.sleep(400)];
  const [waiting, ...others] = rowNames(random.integer(2, 4)).map((_, at) =>
    db.transaction(
      async (tx) => {
        if (at === 0) await tx.get(table, "brief", "");
        await Promise.all([add(tx, table, "hot"), woken]);
      },
      at === 0 && random.chance(0.5) ? { maxAttempts: 100 } : {},
    ),
  );
  await time.sleep(20);
  await holder.getForUpdate(table, "brief", "");
  await db.transaction((tx) => add(tx, table, "hot"));
  const addLater = () => time.sleep(100).then(() => db.transaction((tx) => add(tx, table, "hot")));
  assert(
    (await island.took(() => Promise.all(others).then(addLater))) < 2000,
    "they waited for a cell that they do not use",
  );
  await Promise.all([holder.rollback(), waiting]);
}

/** Alone, a write conflict covers a function that reads its cell through `db`. A group must not take that away. */
export async function readAroundGroup(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const wire = island.wire();
  wire.delayMs = 0.1;
  const db = await island.openPlainly({}, wire);
  await db.ensureIndexes(table);
  const size = random.integer(5, 12);
  const row = random.pick(["other", "hot"]);
  const queue = new AsyncResource("queue");
  const readAndThrow = async (tx: Transaction) => Promise.reject({ value: await tx.get(table, "hot", "n") });
  const inQueue = () => queue.runInAsyncScope(() => db.get(table, "hot", "n"));
  const read = random.pick<() => Promise<unknown>>([
    () => db.get(table, "hot", "n"),
    inQueue,
    async () => (await db.getRow(table, "hot"))?.n,
    async () => (await db.list(table, { index: "by" })).rows[0]?.value.n,
    () => db.transaction(readAndThrow).catch(({ value }) => value),
  ]);
  const waits = read !== inQueue && random.chance(0.5);
  const deposit = async (tx: Transaction, at: number) => {
    await add(tx, table, "tries");
    // The first to commit leaves the row absent, so that the group's snapshot lacks it.
    if (at === 0) return;
    await tx.get(table, row, "n");
    const [was] = await Promise.all([read(), waits && tx.get(table, `${random.next()}`, "")]);
    tx.set(table, "hot", "n", Number(was ?? 0) + 1);
  };
  await Promise.all(rowNames(size).map((_, at) => db.transaction((tx) => deposit(tx, at))));
  assert.equal(await db.get(table, "hot", "n"), size - 1);
}

/** Members that each wait for the store fill a group's time. Those left over go first in the next, and a bystander sends few away. */
export async function shareWithReaders(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ timeoutMs: 1000 });
  const untilMs = time.nowMs + 1300;
  const columns = random.pick([["a"], ["a", "b"]]);
  const number = async (tx: Transaction) => {
    await add(tx, table, "next");
    for (const column of columns) await tx.get(table, `row ${await tx.get(table, "next", "")}`, column);
  };
  const loop = async () => {
    while (time.nowMs < untilMs) await db.transaction(number);
  };
  const standBy = async () => {
    while (time.nowMs < untilMs) await db.get(table, "next", "");
  };
  await Promise.all([...rowNames(random.integer(30, 40)).map(loop), standBy()]);
  const { commits, retries } = db.stats();
  assert(retries < 1.3 * commits, `the groups fell apart: ${retries} reruns for ${commits} commits`);
}

/** A burst misses in one phase: at a cell that is new, or at a range that another has added to. That costs each a few calls. */
export async function missInBurst(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = { ordered: true, optional: withOnePhase };
  const [db, other] = [
    await island.openPlainly({}, island.wire(traits)),
    await island.openPlainly({}, island.wire(traits)),
  ];
  const [size, readsRange] = [random.integer(40, 60), random.chance(0.5)];
  const inserted = time.sleep(20).then(() => readsRange && other.transaction((tx) => add(tx, table, "range")));
  const count = async (tx: Transaction) => {
    await Promise.all([add(tx, table, "new"), readsRange && tx.getRow(table, "range")]);
    await inserted;
  };
  await Promise.all(rowNames(size).map(() => db.transaction(count)));
  assert.equal(await db.get(table, "new", ""), size);
  assert(db.stats().storeOperations < 20 * size, `${size} transactions took ${db.stats().storeOperations} calls`);
}

/** A burst on a hot cell forms groups, also if what most of it has read is stale, or the cell has fallen due. */
export async function crowdAtCell(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({}, island.wire({ ordered: random.chance(0.5), optional: ["count", "time"] }));
  const [size, isDue] = [random.integer(40, 60), random.chance(0.5)];
  await db.transaction((tx) => tx.set(table, "hot", "", 0, isDue ? { ttlMs: 50 } : {}));
  await time.sleep(60);
  const count = (tx: Transaction, at: number) =>
    Promise.all([add(tx, table, at === 0 && !isDue ? "config" : "hot"), tx.get(table, "config", "")]);
  const tookMs = await island.took(() =>
    Promise.all(rowNames(size).map((_, at) => db.transaction((tx) => count(tx, at)))),
  );
  assert.equal(await db.get(table, "hot", ""), isDue ? size : size - 1);
  assert(tookMs < 4 * size, `${size} transactions took ${tookMs} ms`);
}

/** So does one whose members each write or read many cells of their own, have waited out a pause of the store or a lock, or meet deadlines. */
export async function crowdWithBaggage(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire({ ordered: random.chance(0.5), optional: ["count", "time"] });
  const db = await island.openPlainly({}, wire);
  await db.transaction((tx) => tx.set(table, "hot", "", 0));
  const [size, baggage] = [random.integer(24, 32), random.pick(["writes", "reads", "pause", "lock", "deadline"])];
  const count = async (tx: Transaction, row: string) => {
    if (baggage === "reads") await Promise.all(rowNames(34).map((each) => tx.get(table, each, "")));
    await add(tx, table, "hot");
    if (baggage === "deadline" && row === "r5") await tx.get(table, "brief", "");
    if (baggage === "writes") for (const column of rowNames(17)) tx.set(table, row, column, 0);
  };
  let held: Promise<void> | undefined;
  if (baggage === "lock") {
    const holder = await (await island.openPlainly()).begin();
    const locking = time.sleep(random.integer(0, 12)).then(() => holder.getForUpdate(table, "hot", ""));
    held = locking.then(() => time.sleep(random.pick([300, 2500]))).then(() => holder.rollback());
  }
  const ttlMs = random.integer(5, 25);
  if (baggage === "deadline") await db.transaction((tx) => tx.set(table, "brief", "", 0, { ttlMs }));
  if (baggage === "pause") {
    const paused = time.sleep(4000);
    wire.intercept = (batch) => paused.then(() => wire.apply(batch));
  }
  await Promise.all([held, ...rowNames(size).map((row) => db.transaction((tx) => count(tx, row)))]);
  assert.equal(await db.get(table, "hot", ""), size);
  const { groupedTransactions } = db.stats();
  assert(groupedTransactions > size / 2, `with ${baggage}, ${groupedTransactions} of ${size} committed in groups`);
}
