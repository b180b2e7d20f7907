import { onePer } from "../base/one-per.js";
import { afterTick } from "../base/runtime.js";
import { isCongestion, isSlow, type Losses, limits } from "../contention/policy.js";
import type { Turn, Turns } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import type { Client } from "../io/client.js";
import type { Attempt } from "../transaction/attempt.js";
import { commitGroup } from "./group.js";
import type { Seat } from "./seat.js";

const maxHotCells = 4096;

/** Transactions that want the same cells, and wait for the group before them. */
interface Gathering {
  readonly seats: Seat[];
  readonly cells: Map<string, Cell>;
  readonly turn: Turn;
  onJoin?: () => void;
  sifting?: Promise<void> | undefined;
}

/** The last group at a cell. Until then, its callers may come back. */
interface Heat {
  /** None, once they have been waited for in vain. */
  members: number;
  readonly untilMs: number;
}

/** Sorts one client's transactions on hot cells into groups. A group takes its turn as a single transaction would. */
class Groups {
  /** By the id of each cell that it wants. */
  private readonly gatherings = new Map<string, Gathering>();
  /** Between two groups nobody may be queueing, while their callers all make first runs that would race. */
  private readonly hot = new Map<string, Heat>();
  private allCoolMs = 0;
  /** The ids of the cells at which groups have their turn. */
  private readonly inGroups = new Set<string>();

  constructor(
    private readonly client: Client,
    private readonly turns: Turns,
  ) {}

  get isIdle(): boolean {
    if (this.hot.size > 0 && this.client.runtime.elapsedMs() > this.allCoolMs) this.hot.clear();
    return this.gatherings.size === 0 && this.hot.size === 0;
  }

  isHot({ id }: Cell): boolean {
    if (this.gatherings.has(id)) return true;
    const untilMs = this.hot.get(id)?.untilMs;
    if (untilMs === undefined) return false;
    if (this.client.runtime.elapsedMs() <= untilMs) return this.client.lease.holders.size > 1;
    this.hot.delete(id);
    return false;
  }

  join(seat: Seat): void {
    const { cells } = seat.runs;
    let home: Gathering | undefined;
    for (const { id } of cells) {
      const other = this.gatherings.get(id);
      if (!other || other === home || other.seats.length + (home?.seats.length ?? 0) >= limits.groupMembers) continue;
      if (home) this.merge(other, home);
      else home = other;
    }
    home ??= this.gather(cells);
    this.add(home, seat);
    if (isSlow(lossesOf(seat)) || !lossesOf(seat).isSmall) this.sift(home);
  }

  /** Sends away those who do better alone, before they have waited for a turn in vain. */
  private sift(gathering: Gathering): void {
    gathering.sifting ??= afterTick(this.client.runtime).then(() => {
      gathering.sifting = undefined;
      dismissSlow(gathering);
      const { seats, turn } = gathering;
      // With no rival in this client, a larger one needs a reservation rather than a group.
      if (seats.length === 1 && turn.isGranted) dismiss(gathering, (seat) => !lossesOf(seat).isSmall);
    });
  }

  private gather(cells: readonly Cell[]): Gathering {
    const gathering = { seats: [], cells: new Map(), turn: this.turns.take(cells) };
    void this.run(gathering);
    return gathering;
  }

  private add(gathering: Gathering, seat: Seat): void {
    gathering.seats.push(seat);
    for (const cell of seat.runs.cells) {
      gathering.cells.set(cell.id, cell);
      this.gatherings.set(cell.id, gathering);
    }
    gathering.onJoin?.();
  }

  private merge(from: Gathering, into: Gathering): void {
    for (const seat of from.seats.splice(0)) this.add(into, seat);
    from.turn.leave();
    from.turn.granted.resolve();
  }

  private keepHot(cells: readonly Cell[], heat: Heat): void {
    if (this.hot.size > maxHotCells) this.hot.clear();
    for (const { id } of cells) this.hot.set(id, heat);
    this.allCoolMs = Math.max(this.allCoolMs, heat.untilMs);
  }

  private async run(gathering: Gathering): Promise<void> {
    const { client } = this;
    const isFree = ({ runs }: Seat): boolean => !runs.cells.some((cell) => this.turns.isTaken(cell));
    let hasTurn = await this.awaitTurn(gathering.turn, gathering.cells, () => gathering.seats.some(isFree));
    const company = hasTurn && this.awaitCompany(gathering);
    if (company) await company;
    // Those who hear of their conflicts in one reply should come in one group.
    await afterTick(client.runtime);
    for (const id of gathering.cells.keys()) if (this.gatherings.get(id) === gathering) this.gatherings.delete(id);
    dismissSlow(gathering);
    const { cells } = gathering;
    // So far it has queued for its first member's cells.
    let { turn } = gathering;
    if (gathering.seats.length === 0 || !turn.widen([...cells.values()])) {
      turn.leave();
      if (gathering.seats.length === 0) return;
      turn = this.turns.take([...cells.values()]);
      // It is last in every queue again, so its members may do better each by itself.
      hasTurn &&= await this.awaitTurn(turn, cells, () => true);
    }
    // A map's outgrown tables still lead to the gathering, and would carry every member into V8's old space.
    const seats = gathering.seats.splice(0).filter(({ hasLeft }) => !hasLeft);
    // Those for whom the last group had no time have joined behind its callers, who would keep them out again.
    seats.sort((a, b) => a.runs.startedMs - b.runs.startedMs);
    if (!hasTurn) for (const seat of seats) seat.end({ kind: "failed", error: noTurn });
    else if (seats.length > 0) await this.commit(seats, [...gathering.cells.keys()]);
    turn.leave();
  }

