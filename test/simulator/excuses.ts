import type { Attempt } from "../checker/history.js";
import { allSteps, type Plan, type Step, stepsOf, takesLock } from "../checker/plan.js";
import { isConflict, isExpected } from "../checker/recorder.js";
import type { Client } from "./client.js";
import type { World } from "./world.js";

/** A task in virtual time. */
interface Span {
  fromMs: number;
  toMs: number;
}

interface Contender extends Span {
  client: Client;
  plan: Plan;
  last?: Attempt;
}

/** With no fault for this long, whatever still waits is stuck. */
const stuckMs = 10_000;

/** A failure is always safe, so the checker accepts any. This demands a reason for it: a fault, a rival or a collection. */
export class Excuses {
  private readonly contenders: Contender[] = [];
  private readonly collections: (Span & { keepMs: number })[] = [];
  /** Work that a task leaves to the background is done within this. */
  private readonly marginMs: number;

  constructor(private readonly world: World) {
    this.marginMs = world.settings.latencyMs * (world.settings.roughness > 0 ? 60 : 15) + 2;
  }

  async collecting(keepMs: number, pass: Promise<void>): Promise<void> {
    const collection = { fromMs: this.world.time.nowMs, toMs: Infinity, keepMs };
    this.collections.push(collection);
    await pass;
    collection.toMs = this.world.time.nowMs;
  }

  /** An error in the background needs a reason too. */
  hearOf({ link, gone, name }: Client, error: Error): void {
    const { world } = this;
    const { code } = error as { code?: string };
    if (gone || code === "OBSERVER_FAILED" || (code === "CORRUPT" && link.hasMetDamage)) return;
    // An old map is refused there too.
    if (code === "INVALID_ARGUMENT" && world.settings.placing) return;
    const isShort = world.settings.timeoutMs !== undefined || world.uses("watch", "service");
    if (!isExpected(error) || !(world.disturbed || isShort))
      world.violate("error", `${name} met in the background: ${error.stack}`);
  }

  async watch(
    client: Client,
    name: string,
    plan: Plan,
    signal: AbortSignal | undefined,
    run: () => Promise<Attempt | undefined>,
  ): Promise<void> {
    const { world } = this;
    const own: Contender = { client, plan, fromMs: world.time.nowMs, toMs: Infinity };
    this.contenders.push(own);
    let abortedAt = Infinity;
    signal?.addEventListener("abort", () => {
      abortedAt = world.now();
    });
    const last = await run();
    Object.assign(own, { toMs: world.time.nowMs, last });
    if (!last || client.gone) return;
    const wrote = last.operations.some(({ kind }) => kind === "write");
    if (last.outcome === "committed" && wrote && abortedAt < last.finished)
      world.violate("error ABORTED", `${name} committed, though its signal had aborted before`);
    if (plan.leak && last.outcome === "committed")
      world.violate("retry", `${last.id} committed what it made of an undone write`);
    if (plan.maxAttempts && world.history.has(`${name}.${plan.maxAttempts + 1}`))
      world.violate("needless", `${name} ran more than ${plan.maxAttempts} times`);
    if (last.swallowed && last.outcome === "committed")
      world.violate("retry", `${last.id} committed, though its function had met a conflict`);
    if (isConflict(last.error) && plan.style === "retried" && !plan.maxAttempts)
      world.violate("retry", `${last.id} met ${last.error}, and was not run again`);
    if (last.outcome === "unknown" && !(wrote && last.atCommit))
      world.violate("retry", `${last.id} had nothing to commit, and was told that its outcome is unknown`);
    if (last.error && !this.isExcused(own, last, abortedAt < Infinity))
      world.violate(last.error === "TIMEOUT" ? "stuck" : "needless", `${last.id} met ${last.error} for no reason`);
  }

  private isExcused(own: Contender, last: Attempt, isAborted: boolean): boolean {
    const { settings, time, calmAtMs } = this.world;
    switch (last.error) {
      case "ABORTED":
        return isAborted;
      case "TIMEOUT":
        return (own.plan.timeoutMs ?? settings.timeoutMs) !== undefined || time.nowMs < calmAtMs + stuckMs;
      case "STORE_UNAVAILABLE":
        return this.wasDisturbed(own);
      case "COMMIT_UNKNOWN":
      case "SNAPSHOT_TOO_OLD":
        return this.isShaky(own) || own.plan.style === "retried" || this.mayBeCollected(own, last);
      case "CONFLICT":
        return this.isShaky(own) || this.mayBeCollected(own, last) || this.hasRival(own, last);
      default:
        return true;
    }
  }

  private wasDisturbed({ client, fromMs }: Contender): boolean {
    return client.link.calmAtMs + this.marginMs > fromMs;
  }

