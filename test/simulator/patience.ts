import type { Database, Table, WaitOptions } from "../../src/index.js";
import type { Client } from "./client.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

const hangMs = 6000;
/** A call gets a second however short the timeout is, and the release of locks half a second. */
const graceMs = { signal: 700, timeout: 2000 };

/** Each has the store hang at some point, and none gets as far as a commit point, which heeds no signal. */
const calls: Record<string, (db: Database, table: Table, options: WaitOptions, hang: () => void) => Promise<unknown>> =
  {
    get: (db, table, options, hang) => db.transaction((tx) => hang() ?? tx.get(table, "a", ""), options),
    lock: (db, table, options, hang) =>
      db.transaction(async (tx) => {
        await tx.getForUpdate(table, "a", "");
        hang();
        await tx.getForUpdate(table, "b", "");
      }, options),
    begin: (db, _table, options, hang) => hang() ?? db.begin(options),
    async scan(db, table, options, hang) {
      const snapshot = await db.snapshot(options);
      hang();
      await collect(snapshot.scan(table)).finally(() => snapshot.close());
    },
    settled: (db, _table, options, hang) => hang() ?? db.settled(options),
    drop: (db, table, options, hang) => hang() ?? db.dropTable(table, options),
    gc: (db, _table, options, hang) => hang() ?? db.gc(options),
    watch: (db, table, options, hang) => db.watch((reads) => hang() ?? reads.get(table, "a", ""), options).next(),
  };

/** A caller gets away from a store that hangs, by its signal or by its timeout. */
export async function losePatience(world: World, { db, link, process }: Client, name: string): Promise<void> {
  const { library, random, time } = world;
  const which = random.pick(Object.keys(calls));
  const by = which === "gc" ? "signal" : random.pick(["signal", "timeout"] as const);
  const cancel = new AbortController();
  let hungAtMs = Infinity;
  const hang = () => {
    if (hungAtMs < Infinity) return;
    hungAtMs = time.nowMs;
    link.hang(hangMs);
    process.after(100, () => cancel.abort());
  };
  const options = by === "signal" ? { signal: cancel.signal } : { timeoutMs: 200 };
  const code = await calls[which](db, library.table(name), options, hang).catch((error) => error.code);
  const isRight =
    by === "signal" ? code === "ABORTED" || which === "watch" : /^(TIMEOUT|STORE_UNAVAILABLE)$/.test(code);
  if (!isRight || time.nowMs - hungAtMs > graceMs[by])
    world.violate("stuck", `${name}'s ${which} heeded its ${by} after ${time.nowMs - hungAtMs} ms, with ${code}`);
}
