import { hasCode, PercolatorError } from "../base/errors.js";
import { conflict, disputeOf } from "../contention/conflict.js";
import { describeTurn } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import type { Session } from "../io/session.js";
import { timedOut } from "../io/wait.js";
import { overdue, overdueOf } from "../read/horizon.js";
import { ReadSet } from "../read/read-set.js";
import type { Source } from "../read/view.js";
import type { Scan, ScanRow } from "../store/contract.js";
import { scanThrough } from "../store/key-range.js";
import { Buffered } from "../transaction/buffer.js";
import { Draft, ended, isRerunnable } from "../transaction/draft.js";
import { checkNoneNested } from "../transaction/nesting.js";
import { Asides } from "./asides.js";
import { betterAlone, groupsOf } from "./groups.js";
import { isAmong, writesFitGroup } from "./needs.js";
import type { Runs } from "./runs.js";
import { Seat } from "./seat.js";
import type { SharedView } from "./shared-view.js";

/** A run of one transaction's function inside a group. Its writes are its own until the group takes them. */
class Member extends Draft {
  readonly view: Source;
  /** Its session goes on all the same, until the group's verdict. */
  hasThrown = false;
  readonly asides: Asides;
  private isEvicted = false;
  private readonly cellsRead: Cell[] = [];
  /** The group checks all of these, but `scanned` leaves out what a page only read ahead to. */
  private readonly fetched: (Scan | ScanRow)[] = [];
  private scanned: ReadSet | undefined;

  constructor(
    session: Session,
    shared: SharedView,
    private readonly seat: Seat,
  ) {
    super(session);
    this.asides = new Asides(session.runtime, shared);
    const whileMember = <T>(result: T): T => {
      session.check();
      return result;
    };
    const failed = (error: unknown, cells: Cell[], scans: (Scan | ScanRow)[]): never => {
      // It deletes only its own, since another member's may be locked.
      const own = overdueOf(error)?.filter((cell) => isAmong(cell, cells, scans) || seat.runs.needs?.touches(cell));
      throw own ? overdue(own) : rerunAfter(error, false, session, seat.runs);
    };
    this.view = {
      read: (cell) => {
        this.cellsRead.push(cell);
        return shared.read(cell).then(whileMember, (error) => failed(error, [cell], []));
      },
      page: async (scan) => {
        this.checkNoLateStream();
        const page = await shared.page(scan).catch((error) => failed(error, [], [scan]));
        const stretch = page.edge ? scanThrough(scan, page.edge) : scan;
        this.fetched.push(stretch);
        this.scanned ??= new ReadSet(Infinity);
        const narrow = this.scanned.addRange(stretch, []);
        return whileMember({ ...page, narrow });
      },
    };
  }

  protected override get isOver(): boolean {
    return this.hasThrown || super.isOver;
  }

  evict(): void {
    this.isEvicted = true;
    this.doom(runsAlone("is slow"));
  }

  /** To be slow is no fault, so its writes must not throw in a task that the function has yet to await. */
  override tryWrite(write: () => void): void {
    if (!this.isEvicted) super.tryWrite(write);
  }

  touches(cell: Cell): boolean {
    const scans = this.scanned?.ranges.map(({ scan }) => scan) ?? [];
    return this.buffer.get(cell) !== undefined || isAmong(cell, this.cellsRead, scans);
  }

  /** Its function has returned. Says whether it overwrites an earlier member's write with what it may have read without it. */
  hasReadAround(): boolean {
    const { asides, buffer, seat } = this;
    asides.end();
    return asides.includeAny(() => buffer.all().flatMap(({ cell }) => (seat.isWritten(cell) ? [cell] : [])));
  }

  /** By itself it would not lose such a cell. */
  onlyReadAheadTo(cell: Cell | undefined): boolean {
    return cell !== undefined && isAmong(cell, [], this.fetched) && !this.touches(cell);
  }

  readForUpdate(): never {
    return this.flush();
  }

  flush(): never {
    this.takesLocks = true;
    const error = runsAlone("takes locks");
    this.doom(error);
    throw error;
  }

  /** Now and not with the group's commit, so that later members see them, and a refusal undoes this member alone. */
  async addEntries(): Promise<void> {
    const writes = this.buffer.all();
    const all = await this.upkeep.withEntries(this.view, writes, "commit");
    checkNoneNested(this.session, all);
    if (all !== writes)
      for (const { cell, value, expiry } of all) this.buffer.set(cell, new Buffered(cell, value, 0, undefined, expiry));
  }

  leave(): void {
    this.end(ended);
  }

  override checkOpen(): void {
    this.checkNoLateStream();
    super.checkOpen();
  }

  /** In a busy process, a tick for each member would end the group after a few. So the group waits once for all. */
  protected override afterStreams(): Promise<void> {
    return this.session.client.batcher.afterPromises();
  }

