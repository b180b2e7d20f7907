import assert from "node:assert/strict";
import type { Reads, Table, Transaction } from "../../../src/index.js";
import { withOnePhase } from "../scenario.js";
import { collect } from "../tables.js";
import { codeOf, type Island, rowNames } from "./island.js";

/** Work of each kind outlasts its timeout and its lock TTL while a rival writes and collects, and still ends well. */
export async function outlastCollection(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 600, timeoutMs: 400 + 40 * settings.latencyMs };
  const [db, rival] = [await island.open(options), await island.open()];
  const write = (value: number) => rival.transaction((tx) => [..."ab"].map((row) => tx.set(table, row, "", value)));
  const churn = async () => {
    await write(2);
    await time.sleep(random.pick([300, 2000]));
    await rival.gc({ keepMs: 0 });
  };
  let runs = 0;
  const read = async (reads: Reads) => {
    assert.equal(++runs, 1, "a reader with a lease had to start again");
    assert.equal(await reads.get(table, "a", ""), 1);
    await churn();
    assert.equal(await reads.get(table, "b", ""), 1);
  };
  await write(1);
  await time.sleep(20 * settings.latencyMs);
  await random.pick<() => Promise<unknown>>([
    () => db.transaction(read),
    () => db.begin().then((tx) => read(tx).then(() => tx.commit())),
    () => db.snapshot().then((snapshot) => read(snapshot).then(() => snapshot.close())),
    async () => {
      const backup = library.exportBackup(db);
      for (let lines = 0; lines < 2; lines++) await backup.next();
      await churn();
      assert.match((await collect(backup))[0], /"row":"b".*"value":1/);
    },
    () =>
      db.transaction((tx) => {
        const step = (at: number) => time.sleep(options.timeoutMs / 3).then(() => tx.set(table, `${at}`, "", at));
        return Promise.all([0, 1, 2, 3, 4, 5].map((at) => tx.savepoint(() => step(at))));
      }),
  ])();
}

/** Reads that start at any moment of a locking read, which moves the snapshot, all see one state. */
export async function readBesideLock(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  const [db, rival] = [await island.open(), await island.open()];
  for (let value = 0; value < 4; value++) {
    const tx = await db.begin({ isolation: random.pick(["snapshot", "serializable"]) });
    await tx.get(table, "other", "");
    await rival.transaction((other) => [..."ab"].map((row) => other.set(table, row, "", value)));
    await time.sleep(20 * settings.latencyMs);
    const read = random.pick([
      () => tx.get(table, "b", ""),
      async () => (await tx.getRow(table, "b"))?.[""],
      async () => (await collect(tx.scan(table, { start: "b" })))[0]?.value,
    ]);
    const both = [tx.getForUpdate(table, "a", ""), time.sleep(random.next() * 10 * settings.latencyMs).then(read)];
    assert.match(
      await codeOf(async () => assert.deepEqual(await Promise.all(both), [value, value])),
      /^(ok|CONFLICT)$/,
    );
    await Promise.allSettled(both);
    await tx.rollback();
  }
}

/** A slow transaction that scans commits in the end, however often a rival inserts. */
export async function outlastInserts(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 600, tuning: {} };
  const rival = await island.open(options);
  const db = await island.open(options);
  const [everyMs, runMs] = [random.pick([150, 400, 700]), random.pick([700, 1300])];
  let [runs, isDone] = [0, false];
  const inserting = (async () => {
    for (let at = 0; !isDone; await time.sleep(everyMs))
      await rival.transaction((tx) => tx.set(table, `${at++}`, "", 0));
  })();
  const audit = async (tx: Transaction) => {
    assert(++runs <= 20, "a slow transaction starves");
    await collect(tx.scan(table));
    await time.sleep(runMs);
    tx.set(table, "sum", "", 0);
  };
  await db.transaction(audit).finally(() => {
    isDone = true;
  });
  await inserting;
}

/** A slow transaction loses some runs, while its own client has a quick one at the same cell. Neither stands idle. */
export async function shareWithSlow(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  const db = await island.open({ tuning: {} });
  const [flushes, startedMs] = [random.chance(0.7), time.nowMs];
  const add = async (tx: Transaction) => tx.set(table, "a", "", Number((await tx.get(table, "a", "")) ?? 0) + 1);
  let runs = 0;
  const work = [
    db.transaction(async (tx) => {
      runs++;
      await tx.get(table, "a", "");
      tx.set(table, "b", "", 0);
      if (flushes) await tx.flush();
      await time.sleep(1000);
      await add(tx);
    }),
  ];
  for (let count = 0; count < 3; count++) {
    await time.sleep(random.pick([300, 700, 1000]));
    const client = random.chance(0.3) ? db : await island.open({ tuning: {} });
    work.push(client.transaction((tx) => tx.set(table, "a", "", 0)));
    if (random.chance(0.5)) work.push(db.transaction(add));
  }
  await Promise.all(work);
  const idleMs = time.nowMs - startedMs - Math.max(3, runs) * 1000;
  assert(idleMs < 1500 + 300 * settings.latencyMs, `nothing happened for ${idleMs} ms`);
}

/** A large transaction needs many cells, one by one, and a rival changes another of them during each run. It takes few runs. */
export async function outlastSpread(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [db, rival] = [await island.openPlainly(), await island.openPlainly()];
  const [rows, writesAll] = [rowNames(40), random.chance(0.3)];
  const rivals: Promise<unknown>[] = [];
  await db.transaction(async (tx) => {
    assert(rivals.length < 5, "a large transaction starves");
    await Promise.all(rows.map((row) => tx.get(table, row, "")));
    const row = rows[rivals.length];
    rivals.push(rival.transaction((other) => other.set(table, row, "", "rival")));
    await time.sleep(50);
    for (const written of writesAll ? rows : ["sum"]) tx.set(table, written, "", 0);
  });
  await Promise.all(rivals);
}

/** A distant client's calls keep coming for a cell that a near one keeps changing. The first does not wait for the last. */
export async function streamFromAfar(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = { ordered: true, optional: random.pick([withOnePhase, withOnePhase, withOnePhase, []]) };
  const wire = island.wire(traits);
  const far = await island.openPlainly({ timeoutMs: 8000 }, wire);
  const near = await island.openPlainly({}, island.wire(traits));
  wire.delayMs = 50;
  const add = async (tx: Transaction) => tx.set(table, "a", "", Number((await tx.get(table, "a", "")) ?? 0) + 1);
  let isDone = false;
  const work = [far.transaction(add).finally(() => (isDone = true))];
  const repeat = async (everyMs: number, step: () => unknown) => {
    for (await time.sleep(20); !isDone; await time.sleep(everyMs)) await step();
  };
  await Promise.all([
    work[0],
    repeat(60, () => near.transaction(add)),
    repeat(200, () => work.push(far.transaction(add))),
  ]).finally(() => Promise.allSettled(work));
  await Promise.all(work);
}
