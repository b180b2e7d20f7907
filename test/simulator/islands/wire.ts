import { sizeOf } from "../../../src/io/batch.js";
import type { Answer, ConnectOptions, Operation, Store, StoreTraits } from "../../../src/store/contract.js";
import { maxBatchOperations } from "../../../src/store/contract.js";
import type { SimulatedStore } from "../store.js";
import type { World } from "../world.js";

type Answers = (Answer | Error)[];

const created = new WeakSet<SimulatedStore>();

/** A way to a store with no chance in it, for visits that judge how long something takes. */
export class Wire implements Store {
  /** Each way. */
  delayMs = 1;
  /** Of both ways together. */
  bytesPerMs = Infinity;
  requests = 0;
  /** May answer a batch in the store's place. */
  intercept: ((batch: readonly Operation[]) => Answers | Promise<Answers> | undefined) | undefined;
  private freeAtMs = 0;

  constructor(
    private readonly world: World,
    readonly store: SimulatedStore,
    private readonly traits: Partial<StoreTraits>,
  ) {}

  async connect({ create }: ConnectOptions): Promise<StoreTraits> {
    if (create) await this.world.time.sleep(3 * this.delayMs).then(() => created.add(this.store));
    if (!this.store.isHome && !created.has(this.store))
      throw new this.world.library.PercolatorError("INVALID_ARGUMENT", "There is no such namespace.");
    const { declaredOrdered, optional } = this.world.settings;
    return { maxKeyBytes: 1000, ordered: declaredOrdered, optional, ...this.traits };
  }

  async close(): Promise<void> {}

  async run(_namespace: string, batch: readonly Operation[]): Promise<Answers> {
    this.requests++;
    if (!this.store.isHome && !created.has(this.store)) throw new Error("Nobody has created the namespace.");
    const records = batch.reduce((sum, call) => sum + (call.kind === "atomic" ? sizeOf(call).records : 1), 0);
    if (records > maxBatchOperations) this.world.violate("rule", `a batch had ${records} operations`);
    if (batch.some((call) => "limit" in call && call.limit > maxBatchOperations))
      this.world.violate("rule", "a scan asked for more than a page");
    await this.carry(batch);
    const answers = (await this.intercept?.(batch)) ?? this.apply(batch);
    await this.carry(answers);
    return answers;
  }

  apply(batch: readonly Operation[]): Answers {
    return batch.map((call) => this.store.apply(call));
  }

  /** Each batch is held, by this chance, for as long as many others take. */
  jitter(chance: number): this {
    const { random, time } = this.world;
    this.intercept = (batch) =>
      random.chance(chance) ? time.sleep(random.next() * 150).then(() => this.apply(batch)) : undefined;
    return this;
  }

  /** The next such call is held, for some milliseconds or until a promise resolves, and in an ordered store the rest of its batch too. */
  holdOnce(matches: (call: Operation) => boolean, until: number | Promise<unknown>): void {
    const { ordered = this.world.settings.declaredOrdered } = this.traits;
    this.intercept = (batch) => {
      const held = batch.findIndex(matches);
      if (held < 0) return undefined;
      this.mend();
      const waits = (at: number) => (ordered ? at >= held : at === held);
      const early = batch.map((call, at) => (waits(at) ? undefined : this.store.apply(call)));
      return (typeof until === "number" ? this.world.time.sleep(until) : until).then(() =>
        batch.map((call, at) => (waits(at) ? this.store.apply(call) : early[at])),
      );
    };
  }

  /** From now on it answers nothing. */
  silence(): void {
    this.intercept = () => new Promise(() => {});
  }

  /** Every call fails for this long. */
  cut(ms = Infinity): void {
    const untilMs = this.world.time.nowMs + ms;
    this.intercept = () => (this.world.time.nowMs < untilMs ? Promise.reject(new Error("injected fault")) : undefined);
  }

  /** Every call fails from the next batch with a swap on. That batch is applied first if it `lands`. */
  cutAtSwap(lands: boolean): void {
    this.intercept = (batch) => {
      if (!batch.some(({ kind }) => kind === "swap")) return undefined;
      if (lands) this.apply(batch);
      this.cut();
      return this.intercept?.(batch);
    };
  }

  mend(): void {
    this.intercept = undefined;
  }

  private carry(load: readonly unknown[]): Promise<void> {
    const { time } = this.world;
    const busyMs = this.bytesPerMs < Infinity ? bytesOf(load) / this.bytesPerMs : 0;
    this.freeAtMs = Math.max(this.freeAtMs, time.nowMs) + busyMs;
    return time.sleep(this.freeAtMs - time.nowMs + this.delayMs);
  }
}

function bytesOf(load: unknown): number {
  if (load instanceof Uint8Array) return load.length;
  return load && typeof load === "object" ? Object.values(load).reduce((sum, part) => sum + bytesOf(part), 0) : 0;
}
