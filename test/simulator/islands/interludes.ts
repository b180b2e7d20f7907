import assert from "node:assert/strict";
import type { Reads, Table } from "../../../src/index.js";
import { ambush } from "./ambush.js";
import { codeOf, type Island } from "./island.js";

/** A snapshot may have to start again for an async commit that was recovered. */
const unlessConflict = (error: { code?: string }) => (error.code === "CONFLICT" ? undefined : Promise.reject(error));

/** Between any calls of one commit, others build and drop an index, read and collect. The store holds what it was told. */
export async function interruptCommit(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [plain, indexed]: Table[] = [library.table("t"), library.table("t", { indexes: { by: ["n"] } })];
  const options = { lockTtlMs: 200 };
  const other = await island.open(options);
  let [isBuilt, value] = [false, 0];
  const peeks: (() => Promise<void>)[] = [];
  const interludes = {
    async index() {
      await (isBuilt ? other.dropIndex(plain, "by") : other.ensureIndexes(indexed));
      isBuilt = !isBuilt;
    },
    read: () => other.list(plain),
    /** A snapshot reads the index now, and the table once the commit has ended. */
    async peek() {
      if (!isBuilt) return;
      const snapshot = await other.snapshot();
      const found = await snapshot.list(plain, { index: "by", prefix: [value] }).catch(unlessConflict);
      peeks.push(async () => {
        const all = await snapshot.list(plain).catch(unlessConflict);
        await snapshot.close();
        const rows = all?.rows.filter((hit) => hit.value.n === value);
        if (found && rows) assert.deepEqual(found.rows, rows, "an index and its table differ in one snapshot");
      });
    },
    collect: () => other.gc({ keepMs: 0 }),
  };
  let left = 0;
  const readChance = random.pick([0, 0.7, 0.7]);
  const interrupt = async () => {
    if (left-- <= 0) return;
    for (const [name, chance] of [
      ["read", readChance],
      ["peek", 0.6],
      ["index", 0.5],
      ["collect", 0.1],
    ] as const)
      if (random.chance(chance)) await interludes[name]();
  };
  let last = Promise.resolve();
  const db = await island.open(options, () => {
    last = last.then(interrupt);
    return last;
  });
  let kept: unknown;
  for (; value < 3; value++) {
    const tx = await db.begin({ commit: random.pick(["async", "async", "two-phase", "auto"]) });
    for (const row of "ab") tx.set(plain, row, "n", value);
    left = 4;
    const code = await codeOf(() => tx.commit());
    left = 0;
    assert.match(code, /^(ok|CONFLICT|SNAPSHOT_TOO_OLD|COMMIT_UNKNOWN)$/);
    await Promise.all([last, island.world.time.sleep(1000)]);
    for (const compare of peeks.splice(0)) await compare();
    const { rows } = await other.list(plain, { index: isBuilt ? "by" : undefined });
    if (code === "ok" || (code === "COMMIT_UNKNOWN" && rows[0]?.value.n === value)) kept = value;
    assert.deepEqual(
      rows.map((hit) => hit.value.n),
      kept === undefined ? [] : [kept, kept],
      `after ${code}`,
    );
  }
}

/** Between any calls of a transaction that has read an index, that is dropped and a row comes. It never sees both states. */
export async function dropUnderReader(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [table, sums]: Table[] = [library.table("t", { indexes: { by: ["n"] } }), library.table("sums")];
  const other = await island.open();
  await other.ensureIndexes(table);
  let [left, insertedTs] = [Infinity, Infinity];
  const db = await island.open({ commit: random.pick(["auto", "two-phase"]) }, async () => {
    if (--left === 1) await other.ensureIndexes(library.table("u", { indexes: { by: ["n"] } }));
    if (left !== 0) return;
    await other.dropIndex(table, "by");
    const insert = await other.begin();
    insert.set(table, "a", "n", 1);
    insertedTs = (await insert.commit().catch(unlessConflict))?.commitTs ?? Infinity;
  });
  const tx = await db.begin();
  await tx.list(table, { index: "by" });
  left = random.integer(1, 5);
  const code = await codeOf(async () => {
    if (random.chance(0.5)) assert.equal(await tx.getForUpdate(table, "a", "n"), undefined);
    tx.set(sums, "rows", "n", 0);
    const { commitTs = 0 } = await tx.commit();
    assert(commitTs < insertedTs, "it counted no row, and committed after one came");
  });
  left = Infinity;
  await tx.rollback();
  assert.match(code, /^(ok|CONFLICT)$/);
}

/** A client that has not heard of a computed index deletes a row, and is held at each call in turn. The entry goes with it. */
export async function deleteUnaware(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const db = await island.open({ lockTtlMs: 200 });
  await db.transaction((tx) => tx.set(library.table("other"), "", "", 0));
  const late = await island.open({ lockTtlMs: 200, commit: random.pick(["async", "async", "async", "auto"]) });
  for (let skip = 0; skip < 5; skip++) {
    const table: Table = library.table(`t${skip}`);
    const column = library.indexedColumn(table, "n", { by: { key: String, unique: random.chance(0.5) } });
    await db.transaction((tx) => column.set(tx, "a", "key"));
    island.links[1].hang(2000, skip, () => {});
    const deleting = codeOf(() => late.transaction((tx) => tx.delete(table, "a", "n")));
    await time.sleep(1000);
    const [value, holder] = await db.transaction((tx) =>
      Promise.all([tx.get(table, "a", "n"), column.find(tx, "by", "key")]),
    );
    assert.equal(holder, value && "a");
    await deleting;
    island.links[1].hang(0, Infinity, () => {});
  }
}

/** At each call of a client that knows an index, that is dropped and perhaps built again. It finds the row, or hears why not. */
export async function listAcrossDrop(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const wire = island.wire();
  const [reader, db] = [await island.openPlainly({}, wire), await island.openPlainly()];
  await db.transaction((tx) => tx.set(table, "a", "n", 1));
  for (const skip of [0, 1]) {
    await reader.ensureIndexes(table);
    const drop = () => db.dropIndex(table, "by").then(() => random.chance(0.4) && db.ensureIndexes(table));
    const end = ambush(island, wire, skip, drop);
    const find = async (reads: Pick<Reads, "find">) => assert.equal((await reads.find(table, "by", [1]))?.row, "a");
    const code = await codeOf(() => (random.chance(0.5) ? find(reader) : reader.transaction(find)));
    assert.match(code, /^(ok|INVALID_ARGUMENT)$/);
    await end();
  }
}