  /** The callers of a large group soon come back. A few who went first would keep them waiting, and then do so each time. */
  private awaitCompany(gathering: Gathering): Promise<void> | undefined {
    const { runtime } = this.client;
    const wanted = gathering.seats[0]?.runs.cells[0];
    const heat = wanted && this.hot.get(wanted.id);
    if (!heat) return undefined;
    const isOutnumbered = (): boolean => limits.outnumbered * gathering.seats.length < heat.members;
    const waitMs = Math.min(heat.untilMs - runtime.elapsedMs(), limits.groupMs);
    if (waitMs <= 0 || !isOutnumbered()) return undefined;
    return new Promise((resolve) => {
      const cancel = runtime.timer(waitMs, "foreground", () => {
        heat.members = 0;
        resolve();
      });
      gathering.onJoin = () => {
        if (isOutnumbered()) return;
        cancel();
        resolve();
      };
    });
  }

  /** False if something other than a group keeps one of its cells for long, and some member `gains` by not waiting. */
  private awaitTurn(turn: Turn, cells: Gathering["cells"], gains: () => boolean): Promise<boolean> {
    return new Promise((resolve) => {
      let [holders, looks] = [turn.isGranted ? [] : this.turns.holdersOf(cells.keys()), 0];
      const look = (): void => {
        const before = new Set(holders);
        holders = this.turns.holdersOf(cells.keys());
        const isStuck = ++looks >= limits.groupTurnLooks || holders.some((holder) => before.has(holder));
        if (isStuck && gains() && ![...cells.keys()].some((id) => this.inGroups.has(id))) resolve(false);
        else cancel = this.client.runtime.timer(limits.groupTurnMs, "background", look);
      };
      let cancel = this.client.runtime.timer(limits.groupTurnMs, "background", look);
      void turn.granted.promise.then(() => {
        cancel();
        resolve(true);
      });
    });
  }

  private async commit(seats: Seat[], cellIds: string[]): Promise<void> {
    const { runtime } = this.client;
    const startedMs = runtime.elapsedMs();
    const contended = contendedCells(seats);
    for (const id of cellIds) this.inGroups.add(id);
    const rest = await commitGroup(this.client, seats, contended);
    for (const id of cellIds) this.inGroups.delete(id);
    const nowMs = runtime.elapsedMs();
    if (seats.length > 1)
      this.keepHot(contended, { members: seats.length, untilMs: nowMs + 2 * (nowMs - startedMs) + 1 });
    for (const seat of rest) this.join(seat);
  }
}

const noTurn = new Error("The group had to wait too long for its turn.");
export const betterAlone = new Error("The transaction does better outside the group.");

function dismissSlow(gathering: Gathering): void {
  const slow = new Map<string, number>();
  const lostId = ({ runs }: Seat): string => (runs.cells[0] as Cell).id;
  for (const seat of gathering.seats)
    if (isSlow(lossesOf(seat))) slow.set(lostId(seat), (slow.get(lostId(seat)) ?? 0) + 1);
  if (slow.size > 0) dismiss(gathering, (seat) => isSlow(lossesOf(seat)) && !isCongestion(slow.get(lostId(seat)) ?? 0));
}

function dismiss({ seats }: Gathering, leaves: (seat: Seat) => boolean): void {
  for (const seat of seats.splice(0)) {
    if (leaves(seat)) seat.end({ kind: "failed", error: betterAlone });
    else seats.push(seat);
  }
}

function lossesOf({ runs }: Seat): Losses {
  return runs.losses as Losses;
}

/** Of the client's transactions that take these turns. */
export const groupsOf = onePer((turns: Turns, client: Client) => new Groups(client, turns));

/** Those that a member lost last, or that several want. */
function contendedCells(seats: readonly Seat[]): Cell[] {
  const seen = new Set<string>();
  const contended = new Map<string, Cell>();
  for (const { runs } of seats) {
    for (const [at, cell] of runs.cells.entries()) {
      if (at === 0 || seen.has(cell.id)) contended.set(cell.id, cell);
      seen.add(cell.id);
    }
  }
  return [...contended.values()];
}

/** A cell that the attempt would write, and for which others of this client queue. In a race, one of them would lose. */
export function hotCellOf({ session: { client }, buffer }: Attempt, turns: Turns, tookMs: number): Cell | undefined {
  const groups = groupsOf(turns, client);
  if (turns.isIdle && groups.isIdle) return undefined;
  return buffer.all().find(({ cell }) => groups.isHot(cell) || (tookMs <= limits.cheapRunMs && turns.isTaken(cell)))
    ?.cell;
}
