// A transaction that reads much commits within a few runs, and holds nobody up for long, whatever its rivals do.
import assert from "node:assert/strict";
import type { Database, Table, Transaction } from "../../../src/index.js";
import { withOnePhase } from "../scenario.js";
import { collect } from "../tables.js";
import { add, type Island, rowNames } from "./island.js";

type Work = (tx: Transaction, at: number) => Promise<unknown>;

async function survey(island: Island, db: Database, read: Work, rivals: number, write: Work): Promise<void> {
  const { library, time } = island.world;
  let [isDone, runs] = [false, 0];
  const bustle = async (_: string, at: number) => {
    for (await time.sleep(7 * at); !isDone; await time.sleep(5)) {
      const tookMs = await island.took(() => db.transaction((tx) => write(tx, at)));
      assert(tookMs < 4000, `${write} waited ${tookMs} ms for ${read}`);
    }
  };
  const total = async (tx: Transaction) => {
    assert(++runs <= 6, `${read} starves beside ${write}`);
    await read(tx, runs);
    await time.sleep(40);
    tx.set(library.table("sums"), "", "", runs);
  };
  const totalling = time.sleep(100).then(() => db.transaction(total));
  await Promise.all([totalling.finally(() => (isDone = true)), ...rowNames(rivals).map(bustle)]);
}

async function prepare(island: Island) {
  const { library, random } = island.world;
  const [table, ids]: Table[] = [library.table("t"), library.table("u")];
  const traits = random.chance(0.5) ? { ordered: true, optional: withOnePhase } : {};
  const db = await island.openPlainly({}, island.wire(traits));
  const rows = rowNames(40);
  await db.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
  return { db, table, ids, rows };
}

/** The writers hold locks before they commit: of their flushed writes, or elsewhere. */
export async function surveyAmidLocks(island: Island): Promise<void> {
  const { random, time } = island.world;
  const { db, table, ids, rows } = await prepare(island);
  const write = random.pick<Work>([
    (tx, at) => add(tx, table, rows[at]).then(() => tx.flush().then(() => time.sleep(30))),
    (tx, at) => add(tx, ids, rows[at], "getForUpdate").then(() => add(tx, table, rows[at])),
  ]);
  await survey(island, db, (tx) => collect(tx.scan(table)), 6, write);
}

/** Each run reads a little more than the last, or more tables than a reservation names. */
export async function surveyMore(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const { db, table } = await prepare(island);
  const now = (agoMs = 0) => `s${1e7 + Math.floor(time.nowMs) - agoMs}`;
  const many: Table[] = rowNames(10).map((name) => library.table(name));
  const [read, write] = random.pick<[Work, Work]>([
    [(tx) => collect(tx.scan(table, { end: now() })), async (tx, at) => tx.set(table, now(30), `${at}`, 0)],
    [
      (tx) => Promise.all([table, ...many].map((each) => collect(tx.scan(each)))),
      (tx) => add(tx, random.pick(many), now()),
    ],
  ]);
  await survey(island, db, read, 3, write);
}

/** Its only rivals are the deadlines of the cells that it reads, and it is slower than a sweep. Other tables expire on time. */
export async function surveyAmidDeadlines(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, other]: Table[] = [library.table("t"), library.table("u")];
  const traits = random.chance(0.5) ? { ordered: true, optional: withOnePhase } : {};
  const [db] = [await island.openPlainly({}, island.wire(traits)), await island.openPlainly({}, island.wire(traits))];
  await db.transaction((tx) => rowNames(40).map((row, at) => tx.set(table, row, "", 0, { ttlMs: 600 * (at + 1) })));
  const setAtMs = time.nowMs;
  let runs = 0;
  await db.transaction(async (tx) => {
    await collect(tx.scan(table));
    assert(++runs <= 6, "a scan starves beside expiry");
    await db.transaction((nested) => nested.set(other, `${runs}`, "", 0, { ttlMs: 1 }));
    await time.sleep(2500);
    const { cells } = await library.inspectCells(db, other.name, { prefix: `${runs}` });
    assert.notEqual(cells[0]?.content.kind, "value", "a reservation held up the expiry of another table");
    tx.set(library.table("sums"), "", "", runs);
    if (runs !== 2) return;
    const live = 40 - Math.floor((time.nowMs - setAtMs) / 600);
    const snapshot = await db.snapshot();
    assert((await collect(snapshot.scan(table))).length <= live, "a snapshot shows a reserved cell that is overdue");
    await snapshot.close();
  });
}

/** Its function writes through `db`: between the cells that it reads, or where its rivals queue. */
export async function surveyAndNest(island: Island): Promise<void> {
  const { random } = island.world;
  const { db, table, ids, rows } = await prepare(island);
  const [inner, row] = random.pick<[Table, string]>([
    [table, "r1 and a half"],
    [ids, "next"],
  ]);
  const how = random.pick(["get", "getForUpdate"] as const);
  const read: Work = async (tx) => {
    await Promise.all(rows.map((each) => tx.get(table, each, "")));
    const tookMs = await island.took(() => db.transaction((nested) => add(nested, inner, row)));
    // Each rival that has locked the cell holds back for a moment before it gives it up.
    assert(tookMs < (how === "get" ? 200 : 400), `a nested write to ${row} waited ${tookMs} ms`);
  };
  await survey(island, db, read, 3, (tx, at) => add(tx, ids, "next", how).then(() => add(tx, table, rows[at])));
}

/** Its function reads through `db`, and so deletes a cell that has fallen due. That is no nested write. */
export async function expireInside(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly();
  await db.transaction((tx) => rowNames(6).map((row, at) => tx.set(table, row, "", 0, { ttlMs: 100 + 200 * at })));
  await db.transaction(async (tx) => {
    await tx.list(table);
    await time.sleep(200);
    await db.list(table);
    tx.set(library.table("sums"), "", "", 0);
  });
}
