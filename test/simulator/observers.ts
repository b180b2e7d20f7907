import type { Database, Observer, Table, WaitOptions, Worker } from "../../src/index.js";
import { listOf } from "../checker/steps.js";
import { Bells } from "./bells.js";
import type { VirtualProcess } from "./virtual-time.js";
import type { World } from "./world.js";

type Texts = Table<Record<string, string>>;

/**
 * The simulator's observers. Three form a chain, which copies the lists to `mirror`, that to `relay`, and through a
 * weak notification all of that to one cell of `digest`. A fourth logs its runs in cells that no two of them share,
 * so that nothing but the ack keeps it from running twice. A fifth hears the bells, if any are rung.
 */
export class Observers {
  readonly bells: Bells;
  /** From when on, by the checker's clock, every change must be processed. */
  private registeredAt = Infinity;
  private readonly tables: Record<"lists" | "mirror" | "relay" | "digest" | "log", Texts>;

  constructor(private readonly world: World) {
    const { table } = world.library;
    this.bells = new Bells(world);
    this.tables = {
      lists: table("lists"),
      mirror: table("mirror"),
      relay: table("relay"),
      digest: table("digest"),
      log: table("log"),
    };
  }

  async start(db: Database, concurrency: number, process: VirtualProcess): Promise<Worker> {
    const worker = await db.startWorker(this.define(process), { concurrency, maxAttempts: 2 });
    this.registeredAt = Math.min(this.registeredAt, this.world.now());
    return worker;
  }

  /** After `settled`, each cell of the digest counts as a read of the lists that began when `settled` was called. */
  async checkSettled(name: string, db: Database, options?: WaitOptions): Promise<void> {
    const { world, tables } = this;
    if (this.registeredAt === Infinity) return;
    const began = world.now();
    try {
      await db.settled(options);
    } catch (error) {
      if ((error as { code?: string }).code !== "OBSERVER_FAILED") throw error;
      await db.retryFailures();
      return world.healed ? this.checkSettled(name, db, options) : undefined;
    }
    await this.bells.check(db, this.registeredAt, began);
    const digest = JSON.parse((await db.transaction((tx) => tx.get(tables.digest, "all", "lists"))) ?? "{}");
    const finished = world.now();
    world.trace?.("", `${name} settled, and the digest is ${JSON.stringify(digest)}`);
    for (const cell of world.cells) {
      const id = `${name}(settled ${cell})`;
      const operations = [{ kind: "read", cell, list: listOf(digest[cell]) } as const];
      world.history.set(id, { id, began, finished, outcome: "committed", operations });
    }
  }

  /** No two runs had one `value` or one `previous`, a cell had no more runs than changes, and one followed its last. */
  async checkLog(db: Database): Promise<void> {
    const { world, tables } = this;
    const entries = await db.transaction(async (tx) => {
      const all = [];
      for await (const entry of tx.scan(tables.log)) all.push(entry);
      return all;
    });
    const runsOf = new Map<string, number[]>();
    const seen = new Set<string>();
    for (const { row, column, value } of entries) {
      const role = `${value} as \`${column}\``;
      if (column === "cell") runsOf.set(value, [...(runsOf.get(value) ?? []), Number(row)]);
      else if (seen.has(role)) world.violate("observer", `two runs committed with ${role}`);
      seen.add(role);
    }
    for (const cell of world.cells.filter((name) => name.endsWith("/a"))) {
      const runs = runsOf.get(cell) ?? [];
      const changes = [...world.history.values()].filter(({ outcome, operations }) => {
        return outcome !== "failed" && operations.some((each) => each.kind === "write" && each.cell === cell);
      });
      if (runs.length > changes.length) world.violate("observer", `${cell} had more runs than changes`);
      const unseenFrom = Math.max(this.registeredAt, ...runs);
      const missed = changes.find(({ outcome, finished }) => outcome === "committed" && finished > unseenFrom);
      if (missed) world.violate("observer", `no run followed ${missed.id}'s change of ${cell}`);
    }
  }

  private define(process: VirtualProcess): Observer[] {
    const { world } = this;
    const { observer, everyColumn } = world.library;
    const { lists, mirror, relay, digest, log } = this.tables;
    const begin = () => {
      world.transactions++;
      if (!world.healed && process.random() < 0.03) throw new Error("the handler fails on purpose");
    };
    const copy = (name: string, from: Texts, to: Texts) =>
      observer(name, from, everyColumn, async (tx, { row, column, value, previous }) => {
        begin();
        const [source, copied] = await Promise.all([tx.get(from, row, column), tx.get(to, row, column)]);
        if (value !== source || previous !== copied || (value !== undefined && value === previous)) {
          const facts = JSON.stringify({ value, previous, source, copied });
          world.violate("observer", `${name} ran for ${row}/${column} with ${facts}`);
        }
        if (value === undefined) tx.delete(to, row, column);
        else tx.set(to, row, column, value);
        if (to === relay) tx.notify(digest, "all", "due");
      });
    return [
      ...(world.scenario.tasks.some(({ action }) => action.kind === "ring") ? [this.bells.observer(begin)] : []),
      copy("mirror", lists, mirror),
      copy("relay", mirror, relay),
      observer("digest", digest, "due", async (tx) => {
        begin();
        const all: Record<string, string> = {};
        for await (const { row, column, value } of tx.scan(relay)) all[`${row}/${column}`] = value.trimStart();
        tx.set(digest, "all", "lists", JSON.stringify(all));
      }),
      observer("log", lists, "a", (tx, { row: changed, value, previous }) => {
        begin();
        const row = String(world.now());
        tx.set(log, row, "cell", `${changed}/a`);
        if (value !== undefined) tx.set(log, row, "value", value.trimStart());
        if (previous !== undefined) tx.set(log, row, "previous", previous.trimStart());
      }),
    ];
  }
}
