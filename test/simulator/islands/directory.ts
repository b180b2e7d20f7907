import assert from "node:assert/strict";
import type { Database, Reads, Table, Transaction } from "../../../src/index.js";
import type { Person } from "../scenario.js";
import { collect } from "../tables.js";
import { codeOf, Island, rowNames } from "./island.js";

type People = Map<string, Person>;

const keysOf = { email: ({ email }: Person) => email, tags: ({ tags }: Person) => tags };

/** An `indexedColumn` takes over values of any shape, gains an index, survives the delete of a wide row, and a drop. */
export async function evolveColumn(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { keptHeads: 4, groupCells: 2 } });
  const byName = { key: (value: unknown) => (value as { name: string }).name.toString(), unique: random.chance(0.5) };
  const first = library.indexedColumn(table, "v", { byName });
  const second = library.indexedColumn(table, "v", { byName, byAll: { key: () => "all" } });
  const entries = (index: "byName" | "byAll") =>
    db.transaction(async (tx) => (await collect(second.scan(tx, index))).map(({ key, row }) => `${key} ${row}`));
  await db.transaction((tx) =>
    tx.setRow(table, "a", { v: null, ...Object.fromEntries(rowNames(6).map((it) => [it, 0])) }),
  );
  await db.transaction((tx) => first.set(tx, "a", { name: "x" }));
  await db.transaction((tx) => second.set(tx, "a", { name: "x" }));
  await db.transaction((tx) => first.set(tx, "b", { name: "y" }));
  await db.transaction(async (tx) => {
    await tx.deleteRow(table, "a");
    await second.set(tx, "a", { name: "x" });
  });
  assert.deepEqual([await entries("byName"), await entries("byAll")], [["x a", "y b"], ["all a"]]);
  await db.transaction((tx) => first.set(tx, "a", { name: "x" }));
  assert.deepEqual(await entries("byAll"), ["all a"]);
  await db.transaction((tx) => first.delete(tx, "a"));
  assert.deepEqual([await entries("byName"), await entries("byAll")], [["y b"], []]);

  const tx = await db.begin();
  await second.set(tx, "c", { name: "z" });
  await db.dropIndex(table, "v.byAll");
  assert.equal(await codeOf(() => tx.commit()), "CONFLICT");
  assert.equal(await codeOf(() => db.list(table, { index: "v.byName" })), "INVALID_ARGUMENT");
  const declared = library.table("t", { indexes: { "v.byName": { columns: ["v"], unique: byName.unique } } });
  assert.equal(await codeOf(() => db.ensureIndexes(declared)), "INVALID_ARGUMENT");
}

/** An `indexedColumn` agrees with plain rows at every step of a transaction, and so does its restored copy. */
export async function keepDirectory(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const table: Table<{ person: Person }> = library.table("people");
  const column = library.indexedColumn(table, "person", {
    email: { key: keysOf.email, unique: true },
    tags: { key: keysOf.tags },
  });
  const key = () => random.pick(["p", "q", "r"]);

  const agree = async (reads: Reads, people: People) => {
    const index = random.pick(["email", "tags"] as const);
    const entries = [...people]
      .flatMap(([row, person]) => [...new Set([keysOf[index](person) ?? []].flat())].map((key) => ({ key, row })))
      .sort((a, b) => (a.key + a.row < b.key + b.row ? -1 : 1));
    const [limit, reverse, sought] = [random.pick([1, 2, undefined]), random.chance(0.5), key()];
    const wanted = (reverse ? entries.toReversed() : entries).slice(0, limit);
    assert.deepEqual(await collect(column.scan(reads, index, { limit, reverse })), wanted);
    const rows = entries.flatMap((entry) => (entry.key === sought ? entry.row : []));
    assert.deepEqual(await collect(column.findAll(reads, index, sought)), rows);
    assert.equal(await column.find(reads, index, sought), rows[0]);
  };
  const change = async (tx: Transaction, people: People) => {
    const row = random.pick(["1", "2", "3", "4"]);
    if (random.chance(0.35)) {
      people.delete(row);
      const ways = [
        () => column.delete(tx, row),
        () => tx.deleteRow(table, row),
        () => tx.delete(table, row, "person"),
      ];
      return random.pick<() => unknown>(ways)();
    }
    const person = { email: random.chance(0.8) ? key() : undefined, tags: [key(), key()] };
    const isTaken = [...people].some(([other, { email }]) => other !== row && email && email === person.email);
    assert.equal(await codeOf(() => column.set(tx, row, person)), isTaken ? "INVALID_ARGUMENT" : "ok");
    if (!isTaken) people.set(row, person);
  };

  const writePlainly = (db: Database) => db.transaction((tx) => tx.set(table, "1", "person", { email: "z", tags: [] }));

  let db = await island.open();
  let people: People = new Map([["0", { email: undefined, tags: [] }]]);
  await db.transaction((tx) => column.set(tx, "0", people.get("0") as Person));
  const copy = new Island(island.world, `${name}.copy`);
  for (let round = 0; round < 6; round++) {
    if (round === 3) {
      // Its snapshot counts, whatever is dropped later.
      await (await db.startWorker([library.observer("idle", table, "none" as "person", () => {})])).close();
      const backup = library.exportBackup(db);
      const lines = [(await backup.next()).value, (await backup.next()).value];
      if (random.chance(0.5)) await db.dropTable(table);
      lines.push(...(await collect(backup)));
      db = await copy.open();
      await library.restoreBackup(db, lines);
      assert.equal(await codeOf(() => writePlainly(db)), "INVALID_ARGUMENT");
    }
    people = await db.transaction(async (tx) => {
      const draft = new Map(people);
      for (let steps = random.integer(1, 3); steps > 0; steps--) {
        await change(tx, draft);
        if (random.chance(0.1)) await tx.flush();
        if (random.chance(0.5)) await agree(tx, draft);
      }
      return draft;
    });
    await db.transaction((tx) => agree(tx, people));
  }

  const other = await copy.open();
  assert.equal(await codeOf(() => writePlainly(other)), "INVALID_ARGUMENT");
  for (const index of Object.keys(keysOf)) assert(await db.dropIndex(table, `person.${index}`));
  await writePlainly(other);
  await db.transaction((tx) => agree(tx, new Map()));
  await copy.close();
}
