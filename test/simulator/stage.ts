import { unannouncedMs } from "../../src/io/lease.js";
import type { Random } from "../checker/random.js";
import { drawAction } from "./actions.js";
import { type Climate, leads, onlookers, type Role } from "./climate.js";
import { drawCancel, drawFault } from "./faults.js";
import { drawMember, fill } from "./plans.js";
import type { Action, Fault, Task } from "./scenario.js";

/** These are played once for each plot. The others concern the whole store. */
const inEachPlot: Role[] = ["transaction", "audit", "glance", "churn"];

/** A client may start several of these at once. */
const inBursts: Role[] = ["transaction", "lend", "ring", "count", "enqueue", "index", "writeRows"];

/**
 * Lays out a run's tasks, scene by scene. As in a priority-based scheduler, the tasks of a scene run one after
 * another, and some are held back at one call. Each hold ends between two later tasks of the scene, or after the last.
 * A scene may have several plots, on separate cells, which share its costly tasks.
 */
export class Stage {
  readonly tasks: Task[] = [];
  private nowMs: number;

  constructor(
    private readonly random: Random,
    private readonly climate: Climate,
  ) {
    // By then the clients have opened.
    this.nowMs = Math.max(climate.gapMs, 60 * climate.settings.latencyMs);
  }

  addScene(scene: number): void {
    const { random, climate } = this;
    const plots = Array.from({ length: climate.plots }, (_, plot) => {
      // On cells of its own, what a scene leaves wrong is still there at the end.
      const firstRow = ((climate.freshCells ? scene * climate.plots : 0) + plot) * climate.mix.rows;
      return { ...climate, mix: { ...climate.mix, firstRow } };
    });
    this.prepare(plots, scene === 0);
    const { roles, lead } = this.cast();
    const starts = this.pace(roles, lead);
    for (const [plot, own] of plots.entries()) {
      for (const [index, role] of roles.entries()) {
        if ((plot > 0 && !inEachPlot.includes(role)) || (role === "churn" && !random.chance(climate.churn))) continue;
        const atMs = starts[index] + (plot * climate.gapMs) / 10;
        const client = index === lead ? leads[plot] : this.clientFor(role, index);
        const asOpener = index < climate.openers.length ? climate.openerFaults[role] : undefined;
        const chance =
          index === lead ? climate.leadFaults : (asOpener ?? climate.roleFaults[role] ?? climate.faultRate);
        const aimed = index < climate.openers.length ? { ...own, aims: { ...own.aims, ...own.openerAims } } : own;
        this.addPart(aimed, atMs, client, role, index === lead, chance, () => this.drawRelease(starts, index));
      }
      if (random.chance(climate.onlookers)) this.addOnlookers(own, starts.slice(lead));
    }
    this.nowMs += climate.gapMs;
  }

  /** Perhaps gives the cells their first values, and starts a worker. */
  private prepare(plots: readonly Climate[], isFirst: boolean): void {
    const { random, climate } = this;
    const { actions, gapMs, workers } = climate;
    for (const plot of plots) {
      if (random.chance(climate.filled))
        this.add(this.nowMs, onlookers[0], { kind: "transaction", plan: fill(plot) }, []);
    }
    const starter = (["startWorker", "startRecipe"] as const).find((kind) => actions[kind]);
    if (starter && isFirst && random.chance(climate.started))
      this.add(
        this.nowMs,
        workers[0],
        drawAction(random, climate, () => 0, starter),
        [],
      );
    this.nowMs += gapMs;
  }

  /** The lead is a transaction that is nearly always held. What the climate wants in every scene tends to come last. */
  private cast(): { roles: Role[]; lead: number } {
    const { random, climate } = this;
    const { openers, staples } = climate;
    const draw = () => random.weighted(climate.actions as Record<Role, number>);
    const roles = Array.from({ length: random.integer(climate.extras >> 1, climate.extras) }, draw);
    roles.splice(random.chance(0.7) ? roles.length : random.integer(0, roles.length), 0, ...staples);
    const lead = random.chance(0.9) ? 0 : 1;
    roles.splice(lead, 0, climate.actions.transaction ? "transaction" : draw());
    return { roles: [...openers, ...roles], lead: lead + openers.length };
  }