  /** Its locks or its lease may have lapsed. */
  private isShaky(own: Contender): boolean {
    const { settings, skewed } = this.world;
    return skewed || settings.lockTtlMs < 3 * this.marginMs || this.wasDisturbed(own);
  }

  /** A lease protects a transaction from every pass that begins after it did, and a past one only if none came first. */
  private mayBeCollected({ fromMs, toMs }: Contender, { past, began }: Attempt): boolean {
    const { retentionMs, hiddenLeases, echoes } = this.world.settings;
    // Wall clocks count whole milliseconds.
    const takenMs = this.world.msAt(began) - 1;
    if (toMs - takenMs > retentionMs && (past || echoes || retentionMs < 2 * this.marginMs)) return true;
    return this.collections.some((pass) => {
      if (past) return Math.min(toMs, pass.toMs) - pass.keepMs >= takenMs;
      return pass.toMs + this.marginMs > fromMs && (hiddenLeases || echoes || pass.fromMs < fromMs + this.marginMs);
    });
  }

  /** Only a manual transaction is held to this, at its commit or if it has locked all that it uses. */
  private hasRival(own: Contender, last: Attempt): boolean {
    const { world, marginMs } = this;
    const { plan } = own;
    const others = this.contenders.filter((other) => other !== own && other.fromMs <= own.toMs);
    // An echo is a rival that nobody knows of, and a recovered async commit may fail any read.
    if (world.settings.echoes && world.disturbed) return true;
    const mayMeetRecovery = others.some((other) => other.plan.async);
    if (plan.style === "snapshot" || plan.style === "past") return mayMeetRecovery;
    // That read is still under way at the commit.
    if (plan.strayRead && mayMeetRecovery) return true;
    const steps = stepsOf(plan);
    // A lock can be placed where a newer write or a fence has been buried, and only the commit finds that out.
    const buries = world.settings.tuning.deadCells !== undefined;
    if (plan.style === "manual" && locksItsOnlyCell(plan)) {
      // Until it has the lock, the forced rollback of a younger rival may close the cell to it.
      return others.some(
        (other) => other.plan.async || ((last.operations.length === 0 || buries) && this.isShaky(other)),
      );
    }
    if (plan.style === "retried" || !last.atCommit || plan.stubborn) return true;
    const flushed = plan.steps.findLastIndex(({ kind }) => kind === "flush");
    const isFlushedBefore = (index: number) => plan.steps.slice(0, index).some(({ kind }) => kind === "flush");
    const isHeld = (step: Step, index: number) =>
      buries ? takesLock(step) && !isFlushedBefore(index) : takesLock(step) || index < flushed;
    const held = plan.steps.flatMap((step, index) => ("cell" in step && isHeld(step, index) ? step.cell : []));
    const cells = world.cells.filter((cell) => !held.includes(cell) && steps.some((step) => writes(step, cell)));
    const isAnyCell =
      plan.serializable || steps.some((step) => step.kind === "delete" && !world.cells.includes(step.cell));
    const waitedMs = waitBeforeWritesMs(plan.steps);
    if (!isAnyCell && cells.length === 0) return false;
    return others.some((other) => {
      const isNear = (ms: number) => other.toMs + marginMs > ms;
      // A rerun locks what it conflicted on, and may reserve a turn.
      if (other.plan.style === "retried" && isNear(own.fromMs)) return true;
      const theirs = stepsOf(other.plan);
      if (!isAnyCell && !cells.some((cell) => theirs.some((step) => writes(step, cell)))) return false;
      // An async commit that fails fences its primary, which closes that to older names.
      const mayHaveWritten = (other.last?.outcome !== "failed" || other.plan.async) && isNear(own.fromMs);
      return mayHaveWritten || isNear(own.fromMs + waitedMs) || this.isShaky(other);
    });
  }
}

function locksItsOnlyCell({ steps: [first, ...rest], strayRead, strayWrite, leak }: Plan): boolean {
  const isOnIt = (step: Step) =>
    step.kind === "wait" || ("cell" in step && "cell" in first && step.cell === first.cell);
  return takesLock(first) && rest.every(isOnIt) && !strayRead && !strayWrite && !leak;
}

/** Or locks. */
function writes(step: Step, cell: string): boolean {
  return step.kind === "deleteRow" ? cell.startsWith(`${step.row}/`) : "cell" in step && step.cell === cell;
}

/** How long it surely waits before any write of its own goes to the store. */
function waitBeforeWritesMs(steps: readonly Step[]): number {
  if (allSteps(steps).some(({ kind }) => kind === "flush")) return 0;
  return steps.reduce((ms, step) => ms + (step.kind === "wait" ? step.ms : 0), 0);
}
