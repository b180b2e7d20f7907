import type { Database, Worker } from "../../src/index.js";
import type { Attempt } from "../checker/history.js";
import type { Plan } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { isExpected, Recorder } from "../checker/recorder.js";
import { describeSeen } from "./describe.js";
import { Link, type Victim } from "./link.js";
import type { Observers } from "./observers.js";
import type { Action, Task } from "./scenario.js";
import { VirtualProcess } from "./virtual-time.js";
import { addCounts, type World } from "./world.js";

/** One life of a client: a process with an open database. */
export class Client {
  readonly link: Link;
  readonly process: VirtualProcess;
  /** It has crashed or is closing. */
  gone = false;
  db!: Database;
  recorder!: Recorder;
  worker: Promise<Worker> | undefined;

  constructor(
    private readonly world: World,
    readonly name: string,
    private readonly observers: Observers,
  ) {
    const seed = new Random(world.scenario.seed, ++world.processes).integer(0, 2 ** 30);
    this.process = new VirtualProcess(world.time, seed);
    this.link = new Link(world, name, this.process);
  }

  async open(retentionMs = this.world.settings.retentionMs): Promise<this> {
    const { library, settings, now } = this.world;
    const { lockTtlMs, tuning } = settings;
    this.db = await library.open(this.link, { runtime: this.process, tuning, lockTtlMs, retentionMs });
    const record = (attempt: Attempt) => this.record(attempt);
    this.recorder = new Recorder({
      db: this.db,
      lists: library.table("lists"),
      now,
      sleep: this.process.sleep,
      record,
    });
    return this;
  }

  async close(): Promise<void> {
    await this.db.close();
    const { storeRequests, storeOperations, open, ...counters } = this.db.stats();
    addCounts(this.world.counts, counters);
    if (open > 0 && !this.gone) this.world.violate("leftover", `${this.name} closed with ${open} transactions open`);
  }

  /**
   * After a crash nothing that it does is heard of. It is left to run down all the same, since a savepoint that never
   * ends would slow every promise of the simulator's process for good.
   */
  leave(how: "crash" | "close"): Promise<void> {
    this.gone = true;
    this.link.cut = how === "crash";
    this.link.heal();
    return this.close();
  }

  perform({ name, seed, action, faults }: Task, leave: Victim["leave"]): Promise<unknown> {
    const abort = faults.some(({ kind }) => kind === "cancel") ? new AbortController() : undefined;
    this.link.random = new Random(seed);
    for (const fault of faults) this.link.arm(fault, { leave, cancel: () => abort?.abort() });
    this.world.trace?.(
      this.name,
      `${name} starts: ${JSON.stringify(action.kind === "transaction" ? action.plan : action, terse)}`,
    );
    return this.act(name, action, abort?.signal).catch((error) => {
      const isExcused = this.link.cut || (this.gone && (error as { code?: string }).code === "CLOSED");
      if (!isExcused && !isExpected(error)) this.world.fail(error);
    });
  }

  async mustCommit(name: string, plan: Plan): Promise<void> {
    const attempt = await this.recorder.run(name, plan);
    if (attempt?.outcome !== "committed")
      this.world.violate("stuck", `${name} failed for no reason: ${attempt?.error}`);
  }

  private act(name: string, action: Action, signal: AbortSignal | undefined): Promise<unknown> {
    const { db, recorder, world, observers } = this;
    switch (action.kind) {
      case "transaction":
        return action.mustCommit ? this.mustCommit(name, action.plan) : recorder.run(name, action.plan, signal);
      case "gc":
        return db.gc({ keepMs: action.keepMs, signal });
      case "outcome":
        return Promise.all(world.unknown.slice(-3).map((attempt) => recorder.settle(attempt)));
      case "startWorker":
        this.worker ??= observers.start(db, action.concurrency, this.process).catch((error) => {
          this.worker = undefined;
          throw error;
        });
        return this.worker;
      case "ring":
        return observers.bells.ring(name, db, action, signal);
      case "stopWorker": {
        const { worker } = this;
        this.worker = undefined;
        return Promise.resolve(worker).then((started) => started?.close());
      }
      case "settled":
        return observers.checkSettled(name, db, { timeoutMs: 2 * world.settings.lockTtlMs, signal });
    }
  }

  private record(attempt: Attempt): void {
    const { history, unknown, trace } = this.world;
    if (this.link.cut) return;
    const before = history.get(attempt.id);
    history.set(attempt.id, { ...attempt });
    if (!before) this.world.transactions++;
    if (attempt.transaction !== undefined && !attempt.verdicts) unknown.push(attempt);
    if (!trace) return;
    const { id, operations, ended, outcome, error, verdicts } = attempt;
    if (!before) trace(this.name, `${id} did: ${operations.map(describeSeen).join(", ")}`);
    if (verdicts) trace(this.name, `${id} db.outcome: ${verdicts.at(-1)?.answer}`);
    else if (ended) trace(this.name, `${id} ${outcome}${error ? ` (${error})` : ""}`);
  }
}

function terse(_key: string, value: unknown): unknown {
  return value === false ? undefined : value;
}
