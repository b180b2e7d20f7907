import type { Answer, Operation, Put, Swap } from "../../src/store/contract.js";
import { Records } from "../../src/store/memory/records.js";
import { describeAnswer, describeCall, isRoutine, readsLeases } from "./describe.js";
import type { World } from "./world.js";

/** One namespace: the memory store without its promises and copies, and with the faults that no one client causes. */
export class SimulatedStore {
  private readonly records = new Records(
    (value) => value,
    () => this.world.time.nowMs,
  );
  /** For each key, the calls that would make its record again if they came once more. */
  private readonly makers = new Map<string, (Put | Swap)[]>();

  constructor(private readonly world: World) {}

  apply(operation: Operation): Answer {
    const { settings, healed } = this.world;
    if (settings.hiddenLeases && !healed && readsLeases(operation)) return { records: [], more: false };
    const answer = this.records.apply(operation);
    if (settings.echoes && !healed) this.echo(operation, answer, settings.echoes);
    return answer;
  }

  /** A late duplicate matters most once its record is gone or replaced, so that is when one comes. */
  private echo(operation: Operation, answer: Answer, chance: number): void {
    const { world } = this;
    const isMaker = operation.kind === "put" || (operation.kind === "swap" && operation.expected === undefined);
    if (!isMaker && operation.kind !== "remove") return;
    const key = `${operation.row}\0${operation.column}`;
    const makers = this.makers.get(key) ?? [];
    if (isMaker) this.makers.set(key, [...makers.slice(-3), operation]);
    const isUndone = operation.kind === "put" || (operation.kind === "remove" && answer);
    if (isUndone && makers.length > 0 && world.random.chance(isRoutine(operation) ? chance / 20 : chance)) {
      const call = world.random.pick(makers);
      const ms = Math.ceil(world.random.next() ** 3 * 30 * world.settings.latencyMs);
      world.struck("", { kind: "duplicate", ms, skip: 0 });
      world.time.quietlyAfter(ms, () => {
        const again = this.records.apply(call);
        world.trace?.("", `  ${describeCall(call)} → ${describeAnswer(call, again)} (unheard)`);
      });
    }
  }
}
