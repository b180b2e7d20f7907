import assert from "node:assert/strict";
import { headRow, space } from "../../../src/encoding/cell.js";
import type { Database, Reads, Table } from "../../../src/index.js";
import { withCounter } from "../scenario.js";
import { collect } from "../tables.js";
import type { Island } from "./island.js";

/** A writer's calls of one kind are held while watches start, and the last of those at its read. None misses the write. */
export async function watchHeldWriter(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = random.chance(0.7) ? { ordered: false, optional: random.pick([[], withCounter]) } : {};
  const wires = [island.wire(traits), island.wire(traits)];
  const [writer, watcher] = [await island.openPlainly({}, wires[0]), await island.openPlainly({}, wires[1])];
  const tx = await writer.begin({ commit: random.pick(["auto", "two-phase", "async"]) });
  tx.set(table, "a", "", 1);
  const kind = random.pick(["increment", "increment", "increment", "swap", "get", "atomic"]);
  wires[0].holdOnce((call) => call.kind === kind, 900);
  const committing = tx.commit();
  const follow = async (row: string, last: { value?: unknown }) => {
    for await (const value of watcher.watch((reads) => reads.get(table, row, ""))) last.value = value;
  };
  const last: { value?: unknown } = {};
  await time.sleep(100);
  const following = random.chance(0.8) ? [follow("b", {})] : [];
  await time.sleep(random.pick([400, 700]));
  const isAtRead = random.chance(0.8);
  wires[1].holdOnce((call) => !isAtRead || (call.kind === "get" && call.row === headRow("t", "a")), 900);
  following.push(follow("a", last));
  await committing;
  await time.sleep(2000);
  assert.equal(last.value, 1);
  await watcher.close();
  await Promise.allSettled(following);
}

/** A watch runs for each change to what it read, only when asked for a result, and ends in each way that it should. */
export async function pullWatch(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  const [db, other] = [await island.open(), await island.open()];
  const write = (client: Database, row: string, value: number) =>
    client.transaction((tx) => tx.set(table, row, "", value));
  const cancel = new AbortController();
  const failure = new Error("planned");
  let runs = 0;
  const watch = db.watch(
    async (reads) => {
      runs++;
      const value = await reads.get(table, "a", "");
      return value === -1 ? Promise.reject(failure) : value;
    },
    { signal: cancel.signal },
  );
  await watch.next();
  const blind = db.watch(() => db.get(table, "a", ""));
  await blind.next().then(() => blind.return?.());
  assert.deepEqual(island.hear(), ["INVALID_ARGUMENT"]);
  for (const value of [1, 2]) await write(other, "a", value);
  await time.sleep(500);
  assert.deepEqual([runs, (await watch.next()).value], [1, 2]);

  let next = watch.next();
  await write(other, "b", 0);
  const { storeRequests } = db.stats();
  await time.sleep(500);
  assert.deepEqual([runs, db.stats().storeRequests - storeRequests < 25], [2, true]);
  await write(random.pick([db, other]), "a", 2);
  const writtenMs = time.nowMs;
  assert.equal((await next).value, 2);
  assert(time.nowMs - writtenMs < 350 + 100 * settings.latencyMs, "a change came late");

  next = watch.next();
  await time.sleep(random.pick([0, 500]));
  const end = random.pick([() => cancel.abort(), () => db.close(), undefined]);
  if (!end) return void (await Promise.all([write(other, "a", -1), assert.rejects(next, failure)]));
  assert.equal((await Promise.all([next, end()]))[0].done, true);
}

/** Rows come and go in a range of several pages, also by an async commit whose owner dies. A watch shows what a reader sees. */
export async function watchPages(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const traits = random.chance(0.7) ? { ordered: false, optional: [] } : {};
  const options = { lockTtlMs: 300, tuning: { pageRecords: random.integer(2, 4) } };
  const open = (wire = island.wire(traits)) => island.openPlainly(options, wire);
  const [db, watcher] = [await open(), await open()];
  const rowsIn = async (reads: Reads) => (await collect(reads.scan(table))).map(({ row }) => row);
  let shown: string[] = [];
  const following = (async () => {
    for await (shown of watcher.watch(rowsIn));
  })();
  for (const dies of [false, false, false, true]) {
    const wire = island.wire(traits);
    const writer = dies ? await open(wire) : db;
    await time.sleep(dies ? 1000 : 0);
    const tx = await writer.begin(dies ? { commit: "async" } : {});
    for (const row of dies ? "z" : "abcdefgh") {
      if (dies || random.chance(0.15)) tx.set(table, row, "", 0);
      else if (random.chance(0.4)) tx.delete(table, row, "");
    }
    wire.intercept = (batch) => {
      if (!batch.some((call) => call.kind === "swap" && call.row[0] === space.heads)) return undefined;
      island.kill(writer);
      return time.sleep(random.pick([0, 600])).then(() => wire.apply(batch));
    };
    await Promise.race([tx.commit(), time.sleep(1200)]);
    const rows = await db.transaction(rowsIn);
    await time.sleep(700);
    assert.deepEqual(shown, rows);
  }
  await watcher.close();
  await following;
}
