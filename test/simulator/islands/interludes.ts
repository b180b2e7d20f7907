import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import { codeOf, type Island } from "./island.js";

/** Between any calls of one commit, others build and drop an index, read and collect. The store holds what it was told. */
export async function interruptCommit(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [plain, indexed]: Table[] = [library.table("t"), library.table("t", { indexes: { by: ["n"] } })];
  const options = { lockTtlMs: 200 };
  const other = await island.open(options);
  let isBuilt = false;
  const interludes = {
    async index() {
      await (isBuilt ? other.dropIndex(plain, "by") : other.ensureIndexes(indexed));
      isBuilt = !isBuilt;
    },
    read: () => other.list(plain),
    collect: () => other.gc({ keepMs: 0 }),
  };
  let left = 0;
  const interrupt = async () => {
    if (left-- <= 0) return;
    for (const [name, chance] of [
      ["read", 0.7],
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
  for (let value = 0; value < 3; value++) {
    const tx = await db.begin({ commit: random.pick(["async", "async", "two-phase", "auto"]) });
    for (const row of "ab") tx.set(plain, row, "n", value);
    left = 4;
    const code = await codeOf(() => tx.commit());
    left = 0;
    assert.match(code, /^(ok|CONFLICT|SNAPSHOT_TOO_OLD|COMMIT_UNKNOWN)$/);
    await Promise.all([last, island.world.time.sleep(1000)]);
    const { rows } = await other.list(plain, { index: isBuilt ? "by" : undefined });
    if (code === "ok" || (code === "COMMIT_UNKNOWN" && rows[0]?.value.n === value)) kept = value;
    assert.deepEqual(
      rows.map((hit) => hit.value.n),
      kept === undefined ? [] : [kept, kept],
      `after ${code}`,
    );
  }
}
