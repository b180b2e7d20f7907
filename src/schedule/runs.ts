import { backoffMs } from "../base/runtime.js";
import { conflict, type Dispute } from "../contention/conflict.js";
import { joinsGroup, Losses, limits, locksAhead, reservationMs, stopsHolders, tenureMs } from "../contention/policy.js";
import { type IdRange, isInRanges, reservationsOf } from "../contention/reservations.js";
import { type Turn, type Turns, turnsOf } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import { expireMet } from "../expiry/expire.js";
import { clearOverdue } from "../expiry/sweeper.js";
import { untilAborted } from "../io/abort.js";
import type { Client } from "../io/client.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import { Attempt, type Start } from "../transaction/attempt.js";
import type { Draft } from "../transaction/draft.js";
import { enclose, outerOf, watchForCommits } from "../transaction/nesting.js";
import type { TransactionSettings } from "../transaction/options.js";
import { fitsGroup, isAmong, Needs, rowsOf } from "./needs.js";
import { waitOut } from "./unlocks.js";

/** After this many runs have met overdue cells, the next has all deleted first. A long scan would else never end. */
const maxOverdueRuns = 3;
const maxConflictsInRun = 8;

/** The runs of one transaction: what the failed ones have shown, and what it holds so that the next does better. */
export class Runs {
  /** Of its function. */
  count = 0;
  /** The cells that it lost or wanted to write. The one that it lost last comes first. */
  cells: Cell[] = [];
  needs: Needs | undefined;
  firstTs: Timestamp | undefined;
  losses: Losses | undefined;
  readonly startedMs: number;
  readonly turns: Turns;
  private calledAtMs = 0;
  private sawCommit: (() => boolean) | undefined;
  /** A whole transaction ran while its function did, and so may have been nested in it. */
  private mayNest = false;
  /** It joins no group and keeps no turn for long, or a slow store would hold up those who do not use it. */
  private spansStores = false;
  private cancelTurnLimit: (() => void) | undefined;
  private overdue: readonly Cell[] | undefined;
  private overdueRuns = 0;
  private hadStrayCalls = false;
  private holderTs: Timestamp | undefined;
  private blockedAt: Cell | undefined;
  private turn: Turn | undefined;
  private firstTurnAtMs = Infinity;
  private reservation: Revision | undefined;
  /** The ranges of its last reservation. */
  private reserved: readonly IdRange[] | undefined;
  /** It has lost a cell beyond those, so what it reads differs from run to run. */
  private wanders = false;

  constructor(
    private readonly client: Client,
    readonly settings: TransactionSettings,
    private mayJoin: boolean,
  ) {
    this.startedMs = client.runtime.elapsedMs();
    // The function around it may hold a turn or a reservation. So it has that one's priority, and queues apart.
    const outer = outerOf(client);
    this.turns = outer?.turns ?? turnsOf(client);
    this.firstTs = outer?.firstTs;
    this.mayJoin &&= settings.maxAttempts === Infinity && settings.timeoutMs >= limits.minTimeoutMs;
  }

  get waitedMs(): number {
    return this.client.runtime.elapsedMs() - this.startedMs;
  }

  /** It has too little time left to give way to a reservation. */
  get isPressed(): boolean {
    return this.hasLost && this.waitedMs >= this.settings.timeoutMs / 2;
  }

  get hasLost(): boolean {
    return this.losses !== undefined;
  }

  get joinsGroup(): boolean {
    return this.losses !== undefined && this.mayJoin && !this.reservation && joinsGroup(this.losses);
  }

  get start(): Start {
    const { maxAttempts, commit } = this.settings;
    const isFirm = this.hasLost || commit === "async";
    const kind = this.count + 1 === maxAttempts ? "last" : isFirm ? "firm" : "light";
    const mustNotMeet = kind === "last" || this.overdueRuns >= maxOverdueRuns;
    return {
      kind,
      firstTs: this.firstTs,
      turns: this.turns,
      isPressed: kind === "last" || this.isPressed,
      hasTurn: this.turn !== undefined || this.reservation !== undefined,
      horizon: mustNotMeet ? clearOverdue : undefined,
    };
  }

  /** The run met overdue cells. False if that has happened so often that it must count as a conflict. */
  metOverdue(cells: readonly Cell[]): boolean {
    this.overdue = cells;
    // Their delete may have to wait for a lock.
    this.leaveTurn();
    if (++this.overdueRuns >= maxOverdueRuns) this.stayAlone();
    return this.overdueRuns <= maxOverdueRuns;
  }

