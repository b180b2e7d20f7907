import type { Answer, Operation, Page, Scan, ScanRow, Store } from "../../src/store/contract.js";
import { scanAfter } from "../../src/store/key-range.js";
import { Random } from "../checker/random.js";
import { describeAnswer, describeCall } from "./describe.js";
import type { Fault } from "./scenario.js";
import type { VirtualProcess } from "./virtual-time.js";
import type { World } from "./world.js";

/** The faults that befall a client rather than a call. */
export interface Victim {
  leave(how: "crash" | "close", downMs: number): void;
  cancel(): void;
}

type Answers = (Answer | Error)[];

const failure = new Error("injected fault");

/** The network between one process and the store. Here every fault strikes. */
export class Link implements Store {
  random = new Random(0);
  /** Its process has died. */
  cut = false;
  private armed: { fault: Fault; skip: number; victim: Victim }[] = [];
  private downUntilMs = 0;

  constructor(
    private readonly world: World,
    private readonly name: string,
    private readonly process: VirtualProcess,
  ) {}

  arm(fault: Fault, victim: Victim): void {
    this.armed.push({ fault, skip: fault.skip, victim });
  }

  heal(): void {
    this.armed = [];
  }

  async connect() {
    return { maxKeyBytes: 1000, ordered: this.world.settings.declaredOrdered };
  }

  async close() {}

  run(namespace: string, operations: readonly Operation[]): Promise<Answers> {
    if (this.cut) return Promise.reject(new this.world.library.PercolatorError("CLOSED", "The process is dead."));
    return new Promise((resolve) => {
      const batch: Batch = { namespace, operations, answers: operations.map(() => failure), resolve };
      const all = operations.map((_, index) => index);
      if (this.world.time.nowMs < this.downUntilMs) return this.reply(batch, 0);
      const struck = this.armed.length > 0 ? this.nextFault(operations) : undefined;
      if (struck) void this.strike(batch, struck, this.divide(struck.fault, operations, all));
      else this.send(batch, all, 0, true, () => this.reply(batch, 0));
    });
  }

  private reply({ answers, resolve }: Batch, heldMs: number): void {
    this.process.after(heldMs + this.tripMs(), () => resolve(answers));
  }

  private nextFault(operations: readonly Operation[]) {
    const index = this.armed.findIndex((armed) => {
      const { on } = armed.fault;
      return (!on || operations.some((operation) => on.test(describeCall(operation)))) && armed.skip-- <= 0;
    });
    return index < 0 ? undefined : this.armed.splice(index, 1)[0];
  }

  /** In an ordered store a fault takes the rest of the batch with it. */
  private divide({ partial, on }: Fault, operations: readonly Operation[], all: number[]): Division {
    if (!partial) return { spared: [], hit: all };
    const isHit = operations.map((operation) => (on ? on.test(describeCall(operation)) : this.random.chance(0.4)));
    if (this.world.settings.ordered && isHit.includes(true)) isHit.fill(true, isHit.indexOf(true));
    return { spared: all.filter((index) => !isHit[index]), hit: all.filter((index) => isHit[index]) };
  }

  private async strike(batch: Batch, { fault, victim }: { fault: Fault; victim: Victim }, { spared, hit }: Division) {
    const { kind, ms } = fault;
    const { world, process } = this;
    const send = (indexes: number[], delayMs: number, heard: boolean) =>
      new Promise<void>((resolve) =>
        indexes.length > 0 ? this.send(batch, indexes, delayMs, heard, resolve) : resolve(),
      );
    world.struck(this.name, fault);
    await send(spared, 0, true);
    if (kind === "cancel") victim.cancel();
    if (kind === "clock-ahead" || kind === "clock-back") process.skewMs += kind === "clock-ahead" ? ms : -ms;
    if (kind === "pause-before" || kind === "pause-after") process.pause(ms);
    if (kind === "crash-before" || kind === "crash-after") victim.leave("crash", ms);
    if (kind === "close") victim.leave("close", ms);
    if (kind === "outage") this.downUntilMs = Math.max(this.downUntilMs, world.time.nowMs + ms);
    switch (kind) {
      case "lost-request":
      case "crash-before":
        break;
      case "lost-reply":
      case "outage":
        await send(hit, 0, false);
        break;
      case "late":
        void send(hit, ms, false);
        break;
      case "duplicate":
        await send(hit, 0, true);
        void send(hit, ms, false);
        break;
      case "resent":
        await send(hit, 0, false);
        await send(hit, ms, true);
        break;
      default:
        await send(hit, kind === "slow-request" || kind === "pause-before" ? ms : 0, true);
    }
    this.reply(batch, kind === "slow-reply" ? ms : 0);
  }

