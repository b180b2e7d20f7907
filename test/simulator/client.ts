import type { Database, Worker } from "../../src/index.js";
import { parseName } from "../../src/resolve/transaction-name.js";
import type { Attempt } from "../checker/history.js";
import type { Plan } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { type Hooks, isExpected, Recorder } from "../checker/recorder.js";
import { describeSeen } from "./describe.js";
import { inspect } from "./inspections.js";
import { visitIsland } from "./islands/index.js";
import { Link, type Victim } from "./link.js";
import type { Action, Recipe, Task } from "./scenario.js";
import { callService } from "./service.js";
import type { VirtualProcess } from "./virtual-time.js";
import type { Workload } from "./workload.js";
import { addCounts, type World } from "./world.js";

/** The library's default. Once the faults have stopped, nothing may take that long. */
export const patientMs = 30_000;

/** One life of a client: a process with an open database. */
export class Client {
  readonly link: Link;
  readonly process: VirtualProcess;
  /** It has crashed or is closing. */
  gone = false;
  db!: Database;
  recorder!: Recorder;
  readonly workers = new Map<Recipe | "observers", Promise<Worker>>();
  private workerEpoch = 0;
  private unknownsHeard = 0;

  constructor(
    private readonly world: World,
    readonly name: string,
    private readonly workload: Workload,
  ) {
    const random = new Random(world.scenario.seed, world.processes.length + 1);
    this.process = world.newProcess(random.integer(0, 2 ** 30));
    if (!world.healed) this.process.skewMs = (world.settings.skewMs ?? 0) * (2 * random.next() - 1);
    this.process.lag = world.settings.lag ?? 1;
    this.link = new Link(world, name, this.process, () => this.checkSteps(1));
  }

  async open(): Promise<this> {
    const { library, now, moments } = this.world;
    this.db = await this.connect();
    if (this.world.settings.placing) await this.workload.places.join(this);
    const record = (attempt: Attempt) => this.record(attempt);
    const { sleep } = this.process;
    const freeze = (ms: number) => void (this.world.healed || this.gone || this.link.freeze(ms));
    this.recorder = new Recorder({ db: this.db, lists: library.table("lists"), now, sleep, freeze, record, moments });
    return this;
  }

  /** A database over this client's link. One that is opened after the faults is patient, and collects when told to. */
  connect(namespace?: string, stores = this.world.settings.place ?? {}): Promise<Database> {
    const { library, settings, healed } = this.world;
    const { lockTtlMs, retentionMs, timeoutMs, commit } = settings;
    const tuning = healed ? { ...settings.tuning, ...settings.lastTuning } : settings.tuning;
    const limits = healed ? { retentionMs: Infinity } : { retentionMs, timeoutMs, commit };
    return library.open(this.link, {
      runtime: this.process,
      namespace,
      place: Object.fromEntries(Object.entries(stores).map(([table, store]) => [table, this.link.to(store)])),
      tuning,
      lockTtlMs,
      onError: (error) => this.workload.excuses.hearOf(this, error),
      ...limits,
    });
  }

  async close(): Promise<void> {
    const leaving = this.workload.places.leave(this);
    await this.db[this.name.length > 1 ? Symbol.asyncDispose : "close"]();
    await leaving;
    const { storeRequests, storeOperations, open, ...counters } = this.db.stats();
    addCounts(this.world.counts, counters);
    const isPlain = this.world.scenario.tasks.every(({ action }) =>
      ["transaction", "glance", "gc", "outcome"].includes(action.kind),
    );
    if (isPlain && !this.gone && counters.unknownCommits > this.unknownsHeard)
      this.world.violate("retry", `${this.name} kept an unknown outcome from its caller`);
    if (open > 0 && !this.gone) this.world.violate("leftover", `${this.name} closed with ${open} transactions open`);
  }

  /**
   * After a crash nothing that it does is heard of. It is left to run down all the same, since a savepoint that never
   * ends would slow every promise of the simulator's process for good.
   */
  leave(how: "crash" | "close"): Promise<void> {
    this.gone = true;
    this.link.cut = how === "crash";
    this.link.calmAtMs = Infinity;
    this.link.heal();
    return this.close();
  }

  perform({ name, seed, action, faults, joins }: Task, leave: Victim["leave"]): Promise<unknown> {
    const abort = faults.some(({ kind }) => kind === "cancel") ? new AbortController() : undefined;
    this.link.random = new Random(seed);
    const victim = { leave, cancel: () => abort?.abort() };
    const due = (isRerun: boolean) =>
      faults.filter(({ atRerun = false, atReturn }) => atRerun === isRerun && !atReturn);
    const hooks: Hooks = {
      onRerun: () => {
        if (!this.gone) this.link.arm(due(true), victim, true);
      },
      onReturn: (runs) => {
        const fault = faults.find(({ atReturn, atRerun }) => atReturn && runs === (atRerun ? 2 : 1));
        if (fault) this.process.interrupt(fault.skip, victim.cancel);
      },
    };
    this.link.arm(due(false), victim, joins);
    this.world.trace?.(
      this.name,
      `${name} starts: ${JSON.stringify(action.kind === "transaction" ? action.plan : action, terse)}`,
    );
    const startedMs = this.world.time.nowMs;
    return this.act(name, action, abort?.signal, hooks).then(
      () => this.checkSteps(0),
      (error) => {
        const isExcused = this.link.cut || (this.gone && (error as { code?: string }).code === "CLOSED");
        const { time, calmAtMs, settings } = this.world;
        // No fault explains a failure that comes so long after the last, and after the locks that it left have expired.
        const isOverdue =
          time.nowMs - Math.max(startedMs, calmAtMs, this.workload.loans.lastHoldEndMs) > 2000 + 2 * settings.lockTtlMs;
        if (!isExcused && ((isOverdue && error.code === "TIMEOUT") || !isExpected(error))) this.world.fail(error);
      },
    );
  }

