import { Deferred } from "../../src/base/listener.js";
import type { Answer, Operation, Store } from "../../src/store/contract.js";
import { isRead, needsRoom } from "../../src/store/room.js";
import { Random } from "../checker/random.js";
import { leads } from "./climate.js";
import { Described, siteOf } from "./describe.js";
import { raised } from "./disguises.js";
import type { Fault } from "./scenario.js";
import { type Batch, type Sender, Trip } from "./trip.js";
import type { VirtualProcess } from "./virtual-time.js";
import { Weather } from "./weather.js";
import type { World } from "./world.js";

/** The faults that befall a client rather than a call. */
export interface Victim {
  leave(how: "crash" | "close", downMs: number): void;
  cancel(): void;
}

type Answers = (Answer | Error)[];

const failure = new Error("injected fault");

/** The network between one process and the store. Here every fault strikes. */
export class Link implements Store, Sender {
  random = new Random(0);
  /** Its process has died. */
  cut = false;
  /** When the last fault that struck it will have run its course. */
  calmAtMs = -Infinity;
  /** Picks the heads that it reads as damaged. At 0, none. */
  damage = 0;
  hasMetDamage = false;
  private hangUntilMs = 0;
  private nextHang: { ms: number; skip: number; onStart: () => void } | undefined;
  private weather: { hazards: Weather; victim: Victim } | undefined;
  private armed: Armed[] = [];
  /** By the name of the store. The home has none. */
  private readonly downUntilMs = new Map<string, number>();
  private readonly others = new Map<string, Store>();
  private refusal = { server: "", untilMs: 0, isOfAll: false };
  /** The commits in one phase that it has sent, perhaps more than once. */
  private readonly steps = new Set<Operation>();
  private crawl = { untilMs: 0, stepMs: 0 };

  constructor(
    readonly world: World,
    readonly name: string,
    private readonly process: VirtualProcess,
    /** Called as a commit in one phase goes out. */
    private readonly beforeStep: () => void,
  ) {}

  /** The faults of a task that starts now. */
  arm(faults: readonly Fault[], victim: Victim, joins = false): void {
    const kept = this.armed.filter(({ fault }) => joins || !fault.site);
    this.armed = [...kept, ...faults.map((fault) => ({ fault, skip: fault.skip, victim, reads: new Set<string>() }))];
  }

  /** From now on the scenario's hazards strike it too. */
  expose(victim: Victim): void {
    const { hazards } = this.world.scenario;
    if (hazards.length > 0) this.weather = { hazards: new Weather(this.world, this.name), victim };
  }

  heal(): void {
    this.armed = [];
    this.weather = undefined;
  }

  async connect() {
    const { declaredOrdered, optional } = this.world.settings;
    return { maxKeyBytes: 1000, ordered: declaredOrdered, optional };
  }

  async close() {}

  /** The way to another store, with the same faults. An outage is of one store only. */
  to(name: string): Store {
    const run: Store["run"] = (namespace, operations) => this.run(`${namespace} ${name}`, operations, name);
    if (!this.others.has(name)) this.others.set(name, { connect: () => this.connect(), close: this.close, run });
    return this.others.get(name) as Store;
  }

  run(namespace: string, calls: readonly Operation[], server = ""): Promise<Answers> {
    const operations = this.world.settings.raised
      ? calls.map((call) => raised(call, leads.includes(this.name)))
      : calls;
    if (this.cut) return Promise.reject(new this.world.library.PercolatorError("CLOSED", "The process is dead."));
    if (this.nextHang && this.nextHang.skip-- === 0) {
      this.hangUntilMs = this.world.time.nowMs + this.nextHang.ms;
      this.nextHang.onStart();
    }
    const store = this.world.storeOf(namespace);
    const request: Request = {
      link: this,
      wallMs: this.process.wallMs(),
      isCalm: this.calmAtMs + this.world.settings.lockTtlMs < this.world.time.nowMs,
      store,
      server,
      operations,
      answers: operations.map(() => failure),
      replied: new Deferred(),
    };
    if (this.refuses(request)) {
      this.reply(request, this.tripMs());
      return request.replied.promise;
    }
    for (const step of operations) {
      if (step.kind !== "atomic" || step.swaps.length === 0 || this.steps.has(step)) continue;
      this.steps.add(step);
      if (namespace === "percolator") this.beforeStep();
      store.referee?.steps.sent(store, step, this);
    }
    const all = request.answers.map((_, index) => index);
    const isDown = this.world.time.nowMs < (this.downUntilMs.get(server) ?? 0);
    const struck = isDown ? undefined : (this.nextFault(operations) ?? this.nextHazard(operations));
    if (struck) void this.strike(request, struck, this.divide(struck, all));
    else if (isDown) this.reply(request, 0);
    else new Trip(this, request, all, true, () => this.reply(request, 0)).start(0);
    // The batcher sends from an event of its own, in which it does nothing else. A fault goes on in promises.
    this.world.time.markQuiet(!struck);
    return request.replied.promise;
  }

  tripMs(): number {
    const { latencyMs, roughness } = this.world.settings;
    return latencyMs * (0.5 + this.random.next()) * (this.random.chance(roughness) ? 5 : 1);
  }

  outboundMs(): number {
    const { untilMs, stepMs } = this.crawl;
    const leftMs = untilMs - this.world.time.nowMs;
    const hangMs = Math.max(0, this.hangUntilMs - this.world.time.nowMs);
    return this.tripMs() + hangMs + (leftMs > 0 ? Math.min(leftMs, this.random.next() ** 2 * stepMs) : 0);
  }

