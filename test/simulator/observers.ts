import type { Database, Observer, WaitOptions, Worker, WorkerOptions } from "../../src/index.js";
import { Bells } from "./bells.js";
import { checkListing } from "./inspections.js";
import { Log } from "./log.js";
import type { Action, Watcher } from "./scenario.js";
import { collect, readTexts, type Texts, textsOf } from "./tables.js";
import type { VirtualProcess } from "./virtual-time.js";
import type { World } from "./world.js";

const maxAttempts = 2;
const failsOn = "the handler fails on purpose, for ";

/**
 * The simulator's observers. Three form a chain, which copies the lists to `mirror`, that to `relay`, and through a
 * weak notification all of that to one cell of `digest`. A fourth is the log, and a fifth hears the bells.
 */
export class Observers {
  readonly bells: Bells;
  readonly log: Log;
  /** All that any worker of the scenario runs. Each runs them all. */
  readonly watchers: Watcher[];
  /** From when on, by the checker's clock, every change must be processed. */
  registeredAt = Infinity;
  private readonly tables: Record<"lists" | "mirror" | "relay" | "digest", Texts>;

  constructor(private readonly world: World) {
    const { table } = world.library;
    const named = world.scenario.tasks.flatMap(({ action }) => (action.kind === "startWorker" ? action.watchers : []));
    this.watchers = [...new Set(named)];
    this.bells = new Bells(world);
    this.log = new Log(world);
    this.tables = { lists: table("lists"), mirror: table("mirror"), relay: table("relay"), digest: table("digest") };
  }

  async start(
    db: Database,
    { concurrency, serializable, only }: Omit<Action & { kind: "startWorker" }, "kind" | "watchers">,
    process: VirtualProcess,
  ): Promise<Worker> {
    const isolation = serializable ? "serializable" : "snapshot";
    const watchers = only && this.registeredAt < Infinity ? [only] : this.watchers;
    const worker = await this.startOn(db, process, { concurrency, maxAttempts, isolation }, 1, watchers);
    this.registeredAt = Math.min(this.registeredAt, this.world.now());
    return worker;
  }

  /** Gives the log the version that a refusal names: the store's, or after a removal the next. */
  async startOn(
    db: Database,
    process: VirtualProcess,
    options?: WorkerOptions,
    version = 1,
    watchers = this.watchers,
  ): Promise<Worker> {
    try {
      return await db.startWorker(this.define(process, version, watchers), options);
    } catch (error) {
      const named = /(?:code of|give it) version (\d+)/.exec((error as Error).message);
      if (!named) throw error;
      return this.startOn(db, process, options, Number(named[1]), watchers);
    }
  }

  /** Raises the log's version, with no removal. Runs of the old one may commit until the rebuild has begun. */
  async replaceLog(db: Database, process: VirtualProcess): Promise<void> {
    const { version = 0 } = (await db.observers()).find(({ name }) => name === "log") ?? {};
    this.log.removals.push({ began: this.world.now(), ended: Infinity });
    await (await this.startOn(db, process, { maxAttempts }, version + 1)).close();
  }

  /** After `settled`, each cell of the digest counts as a read of the lists that began when `settled` was called. */
  async checkSettled(name: string, db: Database, options?: WaitOptions): Promise<void> {
    const { world, watchers } = this;
    if (this.registeredAt === Infinity) return;
    const began = world.now();
    if (!(await this.settle(db, options))) return;
    if (watchers.includes("bells")) await this.bells.check(db, this.registeredAt, began);
    if (watchers.includes("log")) await this.log.noteSettled(name, db, began);
    if (!watchers.includes("chain")) return;
    const digest = await this.digestOf(db);
    world.trace?.("", `${name} settled, and the digest is ${JSON.stringify(digest)}`);
    for (const cell of world.cells) world.noteRead(`${name}(settled ${cell})`, began, cell, digest[cell]);
  }

  /** False if a change was set aside. Once the faults have stopped, it is put back and awaited. */
  async settle(db: Database, options?: WaitOptions): Promise<boolean> {
    const { world } = this;
    const began = world.now();
    try {
      await db.settled(options);
      return true;
    } catch (error) {
      if ((error as { code?: string }).code !== "OBSERVER_FAILED" || !world.settings.handlerFailures) throw error;
      await this.checkFailures(db, true, world.healed ? began : 0);
      return world.healed && this.settle(db, options);
    }
  }