  /** Now that the last run's locks are gone, deletes the overdue cells that it met, or waits out a lock that stays. */
  clearWay(session: Session): Promise<void> | undefined {
    const { overdue, blockedAt } = this;
    this.overdue = this.blockedAt = undefined;
    if (overdue) return expireMet(session, overdue);
    return blockedAt && waitOut(session, blockedAt, this.holderTs as Timestamp);
  }

  /** The cells to lock before the function runs. */
  get cellsToLock(): readonly Cell[] {
    return this.losses && locksAhead(this.losses) ? this.cells : [];
  }

  /** Whether this is a first run that is cheap to repeat, and so need not race where others of this client queue. */
  mayDefer(attempt: Attempt): boolean {
    const { maxAttempts, timeoutMs } = this.settings;
    if (this.hasLost || attempt.buffer.size === 0 || attempt.takesLocks || !fitsGroup(attempt)) return false;
    return maxAttempts === Infinity && timeoutMs >= Math.max(limits.minTimeoutMs, 20 * this.waitedMs);
  }

  /** Runs the function. Only the signal cuts the wait for it short, so two runs never overlap. */
  call<D extends Draft, T>(draft: D, body: (draft: D) => T | Promise<T>): T | Promise<T> {
    const { signal } = this.settings;
    this.count++;
    draft.conflictsLeft = maxConflictsInRun;
    draft.hadStrayCalls = this.hadStrayCalls;
    this.calledAtMs = this.client.runtime.elapsedMs();
    this.sawCommit = watchForCommits();
    const result = this.losses ? this.callAgain(draft, body, this.losses) : body(draft);
    return signal ? untilAborted(Promise.resolve(result), signal) : result;
  }

  /** The function has ended. */
  returned(): void {
    this.mayNest ||= this.sawCommit?.() ?? false;
    this.sawCommit = undefined;
  }

  lostAlone(attempt: Attempt, dispute: Dispute | undefined): void {
    this.firstTs ??= attempt.identity.firstTs;
    this.hadStrayCalls = attempt.hadStrayCalls;
    this.needs = new Needs(attempt, this.settings.isolation);
    this.spansStores ||= this.client.router?.areOnOneStore(rowsOf(this.needs)) === false;
    if (this.spansStores) this.stayAlone();
    // A lock that is still there would hold up a whole group, whatever its other members want.
    if (this.metHolder(dispute?.holderTs)) this.stayAlone();
    if (dispute && this.reserved) this.wanders ||= !isInRanges(dispute.cell, this.reserved);
    this.lost(attempt, dispute?.cell);
  }

  /** The group may have lost a cell of another member. To queue for that one, or lock it, would tie us to its fate. */
  lostInGroup(member: (Draft & Pick<Needs, "touches">) | undefined, dispute: Dispute | undefined): void {
    const cell = dispute?.cell;
    // A lock is in the way only of those who write its cell, or would lock it ahead.
    const isLocked = dispute?.holderTs !== undefined;
    const isOwn = cell && (isLocked ? this.locks(cell, member) : member?.touches(cell) || this.needs?.touches(cell));
    if (this.metHolder(dispute?.holderTs) && isOwn) this.blockedAt = cell;
    this.lost(member, isOwn ? cell : undefined);
  }

  private locks(cell: Cell, member: Draft | undefined): boolean {
    return member?.buffer.get(cell) !== undefined || isAmong(cell, [...this.cells, ...(this.needs?.written ?? [])], []);
  }

  /** Whether the last failure came of the same transaction's lock. */
  metHolder(holderTs: Timestamp | undefined): boolean {
    const isSame = holderTs !== undefined && holderTs === this.holderTs;
    this.holderTs = holderTs;
    return isSame;
  }