  protected override keepRowDelete(): void {
    this.flush();
  }

  protected fail(error: unknown): void {
    this.end(() => error);
    this.seat.leave();
  }

  protected override end(reason: () => unknown): void {
    super.end(reason);
    this.asides.end();
  }

  /** Alone, its commit would have waited for this call. */
  private checkNoLateStream(): void {
    if (!this.isClosed || this.isOver) return;
    this.doom(runsAlone("has work that it did not await"));
    throw ended();
  }
}

/**
 * Runs the function in a group, in the caller's own async context. Nothing leaves here before the group has committed,
 * not even the function's own error: "insufficient funds" may rest on a write that never commits.
 */
export async function runAsMember<T, Alone>(
  session: Session,
  runs: Runs,
  body: (draft: Draft) => T | Promise<T>,
  alone: () => Promise<Alone>,
): Promise<T | Alone> {
  const taken = await session.telemetry.time("wait", takeSeat(session, runs));
  if (!taken) {
    runs.stayAlone();
    return alone();
  }
  const { seat, shared } = taken;
  const member = new Member(session, shared, seat);
  let result: { value: T } | { error: unknown };
  seat.whenSlow(() => member.evict());
  try {
    session.check();
    const value = await member.asides.during(() => runs.call(member, body));
    if (member.hasReadAround()) member.doom(runsAlone("may have read around its group"));
    await member.close();
    if (member.buffer.size > 0) await member.addEntries();
    if (!writesFitGroup(member)) member.doom(runsAlone("has grown large"));
    result = { value };
  } catch (error) {
    member.hasThrown = true;
    member.asides.end();
    result = { error };
  }
  runs.returned();
  try {
    // It has left the group, for a conflict, a signal or a missing await.
    session.check();
    const isInCommit = "value" in result && member.buffer.size > 0;
    if ("value" in result) seat.done(member);
    else seat.threw(member);
    const mayTakeEffect = isInCommit || ("value" in result && member.weakCount > 0);
    const verdict = await session.telemetry.time(
      "commit-point",
      mayTakeEffect ? seat.verdict : session.guard(seat.verdict),
    );
    if (verdict.kind === "failed") throw rerunAfter(verdict.error, isInCommit, session, runs);
  } catch (error) {
    seat.leave();
    if (member.conflict && !overdueOf(member.conflict)) runs.stayAlone();
    if (isRerunnable(error) && member.onlyReadAheadTo(disputeOf(error)?.cell)) runs.stayAlone();
    if (isRerunnable(error)) runs.lostInGroup(member, disputeOf(error));
    throw error;
  } finally {
    member.leave();
  }
  if ("value" in result) return result.value;
  if (isRerunnable(result.error)) {
    runs.stayAlone();
    runs.lostInGroup(member, disputeOf(result.error));
  }
  throw result.error;
}

/** Waits until a group calls on this member. Gives nothing if it should run alone instead. */
async function takeSeat(session: Session, runs: Runs): Promise<{ seat: Seat; shared: SharedView } | undefined> {
  const limitMs = session.timeoutMs;
  const late = (): unknown => timedOut(limitMs, describeTurn(runs.cells[0] as Cell));
  const seat = new Seat(runs, limitMs);
  runs.leave();
  groupsOf(runs.turns, session.client).join(seat);
  try {
    const call = await session.guard(seat.called, { limitMs, late });
    if (call.kind === "run") return { seat, shared: call.shared };
    if (call.error === betterAlone) return undefined;
    const error = rerunAfter(call.error, false, session, runs);
    if (isRerunnable(error)) runs.lostInGroup(undefined, disputeOf(error));
    throw error;
  } catch (error) {
    seat.leave();
    throw error;
  }
}

/** What a member hears of its group's failure. */
function rerunAfter(error: unknown, isInCommit: boolean, session: Session, runs: Runs): unknown {
  // Any other would hear from `db.outcome` that its refused payment had committed.
  if (isInCommit && hasCode(error, "COMMIT_UNKNOWN")) return error;
  session.check();
  if (isRerunnable(error)) return error;
  const waited = hasCode(error, "TIMEOUT") ? disputeOf(error) : undefined;
  if (waited) {
    runs.metHolder(waited.holderTs);
    return conflict(waited.cell, `is locked by transaction ${waited.holderTs}`, waited.holderTs);
  }
  if (hasCode(error, "STORE_UNAVAILABLE") && runs.waitedMs >= runs.settings.timeoutMs) return error;
  // The fault may lie with a cell of another member, or with the group's short patience.
  runs.stayAlone();
  return runsAlone("was in a group that failed", error);
}

function runsAlone(why: string, cause?: unknown): PercolatorError {
  return new PercolatorError("CONFLICT", `The transaction ${why}, and so runs again by itself.`, { cause });
}