  /** When each task starts, and when the last will have ended. */
  private pace(roles: readonly Role[], lead: number): number[] {
    const { random } = this;
    const { gapMs, lulls, laterLulls, settings } = this.climate;
    const starts = [this.nowMs];
    for (const [index, role] of roles.entries()) {
      const isLull = random.chance(index === lead ? lulls : laterLulls);
      // A collection waits for leases to be written, and for those that it finds to be renewed.
      const leasesMs = unannouncedMs + (settings.hiddenLeases ? 0 : settings.lockTtlMs / 2);
      const waitMs = role === "gc" ? leasesMs : 0;
      this.nowMs += gapMs * (0.9 + random.next() / 2) + (isLull ? settings.lockTtlMs : 0) + waitMs;
      starts.push(this.nowMs);
    }
    return starts;
  }

  private clientFor(role: Role, index: number): string {
    const { clients, workers } = this.climate;
    if (this.random.chance(0.07)) return this.random.pick([...clients, leads[0]]);
    const among = role === "startWorker" || role === "stopWorker" ? workers : clients;
    return among[index % among.length];
  }

  /** Looking is cheap, so several look on at once. Most begin early, and are held at one of their reads. */
  private addOnlookers(plot: Climate, starts: readonly number[]): void {
    const { random } = this;
    const last = starts.length - 1;
    for (const client of onlookers.slice(0, random.integer(2, onlookers.length))) {
      const index = Math.min(random.integer(0, last - 1), random.integer(0, last - 1));
      const atMs = starts[index] + (0.4 + 0.6 * random.next()) * (starts[index + 1] - starts[index]);
      this.addPart(plot, atMs, client, plot.onlooker, false, 0.8, () => this.drawRelease(starts, index));
    }
    // A read with no snapshot takes a path of its own, and mostly a single call.
    if (plot.actions.glance && random.chance(0.2)) {
      const atMs = starts[0] + 0.3 * (starts[1] - starts[0]);
      this.addPart(plot, atMs, onlookers[0], "glance", false, 0, () => atMs);
    }
  }

  /** It is held by this chance, unless it waits of its own accord. */
  private addPart(
    plot: Climate,
    atMs: number,
    client: string,
    role: Role,
    isLead: boolean,
    chance: number,
    releaseMs: () => number,
  ): void {
    const { random } = this;
    const { faultRate } = plot;
    const isBurst = plot.burst > 1 && inBursts.includes(role) && (isLead || random.chance(0.3));
    const holdMs = () => Math.max(1, Math.ceil(releaseMs() - atMs));
    const draw = (): Action =>
      isBurst && role === "transaction"
        ? { kind: role, plan: drawMember(random, plot) }
        : drawAction(random, plot, holdMs, role, isLead);
    const action = draw();
    const waits = "plan" in action && !isBurst && action.plan.steps.some(({ kind }) => kind === "wait");
    const isHeld = faultRate > 0 && random.chance(waits ? (plot.waiterFaults ?? faultRate / 4) : chance);
    const count = isHeld ? 1 + Number(random.chance(faultRate / 3)) : 0;
    const faults = Array.from({ length: count }, () => drawFault(random, plot, action, releaseMs(), isBurst));
    // Damage would reach the client's other tasks too.
    const actor = action.kind === "gc" && action.meetsDamage ? "G" : client;
    const others = () => (random.chance(plot.cancels) ? [drawCancel(random, true)] : []);
    const size = isBurst ? random.integer(3, plot.burst) : 1;
    // The first is seldom run again.
    const own = isBurst ? random.integer(1, size - 1) : 0;
    for (let at = 0; at < size; at++)
      this.add(atMs, actor, at === own ? action : draw(), at === own ? faults : others(), at > 0);
  }

  /** When a hold of the task at `index` ends. */
  private drawRelease(starts: readonly number[], index: number): number {
    const { random } = this;
    const last = starts.length - 1;
    const next = random.chance(this.climate.lasting) ? last : random.integer(Math.min(index + 2, last), last);
    return starts[next] - this.climate.gapMs * 0.4 * random.next();
  }

  private add(atMs: number, client: string, action: Action, faults: Fault[], joins = false): void {
    const { tasks, random } = this;
    const name = `T${tasks.length + 1}`;
    tasks.push({
      name,
      client,
      atMs: Math.floor(10 * atMs) / 10,
      seed: random.integer(0, 2 ** 30),
      action,
      faults,
      joins,
    });
  }
}
