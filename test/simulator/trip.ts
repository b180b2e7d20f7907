import type { Answer, Operation, Page, Scan, ScanRow } from "../../src/store/contract.js";
import { scanAfter } from "../../src/store/key-range.js";
import type { Random } from "../checker/random.js";
import { describeAnswer, describeCall } from "./describe.js";
import { damaged } from "./disguises.js";
import type { Link } from "./link.js";
import type { SimulatedStore } from "./store.js";
import type { World } from "./world.js";

/** Who sent a call, and how things stood with that client then. */
export interface Origin {
  link: Link;
  wallMs: number;
  /** No fault had struck it for some time. */
  isCalm: boolean;
}

export interface Batch extends Origin {
  store: SimulatedStore;
  operations: readonly Operation[];
  answers: (Answer | Error)[];
}

/** Where a trip starts. */
export interface Sender {
  readonly world: World;
  readonly name: string;
  readonly random: Random;
  tripMs(): number;
  outboundMs(): number;
}

/** Calls that reach the store at one moment. */
interface Leg {
  afterMs: number;
  part: number[];
}

/** Carries some of a batch's calls to the store. Other clients' calls may come between any two of them. */
export class Trip {
  private readonly legs: Leg[];
  private landed = 0;

  /** `heard` says whether the answers go back to the client. `done` must settle no promise. */
  constructor(
    private readonly sender: Sender,
    private readonly batch: Batch,
    indexes: number[],
    private readonly heard: boolean,
    private readonly done: () => void,
  ) {
    this.legs = sender.world.settings.ordered ? inOrder(sender, indexes) : inAnyOrder(sender, indexes);
  }

  start(delayMs: number): void {
    if (this.landed === this.legs.length) this.done();
    else this.sender.world.time.quietlyAfter(delayMs + this.legs[this.landed].afterMs, this.arrive);
  }

  private readonly arrive = (): void => {
    const { world, random } = this.sender;
    const { part } = this.legs[this.landed];
    const { operations, store } = this.batch;
    const first = operations[part[0]];
    const isScan = first.kind === "scan" || first.kind === "scanRow";
    if (part.length === 1 && isScan && random.chance(world.settings.roughness)) this.scanBadly(part[0], first);
    else {
      for (const index of part) this.land(index, store.take(operations[index], this.batch));
      this.goOn();
    }
  };

  private goOn(): void {
    this.start(-this.legs[this.landed++].afterMs);
  }

  private land(index: number, answer: Answer): void {
    const { batch, heard, sender } = this;
    const call = batch.operations[index];
    if (heard) batch.answers[index] = batch.link.damage ? damaged(batch.link.damage, call, answer) : answer;
    if (heard) batch.store.referee?.heard(batch.link, call, answer);
    sender.world.trace?.(
      sender.name,
      `  ${describeCall(call)} → ${describeAnswer(call, answer)}${heard ? "" : " (unheard)"}`,
    );
  }

  /** A short page, or one whose records change while it is read. */
  private scanBadly(index: number, scan: Scan | ScanRow): void {
    const { world, random } = this.sender;
    const limit = random.integer(1, Math.min(scan.limit, 3));
    const { store } = this.batch;
    const start = store.apply({ ...scan, limit }) as Page;
    const end = (page: Page) => {
      this.land(index, page);
      this.goOn();
    };
    if (!start.more || limit === scan.limit || random.chance(0.3)) end(start);
    else {
      world.time.quietlyAfter(3 * this.sender.tripMs(), () => {
        const rest = store.apply({
          ...scanAfter(scan, start.records[limit - 1]),
          limit: scan.limit - limit,
        }) as Page;
        end({ records: [...start.records, ...rest.records], more: rest.more });
      });
    }
  }
}

function inOrder(sender: Sender, indexes: number[]): Leg[] {
  const afterMs = sender.outboundMs();
  if (!sender.random.chance(2 * sender.world.settings.roughness)) return [{ afterMs, part: indexes }];
  return indexes.map((index, at) => ({ afterMs: afterMs + at * sender.world.settings.latencyMs, part: [index] }));
}

/** As to three shards, which do not keep the order of their calls either. */
function inAnyOrder(sender: Sender, indexes: number[]): Leg[] {
  if (indexes.length === 1) return [{ afterMs: sender.outboundMs(), part: indexes }];
  const { random } = sender;
  const shards: (Leg | undefined)[] = [undefined, undefined, undefined];
  const legs: Leg[] = [];
  for (const index of indexes) {
    const shard = random.integer(0, 2);
    const leg = shards[shard];
    if (leg) swapLast(leg.part, random.integer(0, leg.part.push(index) - 1));
    else {
      shards[shard] = { afterMs: sender.outboundMs(), part: [index] };
      insertByTime(legs, shards[shard]);
    }
  }
  return legs;
}

function swapLast(items: number[], at: number): void {
  const last = items[items.length - 1];
  items[items.length - 1] = items[at];
  items[at] = last;
}

function insertByTime(legs: Leg[], leg: Leg): void {
  let at = legs.length;
  for (; at > 0 && legs[at - 1].afterMs > leg.afterMs; at--) legs[at] = legs[at - 1];
  legs[at] = leg;
}
