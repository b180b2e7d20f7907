import assert from "node:assert/strict";
import type { Store, Table } from "../../../src/index.js";
import type { Island } from "./island.js";

/** A writer is held at one of its calls while watches start, and the last of those at one of its own. None misses the write. */
export async function watchHeldWriter(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [writer, watcher] = [await island.open(), await island.open()];
  const tx = await writer.begin({ commit: random.pick(["auto", "two-phase", "async"]) });
  tx.set(table, "a", "", 1);
  island.hold(0, 900, random.integer(0, 4));
  const committing = tx.commit();
  const follow = async (row: string, last: { value?: unknown }) => {
    for await (const value of watcher.watch((reads) => reads.get(table, row, ""))) last.value = value;
  };
  const last: { value?: unknown } = {};
  await time.sleep(100);
  const following = random.chance(0.7) ? [follow("b", {})] : [];
  await time.sleep(random.pick([400, 700]));
  island.links[1].hang(900, random.integer(0, 1), () => {});
  following.push(follow("a", last));
  await committing;
  await time.sleep(2000);
  assert.equal(last.value, 1);
  await watcher.close();
  await Promise.allSettled(following);
}

/** A placed store grows slow, and then hangs. Those who write at home soon go at their own pace again. */
export async function outliveStore(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  await island.open();
  const away = island.another("a");
  let delayMs = 0;
  const run: Store["run"] = (...call) => time.sleep(delayMs).then(() => away.run(...call));
  const db = await island.open({ place: { away: { ...away, run } }, retentionMs: 1000, tuning: { pageRecords: 2 } });
  const commitMs = async () => {
    const startedMs = time.nowMs;
    await db.transaction((tx) => [..."abcdefgh"].map((row) => tx.set(table, row, "", startedMs)));
    return time.nowMs - startedMs;
  };
  delayMs = random.pick([100, 200]);
  for (let count = random.integer(6, 12); count > 0; count--) await commitMs().then(() => time.sleep(300));
  delayMs = 9000;
  await time.sleep(1500);
  for (let count = 0; count < 3; count++) assert((await commitMs()) < 100 + 50 * settings.latencyMs, "home is held up");
  delayMs = 0;
}