  /** A store may refuse a batch whole. */
  private refuses({ server, operations, answers }: Request): boolean {
    const { refusal, world } = this;
    if (world.time.nowMs >= refusal.untilMs || server !== refusal.server) return false;
    if (!operations.some((operation) => (refusal.isOfAll ? !isRead(operation) : needsRoom(operation)))) return false;
    answers.fill(new world.library.WriteRefused("The store is full."));
    return true;
  }

  spoil(salt: number): void {
    this.damage = salt;
    this.hasMetDamage ||= salt > 0;
  }

  /** After `skip` more batches, no call reaches the store for a while, and none fails. */
  hang(ms: number, skip: number, onStart: () => void): void {
    this.nextHang = { ms, skip, onStart };
  }

  /** The process stands still between two of its own steps. */
  freeze(ms: number): void {
    this.noteFault({ kind: "pause-after", ms, skip: 0 });
    this.process.pause(ms);
  }

  private noteFault(fault: Fault): void {
    this.world.struck(this.name, fault);
    this.calmAtMs = Math.max(this.calmAtMs, this.world.time.nowMs + fault.ms);
  }

  private reply({ answers, replied }: Request, heldMs: number): void {
    this.process.after(heldMs + this.tripMs(), () => replied.resolve(answers));
  }

  private nextHazard(operations: readonly Operation[]): Strike | undefined {
    const struck = this.weather?.hazards.strike(operations, this.random);
    return struck && this.weather && { ...struck, victim: this.weather.victim };
  }

  private nextFault(operations: readonly Operation[]): Strike | undefined {
    if (this.armed.length === 0) return undefined;
    const calls = operations.map((operation) => new Described(operation));
    let sites: string[] | undefined;
    for (const [index, armed] of this.armed.entries()) {
      const { on, site } = armed.fault;
      let isHit: boolean[];
      if (site) {
        sites ??= operations.map(siteOf);
        isHit = sites.map((each, at) => site.test(each) && !isReread(armed, operations[at]) && armed.skip-- === 0);
      } else isHit = calls.map((call) => !on || call.matches(on));
      if (!isHit.includes(true) || (!site && armed.skip-- > 0)) continue;
      this.armed.splice(index, 1);
      return { ...armed, isHit };
    }
    return undefined;
  }

  /** In an ordered store a fault takes the rest of the batch with it. */
  private divide({ fault, isHit }: Strike, all: number[]): Division {
    if (!fault.partial) return { spared: [], hit: all };
    if (this.world.settings.ordered && isHit.includes(true)) isHit.fill(true, isHit.indexOf(true));
    return { spared: all.filter((index) => !isHit[index]), hit: all.filter((index) => isHit[index]) };
  }

  private async strike(batch: Request, { fault, victim }: Strike, { spared, hit }: Division) {
    const { world, process } = this;
    const { kind, untilMs = 0 } = fault;
    let ms = Math.max(fault.ms, Math.ceil(untilMs - world.time.nowMs));
    const send = (indexes: number[], delayMs: number, heard: boolean) =>
      new Promise<void>((resolve) =>
        indexes.length > 0
          ? new Trip(this, batch, indexes, heard, () => world.time.after(0, resolve)).start(delayMs)
          : resolve(),
      );
    this.noteFault({ ...fault, ms });
    const dueMs = world.time.nowMs + 20 * world.settings.latencyMs;
    await send(spared, 0, true);
    // Another fault has held it up. It must still end about when it was noted to.
    if (world.time.nowMs > dueMs) ms = Math.max(Math.min(ms, 1), Math.ceil(ms - (world.time.nowMs - dueMs)));
    if (kind === "cancel") victim.cancel();
    if (kind === "clock-ahead" || kind === "clock-back") process.skewMs += kind === "clock-ahead" ? ms : -ms;
    if (kind === "pause-before" || kind === "pause-after") process.pause(ms);
    if (kind === "crash-before" || kind === "crash-after") victim.leave("crash", fault.ms);
    if (kind === "close") victim.leave("close", fault.ms);
    if (["outage", "blackout", "cut-off"].includes(kind))
      this.downUntilMs.set(batch.server, Math.max(this.downUntilMs.get(batch.server) ?? 0, world.time.nowMs + ms));
    if (kind === "full" || kind === "read-only")
      this.refusal = { server: batch.server, untilMs: world.time.nowMs + ms, isOfAll: kind === "read-only" };
    if (kind === "crawl")
      this.crawl = {
        untilMs: world.time.nowMs + ms,
        stepMs: ms * this.random.pick(fault.ms > 0 ? [0.2, 0.5, 1.5] : [0.03, 0.1]),
      };
    switch (kind) {
      case "lost-request":
      case "blackout":
      case "full":
      case "crash-before":
        break;
      case "lost-reply":
      case "outage":
      case "read-only":
        await send(hit, 0, false);
        break;
      case "late":
      case "cut-off":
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
}

interface Request extends Batch {
  server: string;
  replied: Deferred<Answers>;
}

interface Armed {
  fault: Fault;
  victim: Victim;
  skip: number;
  /** The records whose reads it has let pass. */
  reads: Set<string>;
}

/** Polling would otherwise use up what a fault lets pass. */
function isReread({ fault, reads }: Armed, operation: Operation): boolean {
  if (operation.kind !== "get" || fault.rereads) return false;
  const { size } = reads;
  return reads.add(`${operation.row}/${operation.column}`).size === size;
}

interface Strike {
  fault: Fault;
  victim: Victim;
  /** The calls that it strikes, if it is partial. */
  isHit: boolean[];
}

interface Division {
  spared: number[];
  hit: number[];
}