  /** Only a handler's own errors set a change aside, and only for the value that the cell still has at `since`. */
  async checkFailures(db: Database, retry: boolean, since = 0): Promise<void> {
    const { world } = this;
    await checkListing(world, db, "observers");
    const [failures, statuses] = await Promise.all([collect(db.failures()), db.observers()]);
    for (const { observer, table, row, column, attempts, error } of failures) {
      const cell = `${row}/${column}`;
      if (attempts < maxAttempts || !error.startsWith(failsOn))
        world.violate("observer", `${observer} set ${cell} aside after ${attempts} attempts: ${error}`);
      else if (table === "lists")
        world.noteRead(`${observer}(failed ${world.now()})`, since, cell, error.slice(failsOn.length) || undefined);
    }
    const twice = statuses.find(({ name }, index) => statuses.findIndex((other) => other.name === name) < index);
    if (twice) world.violate("observer", `${twice.name} is registered twice`);
    if (retry)
      await db.retryFailures(this.log.removals.length === 0 && !world.healed ? failures[0]?.observer : undefined);
  }

  /** In a store at rest, the chain has copied the lists to its very end. */
  async checkChain(db: Database): Promise<void> {
    if (!this.watchers.includes("chain")) return;
    const lists = JSON.stringify(await readTexts(db, this.tables.lists));
    const end = JSON.stringify(await this.digestOf(db));
    if (end !== lists) this.world.violate("observer", `the chain made ${end} of ${lists}`);
  }

  /** Nothing waits, and each observer can be removed once. */
  async removeAll(db: Database): Promise<void> {
    for (const { name, backfilled, failed } of await db.observers()) {
      if (!backfilled || failed > 0) this.world.violate("observer", `${name} is not done after settled`);
      const answers = [await db.removeObserver(name), await db.removeObserver(name)];
      if (String(answers) !== "true,false") this.world.violate("observer", `removing ${name} twice gave ${answers}`);
    }
  }

  private async digestOf(db: Database): Promise<Record<string, string>> {
    return JSON.parse((await db.transaction((tx) => tx.get(this.tables.digest, "all", "lists"))) ?? "{}");
  }

  private define(process: VirtualProcess, logVersion: number, watchers: Watcher[]): Observer[] {
    const { world } = this;
    const { handlerFailures = 0, handlerMs } = world.settings;
    const begin = async (value = "") => {
      world.transactions++;
      if (world.healed) return;
      if (handlerMs) await process.sleep(process.random() ** 2 * handlerMs);
      if (handlerFailures && process.random() < 0.1) throw new world.library.RetryLater(process.random() * 200);
      if (process.random() < handlerFailures) throw new Error(failsOn + value.trimStart());
    };
    return watchers.flatMap((name) => {
      if (name === "chain") return this.chain(begin);
      return name === "log" ? this.log.observer(begin, logVersion) : this.bells.observer(begin);
    });
  }

  private chain(begin: (value?: string) => Promise<void>): Observer[] {
    const { world } = this;
    const { observer, everyColumn } = world.library;
    const { lists, mirror, relay, digest } = this.tables;
    const copy = (name: string, from: Texts, to: Texts) =>
      observer(name, from, everyColumn, async (tx, { row, column, value, previous }) => {
        await begin(value);
        const [source, copied] = await Promise.all([tx.get(from, row, column), tx.get(to, row, column)]);
        if (value !== source || previous !== copied || (value !== undefined && value === previous)) {
          const facts = JSON.stringify({ value, previous, source, copied });
          world.violate("observer", `${name} ran for ${row}/${column} with ${facts}`);
        }
        const { writesBack } = world.settings;
        for (const table of from === mirror && writesBack ? [from, to] : [to]) {
          if (value === undefined) tx.delete(table, row, column);
          else tx.set(table, row, column, value);
        }
        if (from === mirror && writesBack === "flushing") await tx.flush();
        if (to === relay) tx.notify(digest, "all", "due");
      });
    return [
      copy("mirror", lists, mirror),
      copy("relay", mirror, relay),
      observer("digest", digest, "due", async (tx) => {
        await begin();
        tx.set(digest, "all", "lists", JSON.stringify(await textsOf(tx, relay)));
      }),
    ];
  }
}
