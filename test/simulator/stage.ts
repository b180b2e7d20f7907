import type { Random } from "../checker/random.js";
import { drawAction } from "./actions.js";
import type { Climate, Role } from "./climate.js";
import { drawFault } from "./faults.js";
import { fill } from "./plans.js";
import type { Action, Fault, Task } from "./scenario.js";

/** The clients that look on. */
const onlookers = "PQRS";

/**
 * Lays out a run's tasks, scene by scene. As in a priority-based scheduler, the tasks of a scene run one after
 * another, and some are held back at one call. Each hold ends between two later tasks of the scene, or after the last.
 */
export class Stage {
  readonly tasks: Task[] = [];
  private nowMs: number;

  constructor(
    private readonly random: Random,
    private climate: Climate,
  ) {
    this.nowMs = climate.gapMs;
  }

  addScene(scene: number): void {
    const { random } = this;
    this.prepare(scene);
    const { climate } = this;
    const { clients, gapMs, faultRate } = climate;
    const { roles, lead } = this.cast();
    const starts = this.pace(roles, lead);
    for (const [index, role] of roles.entries()) {
      const releaseMs = () => this.drawRelease(starts, index);
      const action = drawAction(random, climate, () => Math.ceil(releaseMs() - starts[index]), role, index === lead);
      const least =
        index === lead
          ? climate.leadFaults
          : { settled: 0.8, removeLog: 0.3, startWorker: climate.starterFaults }[role as string];
      const chance = faultRate && Math.max(faultRate, least ?? 0);
      const isHeld = random.chance(waits(action) ? faultRate / 2 : chance);
      const count = isHeld && role !== "churn" ? (random.chance(faultRate / 2) ? 2 : 1) : 0;
      const faults = Array.from({ length: count }, () => drawFault(random, climate, action, releaseMs()));
      const isWorker = ["startWorker", "stopWorker"].includes(role) && random.chance(0.92);
      const own = random.chance(0.9) ? clients[index % clients.length] : random.pick([...clients]);
      this.add(
        starts[index],
        isWorker ? climate.workers[this.tasks.length % climate.workers.length] : own,
        action,
        faults,
      );
    }
    if (random.chance(climate.onlookers)) this.addOnlookers(starts.slice(lead));
    this.nowMs += gapMs;
  }

  /** Gives the scene its cells, and perhaps their first values and a worker. */
  private prepare(scene: number): void {
    const { random, climate } = this;
    const { mix, actions, gapMs } = climate;
    // On cells of its own, what a scene leaves wrong is still there at the end.
    if (climate.freshCells) this.climate = { ...climate, mix: { ...mix, firstRow: scene * mix.rows } };
    const before = (client: string, action: Action) => {
      this.add(this.nowMs, client, action, []);
      this.nowMs += gapMs;
    };
    if (random.chance(climate.filled)) before(onlookers[0], { kind: "transaction", plan: fill(this.climate) });
    const starter = (["startWorker", "startRecipe"] as const).find((kind) => actions[kind]);
    if (starter && scene === 0 && random.chance(climate.started))
      before(
        climate.workers[0],
        drawAction(random, climate, () => 0, starter),
      );
  }

  /** The lead is a transaction that is nearly always held. What the climate wants in every scene tends to come last. */
  private cast(): { roles: Role[]; lead: number } {
    const { random, climate } = this;
    const draw = () => random.weighted(climate.actions as Record<Role, number>);
    const roles = Array.from({ length: random.integer(climate.staples.length > 0 ? 0 : 1, climate.extras) }, draw);
    const at = random.chance(0.6) ? roles.length : random.integer(0, roles.length);
    roles.splice(at, 0, ...climate.staples.filter((role) => role !== "churn" || random.chance(climate.churn)));
    const lead = random.chance(0.85) ? 0 : 1;
    roles.splice(lead, 0, climate.actions.transaction ? "transaction" : draw());
    return { roles: [...climate.openers, ...roles], lead: lead + climate.openers.length };
  }

  /** When each task starts, and when the last will have ended. */
  private pace(roles: readonly Role[], lead: number): number[] {
    const { random } = this;
    const { gapMs, lulls, laterLulls, settings } = this.climate;
    const starts = [this.nowMs];
    for (const [index, role] of roles.entries()) {
      const isLull = random.chance(index === lead ? lulls : laterLulls);
      // A collection waits for the leases that it finds to be renewed.
      const waitMs = role === "gc" && !settings.hiddenLeases ? settings.lockTtlMs / 2 : 0;
      this.nowMs += gapMs * (0.75 + random.next() / 2) + (isLull ? settings.lockTtlMs : 0) + waitMs;
      starts.push(this.nowMs);
    }
    return starts;
  }

  /** Looking is cheap, so several look on at once. Most begin early, and are held at one of their reads. */
  private addOnlookers(starts: readonly number[]): void {
    const { random, climate } = this;
    const last = starts.length - 1;
    for (const client of onlookers.slice(0, random.integer(2, onlookers.length))) {
      const index = Math.min(random.integer(0, last - 1), random.integer(0, last - 1));
      const atMs = starts[index] + (0.3 + 0.7 * random.next()) * (starts[index + 1] - starts[index]);
      const releaseMs = () => this.drawRelease(starts, index);
      const action = drawAction(random, climate, () => Math.max(1, Math.ceil(releaseMs() - atMs)), climate.onlooker);
      const isHeld = climate.faultRate > 0 && !waits(action) && random.chance(0.85);
      this.add(atMs, client, action, isHeld ? [drawFault(random, climate, action, releaseMs())] : []);
    }
  }

  /** When a hold of the task at `index` ends. */
  private drawRelease(starts: readonly number[], index: number): number {
    const { random } = this;
    const last = starts.length - 1;
    const next = random.chance(0.55) ? last : random.integer(Math.min(index + 2, last), last);
    return starts[next] - this.climate.gapMs * 0.4 * random.next();
  }

  private add(atMs: number, client: string, action: Action, faults: Fault[]): void {
    const { tasks, random } = this;
    const name = `T${tasks.length + 1}`;
    tasks.push({ name, client, atMs: Math.floor(atMs), seed: random.integer(0, 2 ** 30), action, faults });
  }
}

function waits(action: Action): boolean {
  return "plan" in action && action.plan.steps.some(({ kind }) => kind === "wait");
}
