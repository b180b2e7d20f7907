import type { Database, Reads } from "../../src/index.js";
import type { Random } from "../checker/random.js";
import { isExpected } from "../checker/recorder.js";
import type { Client } from "./client.js";
import { declared } from "./indexed-rows.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

/** It goes on until its client closes. One that `swallows` makes a result of any error. */
export interface WatchAction {
  kind: "watch";
  table: string;
  way: "get" | "getRow" | "scan" | "first" | "last" | "index";
  rows: string[];
  column: string;
  swallows: boolean;
  timeoutMs?: number;
}

/** Long enough for a sign of change to come meanwhile. */
const slowMs = 700;
/** A run under way, the next sign, and the run for that. */
const caughtUpMs = 2 * slowMs + 600;

export function drawWatch(random: Random, on: Pick<WatchAction, "table" | "rows" | "column">): WatchAction {
  const way = on.table.startsWith("members") ? "index" : random.pick(["get", "getRow", "scan", "first", "last"]);
  const swallows = random.chance(0.5);
  return { kind: "watch", ...on, way, swallows, timeoutMs: swallows && random.chance(0.7) ? 10 : undefined };
}

/** Live queries. Each ends on the last state, soon, and runs only for a change to what it read. */
export class Watches {
  private readonly running = new Set<{ client: Client; action: WatchAction; last?: string }>();

  constructor(private readonly world: World) {}

  async watch(client: Client, action: WatchAction): Promise<void> {
    const { world } = this;
    const { db, process } = client;
    const watch = { client, action, last: undefined as string | undefined };
    const isSlow = process.random() < 0.4;
    const read = async (reads: Reads) => {
      const reading = this.read(reads, action);
      const seen = await (action.swallows ? reading.catch(() => "a failure") : reading);
      if (isSlow) await process.sleep(slowMs);
      return seen;
    };
    this.running.add(watch);
    try {
      for await (const seen of db.watch(read, { timeoutMs: action.timeoutMs })) {
        // Outside the indexed tables, no value is written twice.
        if (seen === "a failure" || (seen === watch.last && action.way !== "index"))
          world.violate("watch", `${client.name} gave ${seen} after ${watch.last}`);
        watch.last = seen;
      }
      if (!client.gone && !world.healed) world.violate("watch", `${client.name} ended by itself`);
    } catch (error) {
      if (!client.gone && !isExpected(error)) world.fail(error);
    }
    this.running.delete(watch);
  }

  /** Once the faults have stopped. With no `db`, before any new client has given them a sign of change. */
  async check(db?: Database): Promise<void> {
    const { world } = this;
    const book = world.referee?.book;
    if (this.running.size === 0 || !book) return;
    const stateOf = () => `${book.commitTimes.size} ${book.control.version}`;
    const before = stateOf();
    await world.time.sleep(caughtUpMs);
    if (stateOf() !== before || [...book.pages.values()].some(({ head }) => head.lock)) return;
    for (const { client, action, last } of [...this.running].map((watch) => ({ ...watch }))) {
      // The sign for a change of the catalogue is lost with the client that owed it.
      if (client.gone || (!db && action.way === "index" && world.disturbed)) continue;
      const final = await (db ?? client.db).transaction((tx) => this.read(tx, action), { timeoutMs: 30_000 });
      if (last !== final && stateOf() === before)
        world.violate("watch", `${client.name} ended on ${last}, not ${final}`);
    }
  }

  private async read(reads: Reads, { table: name, way, rows, column }: WatchAction): Promise<string> {
    const table = this.world.library.table(
      name,
      way === "index" ? { indexes: declared(this.world.settings) } : { indexes: {} },
    );
    const range = { start: rows[0], end: `${rows.at(-1)}\0` };
    const ways = {
      get: () => Promise.all(rows.map((row) => reads.get(table, row, column))),
      getRow: () => reads.getRow(table, rows[0]),
      scan: () => collect(reads.scan(table, range)),
      first: async () => (await reads.scan(table, range).next()).value,
      last: () => collect(reads.scan(table, { ...range, reverse: true, limit: 1 })),
      index: () =>
        reads.list(table, { index: rows[0], prefix: rows.slice(1).map(Number) }).catch((error) => {
          if (!/is not built/.test(String(error))) throw error;
        }),
    };
    return JSON.stringify((await ways[way]()) ?? null);
  }
}