  /** The next run will queue for the cell that was `lost` and, if they are few, the others that this one wanted. */
  private lost(draft: Draft | undefined, lost: Cell | undefined): void {
    const { needs } = this;
    const wanted =
      lost && needs?.isSmall ? [...needs.written, ...(draft?.buffer.all().map(({ cell }) => cell) ?? [])] : [];
    const cells = new Map([...(lost ? [lost] : []), ...this.cells, ...wanted].map((cell) => [cell.id, cell]));
    if (cells.size > this.cells.length) this.leaveTurn();
    this.cells = [...cells.values()].slice(0, limits.smallWrites);
    this.returned();
    this.losses ??= new Losses(this.settings.maxAttempts !== Infinity);
    const { losses } = this;
    losses.count++;
    if (draft && this.count > 0)
      losses.tookMs = Math.max(losses.tookMs, this.client.runtime.elapsedMs() - this.calledAtMs);
    losses.timeSpent = this.waitedMs / this.settings.timeoutMs;
    losses.runShare = losses.tookMs / this.settings.timeoutMs;
    losses.cells = this.cells.length;
    losses.isSmall = needs?.isSmall ?? true;
    losses.fitsGroup = needs?.fitsGroup ?? true;
    losses.readRanges = (needs?.ranges.length ?? 0) > 0;
    losses.takesLocks ||= draft?.takesLocks ?? false;
  }

  /** It is slow, or large, or its group failed for a reason that may be another member's. */
  stayAlone(): void {
    this.mayJoin = false;
  }

  /** A rerun waits for a reservation before it takes anything, since it could not keep that meanwhile. */
  holdBack(session: Session): Promise<void> | undefined {
    if (!this.needs || !reservationsOf(this.client).mayStand || this.isPressed) return undefined;
    const writes = this.needs.written.map((cell) => ({ cell }));
    const waiting = reservationsOf(this.client).holdBack({ session, identity: this }, writes);
    if (waiting) this.leaveTurn();
    return waiting;
  }

  /** The first rerun after a conflict on a cell only queues for it. Later ones back off too. */
  async awaitRerun(session: Session): Promise<void> {
    const { client, runtime } = session;
    const losses = this.losses as Losses;
    if (runtime.elapsedMs() - this.firstTurnAtMs > limits.stalledMs) this.leaveTurn();
    if (losses.count > 1 || losses.cells === 0) await session.sleep(backoffMs(runtime, losses.count, 2, 32));
    if (losses.cells > 0) {
      this.turn ??= this.turns.take(this.cells);
      // Whoever has the turn may be holding back for our reservation.
      if (this.reservation && !this.turn.isGranted) this.leaveTurn();
      await this.turn?.awaited(session);
      this.firstTurnAtMs = Math.min(this.firstTurnAtMs, runtime.elapsedMs());
      if (this.spansStores)
        this.cancelTurnLimit ??= runtime.timer(limits.stalledMs + 3 * losses.tookMs, "background", () =>
          this.leaveTurn(),
        );
    }
    const forMs = reservationMs(losses);
    if (forMs > 0 && this.needs && this.firstTs !== undefined) {
      this.reserved = this.needs.cover(this.wanders);
      const wanted = { ranges: this.reserved, stopsHolders: stopsHolders(losses) };
      this.reservation =
        (await reservationsOf(client).reserveRanges(session, wanted, this.firstTs, forMs)) ?? this.reservation;
    }
    client.checkOpen();
  }

  leave(): void {
    this.leaveTurn();
    if (this.reservation) reservationsOf(this.client).withdraw(this.reservation);
  }

  private leaveTurn(): void {
    this.cancelTurnLimit?.();
    this.cancelTurnLimit = undefined;
    this.turn?.leave();
    this.turn = undefined;
  }

  /** A function that hangs loses what was taken for it. What it takes itself stays. */
  private async callAgain<D extends Draft, T>(
    draft: D,
    body: (draft: D) => T | Promise<T>,
    losses: Losses,
  ): Promise<T> {
    const evict = (): void => {
      this.leaveTurn();
      const locked = draft instanceof Attempt && !draft.takesLocks ? draft.locks.primary : undefined;
      if (locked) draft.doom(conflict(locked, "was locked for a rerun whose function then took too long"));
    };
    const cancel = this.start.hasTurn ? this.client.runtime.timer(tenureMs(losses), "background", evict) : undefined;
    const owns = (cell: Cell): boolean =>
      this.cells.some((own) => own.is(cell)) || (this.needs?.includes(cell) ?? false);
    try {
      const { firstTs, mayNest } = this;
      return await (mayNest ? enclose({ session: draft.session, owns, firstTs }, () => body(draft)) : body(draft));
    } finally {
      cancel?.();
    }
  }
}