  private tripMs(): number {
    const { latencyMs, roughness } = this.world.settings;
    return latencyMs * (0.5 + this.random.next()) * (this.random.chance(roughness) ? 5 : 1);
  }

  /** Carries some of a batch's calls to the store. Other clients' calls may come between any two of them. */
  private send(batch: Batch, indexes: number[], delayMs: number, heard: boolean, done: () => void): void {
    const legs = this.world.settings.ordered ? this.inOrder(indexes) : this.inAnyOrder(indexes);
    this.travel({ batch, legs, heard, done }, delayMs);
  }

  private travel(trip: Trip, delayMs: number): void {
    const { time, store, settings } = this.world;
    const { namespace, operations } = trip.batch;
    const leg = trip.legs.shift();
    if (!leg) {
      trip.done();
      return;
    }
    time.after(delayMs + leg.afterMs, () => {
      const calls = leg.part.map((index) => operations[index] as Operation);
      const [first] = calls;
      const torn = calls.length === 1 && "limit" in first && this.random.chance(settings.roughness);
      void (torn ? this.scanBadly(namespace, first) : store.run(namespace, calls)).then((results) => {
        this.land(trip, leg, results);
        this.travel(trip, -leg.afterMs);
      });
    });
  }

  private land({ batch, heard }: Trip, { part }: Leg, results: Answers): void {
    for (let at = 0; at < part.length; at++) {
      const call = batch.operations[part[at]];
      if (heard) batch.answers[part[at]] = results[at];
      this.world.trace?.(
        this.name,
        `  ${describeCall(call)} → ${describeAnswer(call, results[at])}${heard ? "" : " (unheard)"}`,
      );
    }
  }

  private inOrder(indexes: number[]): Leg[] {
    const afterMs = this.tripMs();
    if (!this.random.chance(2 * this.world.settings.roughness)) return [{ afterMs, part: indexes }];
    return indexes.map((index, at) => ({ afterMs: afterMs * (1 + at / 2), part: [index] }));
  }

  /** As to three shards, which do not keep the order of their calls either. */
  private inAnyOrder(indexes: number[]): Leg[] {
    if (indexes.length === 1) return [{ afterMs: this.tripMs(), part: indexes }];
    const shards: (Leg | undefined)[] = [];
    for (const index of indexes) {
      const shard = this.random.integer(0, 2);
      shards[shard] ??= { afterMs: this.tripMs(), part: [] };
      shards[shard].part.splice(this.random.integer(0, shards[shard].part.length), 0, index);
    }
    return shards.filter((leg) => leg !== undefined).sort((a, b) => a.afterMs - b.afterMs);
  }

  /** A short page, or one whose records change while it is read. */
  private async scanBadly(namespace: string, scan: Scan | ScanRow): Promise<[Page]> {
    const { store, time } = this.world;
    const limit = this.random.integer(1, Math.min(scan.limit, 3));
    const [start] = (await store.run(namespace, [{ ...scan, limit }])) as [Page];
    if (!start.more || limit === scan.limit || this.random.chance(0.3)) return [start];
    await time.sleep(3 * this.tripMs());
    const rest = { ...scanAfter(scan, start.records[limit - 1]), limit: scan.limit - limit };
    const [end] = (await store.run(namespace, [rest])) as [Page];
    return [{ records: [...start.records, ...end.records], more: end.more }];
  }
}

interface Batch {
  namespace: string;
  operations: readonly Operation[];
  answers: Answers;
  resolve(answers: Answers): void;
}

interface Trip {
  batch: Batch;
  legs: Leg[];
  /** Whether its answers go back to the client. */
  heard: boolean;
  done(): void;
}

interface Division {
  spared: number[];
  hit: number[];
}

interface Leg {
  afterMs: number;
  part: number[];
}
