import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import type { Island } from "./island.js";

/** Rows claim, keep, swap and give up unique keys. A refusal names the key, and a row that has a right to it. */
export async function claimKeys(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: { columns: ["u"], unique: true } } });
  const db = await island.open();
  await db.ensureIndexes(table);
  let keys = new Map<string, string | undefined>();
  for (let round = 0; round < 10; round++) {
    const rows = Array.from({ length: random.integer(1, 3) }, () => random.pick([..."xyz"]));
    const held = rows.map((row) => keys.get(row));
    // In some rounds, all want one key that one of them may have.
    const wanted = random.chance(0.3) ? [random.pick(held)] : [..."pqr", undefined];
    const changes = rows.map(
      (row) => [row, random.pick(wanted.length > 1 && random.chance(0.4) ? held : wanted)] as const,
    );
    const [before, after] = [keys, new Map([...keys, ...changes])];
    const holders = (key: unknown) => [...after.keys()].filter((row) => key && after.get(row) === key);
    const writing = db.transaction(async (tx) => {
      for (const [row, key] of changes) {
        if (key) tx.set(table, row, "u", key);
        else tx.delete(table, row, "u");
        if (random.chance(0.1)) await tx.flush();
      }
    });
    if ([..."pqr"].some((key) => holders(key).length > 1)) {
      await assert.rejects(writing, ({ key, holder }) => {
        // A row that was written twice may have let its key go in between.
        const keeper = holders(key).find(
          (row) => before.get(row) === key && changes.every((it) => it[0] !== row || it[1] === key),
        );
        return holders(key).length > 1 && (keeper ? holder === keeper : holders(key).includes(holder));
      });
    } else keys = await writing.then(() => after);
    for (const key of "pqr")
      assert.equal((await db.find(table, "by", [key]))?.row, [...keys].find((held) => held[1] === key)?.[0]);
  }
}

/** A plain delete comes at any moment of an indexed write in one transaction. A key is claimed only by a row that has it. */
export async function overlapClaim(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const column = library.indexedColumn(table, "n", { by: { key: String, unique: island.world.random.chance(0.5) } });
  const db = await island.openPlainly();
  for (const afterMs of [0, 1, 3]) {
    await db.transaction((tx) => {
      const writing = column.set(tx, "a", "key");
      const remove = () => tx.delete(table, "a", "n");
      return Promise.all([writing, afterMs === 0 ? remove() : time.sleep(afterMs).then(remove)]);
    });
    const [value, holder] = await db.transaction((tx) =>
      Promise.all([tx.get(table, "a", "n"), column.find(tx, "by", "key")]),
    );
    assert.equal(holder, value && "a");
  }
}
