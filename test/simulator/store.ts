import type { Answer, Atomic, Key, Operation, Put, StoredRecord, Swap } from "../../src/store/contract.js";
import { compareKeys } from "../../src/store/key-range.js";
import { Records } from "../../src/store/memory/records.js";
import { describeAnswer, describeCall, isRoutine, readsLeases } from "./describe.js";
import type { Referee } from "./referee/index.js";
import type { Origin } from "./trip.js";
import { epochMs } from "./virtual-time.js";
import type { World } from "./world.js";

type Sent<Call> = { call: Call; origin: Origin; echoes?: number };

/** Each echo may be undone in its turn, which would otherwise go on for as long as the faults. */
const maxEchoes = 2;

/** One namespace: the memory store without its promises and copies, and with the faults that no one client causes. */
export class SimulatedStore {
  /** How far its clock has been set forward. */
  aheadMs = 0;
  private readonly records = new Records(
    (value) => value,
    () => Math.floor(epochMs + this.world.time.nowMs + this.aheadMs),
  );
  /** For each key, the calls that would make its record again if they came once more. */
  private readonly makers = new Map<string, Sent<Put | Swap>[]>();
  /** The commits in one phase so far, whether or not they were applied. */
  private readonly steps: Sent<Atomic>[] = [];

  constructor(
    private readonly world: World,
    readonly isHome: boolean,
    readonly referee: Referee | undefined,
  ) {}

  peek({ row, column }: Key): StoredRecord | undefined {
    return this.records.apply({ kind: "get", row, column }) as StoredRecord | undefined;
  }

  /** A client's call has arrived. */
  take(operation: Operation, origin: Origin): Answer {
    const { settings, healed } = this.world;
    const answer = this.carryOut(operation, origin);
    if (settings.echoes && !healed) this.echo(operation, origin, answer, settings.echoes);
    return answer;
  }

  apply(operation: Operation): Answer {
    const { settings, healed } = this.world;
    if (settings.hiddenLeases && !healed && readsLeases(operation)) return { records: [], more: false };
    return this.records.apply(operation);
  }

  private carryOut(operation: Operation, origin: Origin): Answer {
    const answer = this.apply(operation);
    if (answer) this.referee?.saw(this, operation, answer, origin);
    return answer;
  }

  /** A late duplicate matters most once its record is gone or replaced, so that is when one comes. */
  private echo(operation: Operation, origin: Origin, answer: Answer, chance: number): void {
    const { random } = this.world;
    if (operation.kind === "atomic") this.steps.push({ call: operation, origin });
    const isMaker = operation.kind === "put" || (operation.kind === "swap" && operation.expected === undefined);
    if (!isMaker && operation.kind !== "remove") return;
    const key = `${operation.row}\0${operation.column}`;
    const makers = this.makers.get(key) ?? [];
    if (isMaker) this.makers.set(key, [...makers.slice(-3), { call: operation, origin }]);
    const isRemoved = operation.kind === "remove" && answer;
    const isUndone = operation.kind === "put" || isRemoved;
    if (isUndone && makers.length > 0 && random.chance(isRoutine(operation) ? chance / 20 : chance))
      this.sendAgain(random.pick(makers));
    if (!isRemoved) return;
    for (const step of this.steps) if (needsAbsent(step.call, operation) && random.chance(chance)) this.sendAgain(step);
  }

  private sendAgain(sent: Sent<Operation>): void {
    const { world } = this;
    const { call, origin, echoes = 0 } = sent;
    if (echoes === maxEchoes) return;
    sent.echoes = echoes + 1;
    const ms = Math.ceil(world.random.next() ** 3 * 30 * world.settings.latencyMs);
    world.struck("", { kind: "duplicate", ms, skip: 0 });
    world.time.quietlyAfter(ms, () => {
      const again = this.carryOut(call, origin);
      world.trace?.("", `  ${describeCall(call)} → ${describeAnswer(call, again)} (unheard)`);
    });
  }
}

/** Whether the step may hold again once this record is gone. */
function needsAbsent({ guards, swaps, ranges }: Atomic, key: Key): boolean {
  return (
    [...guards, ...swaps].some((guard) => guard.expected === undefined && compareKeys(guard, key) === 0) ||
    ranges.some(({ start, end }) => compareKeys(start, key) <= 0 && compareKeys(key, end) < 0)
  );
}
