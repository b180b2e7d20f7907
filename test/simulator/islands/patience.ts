import assert from "node:assert/strict";
import type { Database, Table, Transaction, WaitOptions } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

/** A call gets a second however short the timeout is, the outcome of deleting an overdue cell another, and the release of locks half a second. */
const graceMs = { signal: 700, timeout: 2600 };

/** None of them commits, since a commit point heeds no signal. */
const calls: Record<string, (db: Database, table: Table, options: WaitOptions) => Promise<unknown>> = {
  get: (db, table, options) => db.transaction((tx) => tx.get(table, "a", ""), options),
  list: (db, table, options) => db.transaction((tx) => tx.list(table), options),
  async lock(db, table, options) {
    const tx = await db.begin(options);
    try {
      for (const row of ["a", "b"]) await tx.getForUpdate(table, row, "");
    } finally {
      void tx.rollback();
    }
  },
  async scan(db, table, options) {
    const snapshot = await db.snapshot(options);
    await collect(snapshot.scan(table)).finally(() => snapshot.close());
  },
  settled: (db, _table, options) => db.settled(options),
  drop: (db, table, options) => db.dropIndex(table, "none", options),
  gc: (db, _table, options) => db.gc(options),
  async watch(db, table, options) {
    const watch = db.watch((reads) => reads.get(table, "a", ""), options);
    await watch.next();
    void watch.return?.();
  },
};

/** A caller gets away from a store that hangs at any of its calls, by its signal or by its timeout. */
export async function losePatience(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.open();
  const link = island.links[0];
  island.excuse();
  for (let round = 0; round < 4; round++) {
    const ttlMs = random.pick([undefined, 60_000]);
    await db.transaction((tx) => tx.setRow(table, "a", { "": "long ".repeat(random.pick([1, 999])) }, { ttlMs }));
    await time.sleep(20 * island.world.settings.latencyMs);
    island.pass(120_000);
    const which = random.pick(["get", ...Object.keys(calls)]);
    const by = which === "gc" || random.chance(0.7) ? "signal" : "timeout";
    const cancel = new AbortController();
    let hungAtMs = Infinity;
    link.hang(4000, random.integer(0, 6), () => {
      hungAtMs = time.nowMs;
      time.after(100, () => cancel.abort());
    });
    const code = await codeOf(() =>
      calls[which](db, table, by === "signal" ? { signal: cancel.signal } : { timeoutMs: 200 }),
    );
    const report = `${which} heeded its ${by} after ${time.nowMs - hungAtMs} ms, with ${code}`;
    assert.match(code, by === "signal" ? /^(ok|ABORTED)$/ : /^(ok|TIMEOUT|STORE_UNAVAILABLE)$/, report);
    assert(time.nowMs - hungAtMs <= graceMs[by], report);
    link.hang(0, Infinity, () => {});
    if (hungAtMs < Infinity) await time.sleep(hungAtMs + 4000 - time.nowMs);
  }
}

/** One that loses every run gives up at its limit, and has written nothing. */
export async function loseEveryRun(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [db, rival] = [await island.open(), await island.open()];
  const limit = random.pick([{ timeoutMs: 1000 }, { maxAttempts: random.integer(1, 4) }]);
  let runs = 0;
  const lose = async (tx: Transaction) => {
    assert(++runs <= (limit.maxAttempts ?? 6), `it ran ${runs} times under ${JSON.stringify(limit)}`);
    await tx.get(table, `${runs}`, "");
    await rival.transaction((other) => other.set(table, `${runs}`, "", "rival"));
    await time.sleep(300);
    tx.set(table, `${runs}`, "", "loser");
  };
  assert.equal(await codeOf(() => db.transaction(lose, limit)), limit.timeoutMs ? "TIMEOUT" : "CONFLICT");
  assert.deepEqual(
    (await db.list(table)).rows.map(({ value }) => value[""]),
    Array(runs).fill("rival"),
  );
}

/** Calls that meet an outage together, of all calls or of one kind, all outlast it. */
export async function outlastOutage(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const kind = random.pick(["scan", "get", "increment", undefined]);
  let untilMs = 0;
  island.excuse();
  const db = await island.open({}, async (batch) => {
    if (time.nowMs < untilMs && batch.some((call) => !kind || call.kind === kind)) throw new Error("injected fault");
  });
  await db.transaction((tx) => tx.set(table, "a", "", 0, { ttlMs: random.pick([undefined, 60_000, 60_000]) }));
  await time.sleep(20 * island.world.settings.latencyMs);
  island.pass(120_000);
  untilMs = time.nowMs + random.pick([300, 5000, 15_000]);
  const names = [random.pick(Object.keys(calls)), random.pick(Object.keys(calls))].filter((name) => name !== "gc");
  // A reader that cannot start again may find the overdue cell locked by a delete that the outage has cut off.
  const isExcused = (error: Error) => /could not yet be deleted/.test(error.message) || Promise.reject(error);
  await Promise.all([...names, ...names].map((name) => calls[name](db, table, {}).catch(isExcused)));
}

/** A slow client that keeps finding the catalogue changed gives up at its timeout. */
export async function loseEveryRace(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const rival = await island.open();
  const register = async (name: string) =>
    (await rival.startWorker([library.observer(name, table, "", () => {})])).close();
  await register("first");
  const onlySwaps = random.chance(0.5);
  let changes = Infinity;
  const db = await island.open({ timeoutMs: 500 }, async (batch) => {
    if (onlySwaps && !batch.some(({ kind }) => kind === "swap")) return;
    if (changes++ < 30) await Promise.all([register(`${changes}`), time.sleep(100)]);
  });
  changes = 0;
  const code = await codeOf(() => db.removeObserver("first"));
  assert(changes < 30, `a removal ended in ${code} only once its rival had stopped`);
  changes = Infinity;
}

/** The store goes for good at each call of a commit in turn. The caller hears why after one timeout, and not two. */
export async function loseStoreInCommit(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const [timeoutMs, commit] = [3000, random.pick(["two-phase", "two-phase", "async", "auto"] as const)];
  island.excuse();
  const lose = async (skip: number) => {
    const wire = island.wire();
    const db = await island.openPlainly({ timeoutMs, commit }, wire);
    const tx = await db.begin();
    tx.set(table, `${skip}`, "", 0);
    const cutAt = wire.requests + skip;
    wire.intercept = () => (wire.requests > cutAt ? Promise.reject(new Error("injected fault")) : undefined);
    const startedMs = time.nowMs;
    assert.match(await codeOf(() => tx.commit()), /^(ok|STORE_UNAVAILABLE|COMMIT_UNKNOWN)$/);
    assert(time.nowMs - startedMs < 1.5 * timeoutMs, `a commit (${commit}) took ${time.nowMs - startedMs} ms to fail`);
    wire.mend();
  };
  await Promise.all([0, 1, 2, 3].map(lose));
}
