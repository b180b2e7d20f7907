import { type Answer, type Operation, type Store, type StoreTraits, WriteRefused } from "percolator-kv";
import type { VirtualTime } from "../simulator/virtual-time.js";
import type { Match } from "./calls.js";
import type { Process } from "./process.js";
import type { Traps } from "./traps.js";

type Apply = (operation: Operation) => Promise<Answer | Error>;

function bytesIn(item: unknown): number {
  if (item instanceof Uint8Array) return item.length;
  return Object.values(typeof item === "object" ? (item ?? {}) : {}).reduce((sum, part) => sum + bytesIn(part), 0);
}

/** One operation, taken off the wire. The test decides when it lands, how often, and what its client hears. */
export class Intercepted {
  /** Resolves once the operation is in our hands, and the writes that travelled with it have landed. */
  readonly arrived: Promise<void>;
  operation: Operation | undefined;
  private arrive = () => {};
  private reply = (_answer: Answer | Error) => {};
  private landing: Promise<Answer | Error> | undefined;

  constructor(
    readonly match: Match,
    private readonly apply: Apply,
  ) {
    this.arrived = new Promise((resolve) => {
      this.arrive = resolve;
    });
  }

  /** Applies it, or a duplicate of it, and tells the client nothing. */
  async land() {
    await this.arrived;
    this.landing = this.apply(this.operation as Operation);
    return this.landing;
  }

  /** Gives the client the store's answer, applying the operation first if it has not landed. */
  async release() {
    const answer = await (this.landing ?? this.land());
    this.reply(answer);
  }

  /** Tells the client that the call failed. It may have landed, or may yet. */
  async fail() {
    await this.arrived;
    this.reply(new Error("connection reset"));
  }

  take(operation: Operation, afterBatch: (callback: () => void) => void) {
    this.operation = operation;
    afterBatch(this.arrive);
    return new Promise<Answer | Error>((resolve) => {
      this.reply = resolve;
    });
  }
}

export interface WireOptions {
  store: Store;
  time: VirtualTime;
  process: Process;
  traps: Traps;
  ordered: boolean;
  optional: StoreTraits["optional"];
  roundTripMs: number;
}

/** One client's way to the store, in virtual time. An unordered one applies each batch backwards. */
export class Wire implements Store {
  /** Every batch that the client has sent. */
  readonly batches: (readonly Operation[])[] = [];
  /** While false, every call fails without reaching the store. */
  connected = true;
  /** The link's speed in each direction. */
  bytesPerMs = Infinity;
  /** A batch with such an operation is refused whole, as a full Valkey does. */
  refuses: Match = () => false;
  private readonly busyUntilMs = { up: 0, down: 0 };
  private readonly waiting: Intercepted[] = [];
  private namespace = "";

  constructor(private readonly options: WireOptions) {}

  /** Catches the next operation that matches. If none does, the scene fails. */
  intercept(match: Match) {
    const trap = new Intercepted(match, this.apply);
    this.waiting.push(trap);
    this.options.traps.arm(trap);
    return trap;
  }

  /** Takes back the traps that have not fired, and counts them. For a test that then asserts on what did fire. */
  disarm() {
    const unfired = this.waiting.splice(0);
    for (const trap of unfired) this.options.traps.clear(trap);
    return unfired.length;
  }

  connect: Store["connect"] = async (options) => {
    this.namespace = options.namespace;
    const traits = await this.options.store.connect(options);
    return { ...traits, ordered: this.options.ordered, optional: this.options.optional };
  };

  run: Store["run"] = async (_namespace, operations) => {
    const { time, process, ordered, roundTripMs } = this.options;
    this.batches.push(operations);
    await time.sleep(roundTripMs / 2 + this.crossingMs("up", operations));
    const failure = this.connected ? WriteRefused : Error;
    const refusals = () =>
      operations.map(() => new failure(this.connected ? "the store is full" : "connection refused"));
    const answers = await (!this.connected || operations.some(this.refuses)
      ? refusals()
      : ordered
        ? this.inOrder(operations)
        : this.backwards(operations));
    await process.sleep(roundTripMs / 2 + this.crossingMs("down", answers));
    return answers;
  };

  close = async () => {};

  private readonly apply: Apply = async (operation) => (await this.options.store.run(this.namespace, [operation]))[0];

  private crossingMs(direction: "up" | "down", items: readonly unknown[]) {
    if (this.bytesPerMs === Infinity) return 0;
    const { nowMs } = this.options.time;
    const startMs = Math.max(nowMs, this.busyUntilMs[direction]);
    this.busyUntilMs[direction] = startMs + bytesIn(items) / this.bytesPerMs;
    return this.busyUntilMs[direction] - nowMs;
  }

  private async backwards(operations: readonly Operation[]) {
    const answers = operations.toReversed().map((operation) => this.caught(operation) ?? this.apply(operation));
    return (await Promise.all(answers)).reverse();
  }

  /** Reads and increments wait for a held operation. Writes overtake it, and the batch then counts as failed. */
  private async inOrder(operations: readonly Operation[]) {
    const answers: Promise<Answer | Error>[] = [];
    let held: Promise<unknown>[] = [];
    let isOvertaken = false;
    for (const operation of operations) {
      if (held.length > 0 && !["put", "swap", "remove", "atomic"].includes(operation.kind)) {
        await Promise.all(held);
        held = [];
      }
      isOvertaken ||= held.length > 0;
      const caught = this.caught(operation);
      if (caught) held.push(caught);
      answers.push(caught ?? this.apply(operation));
    }
    const all = await Promise.all(answers);
    return isOvertaken ? all.map(() => new Error("connection reset")) : all;
  }

  private caught(operation: Operation) {
    const index = this.waiting.findIndex((trap) => trap.match(operation));
    if (index < 0) return undefined;
    const [trap] = this.waiting.splice(index, 1);
    this.options.traps.clear(trap);
    return trap.take(operation, (callback) => this.options.time.after(0, callback));
  }
}