  /** `excepted` counts the transactions that are open and have sent no step that is still undecided. */
  private checkSteps(excepted: number): void {
    const steps = this.world.referee?.steps;
    if (this.gone || !steps?.hasSent(this.link)) return;
    const { open, unknownCommits } = this.db.stats();
    if (open === excepted && unknownCommits === 0) steps.checkSettled(this.link);
  }

  async mustCommit(name: string, plan: Plan): Promise<void> {
    const attempt = await this.recorder.run(name, { timeoutMs: patientMs, ...plan });
    if (attempt?.outcome !== "committed")
      this.world.violate("stuck", `${name} failed for no reason: ${attempt?.error}`);
  }

  async stopWorker(which: Recipe | "observers"): Promise<void> {
    const starting = this.workers.get(which);
    this.workers.delete(which);
    await (await starting)?.[this.name < "W" ? "close" : Symbol.asyncDispose]();
  }

  private async act(name: string, action: Action, signal: AbortSignal | undefined, hooks: Hooks): Promise<unknown> {
    const { db, recorder, world, process } = this;
    const { observers, counter, outbox, people, places, backups, excuses } = this.workload;
    const transact = (id: string, plan: Plan) =>
      excuses.watch(this, id, plan, signal, () => recorder.run(id, plan, signal, hooks));
    switch (action.kind) {
      case "transaction":
        if (action.mustCommit) return this.mustCommit(name, action.plan);
        if (action.twice) await transact(`${name}-0`, action.plan);
        return transact(name, action.plan);
      case "gc":
        this.link.spoil(action.meetsDamage ? this.link.random.integer(1, 2 ** 30) : 0);
        return excuses
          .collecting(action.keepMs, db.gc({ keepMs: action.keepMs, signal }))
          .finally(() => this.link.spoil(0));
      case "glance":
        return recorder.glance(name, action.cell);
      case "watch":
        return void this.workload.watches.watch(this, action);
      case "service":
        return callService(world, this, action);
      case "island":
        return visitIsland(world, name, action.visit);
      case "startIdler":
        return db.startWorker([]);
      case "lend":
      case "readLoans":
        return this.workload.loans.act(this, action, signal);
      case "outcome":
        return Promise.all(world.unknown.slice(-3).map((attempt) => recorder.settle(attempt)));
      case "startWorker":
        // A worker does not take up an observer that was removed and registered again.
        if (this.workerEpoch < observers.log.removals.length) void this.stopWorker("observers").catch(() => {});
        this.workerEpoch = observers.log.removals.length;
        return this.startWorker("observers", () => observers.start(db, action, process));
      case "stopWorker":
        return this.stopWorker("observers");
      case "removeLog":
        return process.random() < (this.world.settings.rebuilds ?? 0)
          ? observers.replaceLog(db, process)
          : observers.log.remove(db);
      case "failures":
        return observers.checkFailures(db, action.retry);
      case "ring":
        return observers.bells.ring(name, db, action, signal);
      case "readMarks":
        return observers.bells.readMarks(db);
      case "settled":
        return observers.checkSettled(name, db, { timeoutMs: 2 * world.settings.lockTtlMs, signal });
      case "startRecipe":
        return this.startWorker(action.recipe, () => this.workload[action.recipe].start(this, action.concurrency));
      case "count":
        return counter.add(this, action, signal);
      case "readCount":
        return counter.read(db, action.key);
      case "enqueue":
        return outbox.enqueue(this, action, signal);
      case "index":
        return people.change(this, action, signal);
      case "readIndex":
        return people.check(db);
      case "pair":
        return places.write(name, this, action);
      case "readPairs":
        return places.read(this, action);
      case "place":
        return places.place(this, action);
      case "writeRows":
      case "buildIndexes":
      case "readPages":
      case "drop":
        return this.workload.indexed.act(this, action, signal);
      case "backup":
        return backups.take(name, this, action);
      case "inspect":
        return inspect(world, name, db, action);
    }
  }

  private startWorker(which: Recipe | "observers", start: () => Promise<Worker>): Promise<Worker> {
    const starting = this.workers.get(which) ?? start();
    this.workers.set(which, starting);
    starting.catch(() => this.workers.get(which) === starting && this.workers.delete(which));
    return starting;
  }

  private checkAborted({ id, transaction: name }: Attempt): void {
    const transaction = this.world.referee?.book.named(parseName(name as string).startTs);
    if (transaction?.primary && transaction.fate === "open")
      this.world.violate("rule", `${id} was called aborted, and could still commit`);
  }

  private record(attempt: Attempt): void {
    const { history, unknown, trace } = this.world;
    if (this.link.cut) return;
    const before = history.get(attempt.id);
    history.set(attempt.id, { ...attempt });
    if (!before) this.world.transactions++;
    if (attempt.transaction !== undefined && !attempt.verdicts) {
      unknown.push(attempt);
      this.unknownsHeard++;
    }
    if (attempt.verdicts?.at(-1)?.answer === "aborted") this.checkAborted(attempt);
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
