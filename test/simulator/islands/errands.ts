// The recipes' calls take turns, and so do part of their work after they have returned.
import assert from "node:assert/strict";
import { controlKey } from "../../../src/encoding/keys.js";
import type { Table, Transaction } from "../../../src/index.js";
import { collect } from "../tables.js";
import type { Island } from "./island.js";

/** Calls share one object that changes, and are cut short by a rerun or left behind by a savepoint. The others commit as called. */
export async function interruptRecipes(island: Island): Promise<void> {
  const { library, time } = island.world;
  const [table, sessions]: Table[] = [library.table("t"), library.table("sessions")];
  const column = library.indexedColumn(table, "n", { by: { key: JSON.stringify } });
  const events = library.outbox<{ row: string }>("events");
  const db = await island.openPlainly();
  await db.transaction((tx) => tx.set(sessions, "a", "", 0, { ttlMs: 5 }));
  await time.sleep(10);
  const reused = { row: "" };
  const calls = [
    (tx: Transaction, row: string) => column.set(tx, row, Object.assign(reused, { row })),
    (tx: Transaction, row: string) => events.enqueue(tx, "key", Object.assign(reused, { row })),
  ];
  await db.transaction(async (tx) => {
    const session = tx.get(sessions, "a", "");
    const started = [..."abc"].flatMap((row) => calls.map((call) => call(tx, row)));
    await session;
    await Promise.all(started);
  });
  const fail = (afterMs: number) => time.sleep(afterMs).then(() => Promise.reject(new Error("planned")));
  for (const call of calls)
    for (const afterMs of [0.5, 2.5])
      await db.transaction((tx) => tx.savepoint(() => Promise.all([call(tx, "a"), fail(afterMs)])).catch(() => {}));
  const delivered: unknown[] = [];
  await events.startWorker(db, ({ message }) => delivered.push(message));
  await db.settled();
  const wanted = [..."abc"].map((row) => ({ row }));
  assert.deepEqual([(await db.list(table)).rows.map(({ value }) => value.n), delivered], [wanted, wanted]);
}

/** At each of the first changes and scans of a drop in turn, a row is written, perhaps after a second drop. Entries and rows agree. */
export async function dropUnderRecipe(island: Island): Promise<void> {
  const { library, time } = island.world;
  const wire = island.wire();
  const [dropper, db] = [await island.openPlainly({}, wire), await island.openPlainly()];
  for (let round = 0; round < 6; round++) {
    const table: Table = library.table(`t${round}`);
    const column = library.indexedColumn(table, "n", { by: { key: String } });
    await db.transaction((tx) => column.set(tx, "a", "old"));
    const dropsAgain = round >= 3;
    let [left, writing] = [round % 3, Promise.resolve()];
    wire.intercept = (batch) => {
      const counts = batch.some(
        (call) => call.kind === "scan" || (call.kind === "swap" && call.row === controlKey.row),
      );
      if (!counts || left-- !== 0) return undefined;
      const dropping = dropsAgain ? db.dropIndex(table, "n.by") : Promise.resolve();
      writing = dropping.then(() => db.transaction((tx) => column.set(tx, "b", "new")));
      return time.sleep(300).then(() => wire.apply(batch));
    };
    await dropper.dropIndex(table, "n.by");
    wire.mend();
    await writing;
    const isKept = (await library.listIndexes(db)).some((index) => index.table === table.name);
    const entries = await db.transaction((tx) => collect(column.scan(tx, "by")));
    assert.deepEqual(entries, isKept ? [{ key: "new", row: "b" }] : []);
  }
}

/** A transaction first uses the recipe after a drop that its snapshot does not show. Its row can then be found. */
export async function dropBeforeRecipe(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const column = library.indexedColumn(table, "n", { by: { key: String, unique: random.chance(0.5) } });
  const [db, other] = [await island.openPlainly({ isolation: "snapshot" }), await island.openPlainly()];
  await other.transaction((tx) => column.set(tx, "a", "key"));
  let runs = 0;
  await db.transaction(async (tx) => {
    await tx.get(table, "b", "n");
    if (++runs === 1) await random.pick([db, other]).dropIndex(table, "n.by");
    await column.set(tx, "a", "key");
  });
  assert.equal(await other.transaction((tx) => column.find(tx, "by", "key")), "a");
}
