import assert from "node:assert/strict";
import type { Database, Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { ambush } from "./ambush.js";
import { codeOf, Island } from "./island.js";

/** Handlers hang. Only `concurrency` of them start, other observers go on, and their signals abort at each kind of end. */
export async function endHungHandlers(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  const [db, other] = [await island.open(), await island.open()];
  const end = random.pick(["timeout", "removal", "version", "close"] as const);
  const concurrency = random.integer(1, 3);
  const signals: AbortSignal[] = [];
  const hang = (_: unknown, { signal }: { signal: AbortSignal }) =>
    new Promise<void>((resolve) => signals.push(signal) && signal.addEventListener("abort", () => resolve()));
  const hung = library.observer("hung", table, "n", hang, {
    concurrency,
    timeoutMs: end === "timeout" ? 4000 : undefined,
  });
  const worker = await db.startWorker([hung, library.observer("sound", table, "n", () => {})]);
  await other.transaction((tx) => [..."abcd"].map((row) => tx.set(table, row, "n", 0)));
  await time.sleep(500 + 100 * settings.latencyMs);
  assert.deepEqual(
    signals.map(({ aborted }) => aborted),
    Array(concurrency).fill(false),
  );
  await other.settled({ observers: ["sound"] });
  await assert.rejects(other.settled({ timeoutMs: 300 }), /"hung"/);
  assert.deepEqual((await other.observers()).map(({ backlog }) => backlog).sort(), [0, 4]);

  const first = [...signals];
  if (end === "removal") await other.removeObserver("hung");
  if (end === "version") await other.startWorker([library.observer("hung", table, "n", () => {}, { version: 2 })]);
  await Promise.all([
    end === "close" && worker.close(),
    time.sleep(end === "timeout" || end === "close" ? 3600 : 1500),
  ]);
  assert(
    first.every(({ aborted }) => aborted),
    `a signal outlived the ${end}`,
  );
  if (end === "timeout") island.excuse();
}

/** A cell fails just `maxAttempts` times, however often it asks for a pause, and comes back by a retry or a change. */
export async function setAside(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, done]: Table[] = [library.table("t"), library.table("done")];
  const db = await island.open();
  const maxAttempts = random.integer(1, 4);
  let [failures, isBroken, freeAtMs] = [0, true, 0];
  const handler: Parameters<typeof library.observer<Record<string, unknown>>>[3] = (tx, { row, value }) => {
    if (time.nowMs < freeAtMs) island.world.violate("observer", "a handler ran during the pause that it asked for");
    tx.set(done, row, "n", value);
    if (random.chance(0.3)) {
      freeAtMs = time.nowMs + 300;
      throw new library.RetryLater(300);
    }
    if (isBroken) throw new Error(`failure ${++failures}`);
  };
  await db.startWorker([library.observer("o", table, "n", handler, { maxAttempts })]);
  await db.transaction((tx) => tx.set(table, "a", "n", 1));
  assert.equal(await codeOf(() => db.settled()), "OBSERVER_FAILED");
  await time.sleep(500);
  const [[failure], [{ failed, backlog }]] = [await collect(db.failures()), await db.observers()];
  assert.deepEqual([failures, failure.attempts, failed, backlog], [maxAttempts, maxAttempts, 1, 0]);
  assert.deepEqual(
    island.heard.splice(0).map(({ code }) => code),
    ["OBSERVER_FAILED"],
  );
  assert.equal(await db.get(done, "a", "n"), undefined);

  isBroken = false;
  const value = random.pick([1, 2]);
  await (value === 1 ? db.retryFailures() : db.transaction((tx) => tx.set(table, "a", "n", value)));
  await db.settled();
  assert.deepEqual([await db.get(done, "a", "n"), await collect(db.failures())], [value, []]);
}

/** An observer is replaced once or twice at any call of a weak notification, and may be collected or exported. A run follows. */
export async function replaceUnderBell(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const [table, heard]: Table[] = [library.table("t"), library.table("heard")];
  const wire = island.wire();
  const [ringer, db] = [await island.openPlainly({}, wire), await island.openPlainly()];
  let version = 1;
  const listener = () => library.observer("o", table, "", (tx, { row }) => tx.set(heard, row, "", 0), { version });
  const work = async (where: Database) => {
    const worker = await where.startWorker([listener()]);
    await where.settled().then(() => worker.close());
  };
  const replace = async () => {
    for (let count = random.integer(1, 2); count > 0; count--) {
      version++;
      await (await db.startWorker([listener()])).close();
    }
  };
  await work(db);
  for (const row of ["early", "late"]) {
    const end = ambush(island, wire, row === "early" ? Infinity : random.integer(0, 4), () =>
      replace().then(() => work(db)),
    );
    await ringer.transaction((tx) => [tx.set(library.table("inbox"), row, "", 0), tx.notify(table, row, "")]);
    await (end() ?? replace());
    if (random.chance(0.4)) await replace();
    if (random.chance(row === "early" ? 0.3 : 0.8)) await db.gc();
    else if (row === "late") await work(db).then(() => db.gc());
    const copy = await new Island(island.world, `${name}.${row}`).open();
    await library.restoreBackup(copy, await collect(library.exportBackup(db)));
    for (const each of [copy, db]) assert.equal(await work(each).then(() => each.get(heard, row, "")), 0, row);
    await copy.close();
  }
}
