import { limits } from "../contention/policy.js";
import { type Turn, turnsOf } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import { type Client, perClient } from "../io/client.js";
import type { Attempt } from "../transaction/attempt.js";
import { commitGroup } from "./group.js";
import type { Seat } from "./seat.js";

const maxHotCells = 4096;

/** Transactions that want the same cells, and wait for the group before them. */
interface Gathering {
  readonly seats: Seat[];
  readonly cells: Map<string, Cell>;
  readonly turn: Turn;
}

/** Sorts one client's transactions on hot cells into groups. A group takes its turn as a single transaction would. */
class Groups {
  /** By the id of each cell that it wants. */
  private readonly gatherings = new Map<string, Gathering>();
  /** Between two groups nobody may be queueing, while their callers all make first runs that would race. */
  private readonly hotUntilMs = new Map<string, number>();
  private allCoolMs = 0;

  constructor(private readonly client: Client) {}

  get isIdle(): boolean {
    if (this.hotUntilMs.size > 0 && this.client.runtime.elapsedMs() > this.allCoolMs) this.hotUntilMs.clear();
    return this.gatherings.size === 0 && this.hotUntilMs.size === 0;
  }

  isHot({ id }: Cell): boolean {
    if (this.gatherings.has(id)) return true;
    const untilMs = this.hotUntilMs.get(id);
    if (untilMs === undefined) return false;
    if (this.client.runtime.elapsedMs() <= untilMs) return this.client.lease.holders.size > 1;
    this.hotUntilMs.delete(id);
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
    this.add(home ?? this.gather(cells), seat);
  }

  private gather(cells: readonly Cell[]): Gathering {
    const gathering = { seats: [], cells: new Map(), turn: turnsOf(this.client).take(cells) };
    // Those who hear of their conflicts in one reply should come in one group.
    void gathering.turn.granted.promise.then(() => this.client.runtime.defer(() => void this.start(gathering)));
    return gathering;
  }

  private add(gathering: Gathering, seat: Seat): void {
    gathering.seats.push(seat);
    for (const cell of seat.runs.cells) {
      gathering.cells.set(cell.id, cell);
      this.gatherings.set(cell.id, gathering);
    }
  }

  private merge(from: Gathering, into: Gathering): void {
    for (const seat of from.seats.splice(0)) this.add(into, seat);
    from.turn.leave();
  }

  private keepHot(cells: readonly Cell[], untilMs: number): void {
    if (this.hotUntilMs.size > maxHotCells) this.hotUntilMs.clear();
    for (const { id } of cells) this.hotUntilMs.set(id, untilMs);
    this.allCoolMs = Math.max(this.allCoolMs, untilMs);
  }

  private async start(gathering: Gathering): Promise<void> {
    const { client } = this;
    const cells = [...gathering.cells.values()];
    for (const { id } of cells) if (this.gatherings.get(id) === gathering) this.gatherings.delete(id);
    gathering.turn.leave();
    if (gathering.seats.length === 0) return;
    const turn = turnsOf(client).take(cells);
    await turn.granted.promise;
    const startedMs = client.runtime.elapsedMs();
    const seats = gathering.seats.filter(({ hasLeft }) => !hasLeft);
    const contended = contendedCells(seats);
    const rest = seats.length > 0 ? await commitGroup(client, seats, contended) : [];
    const nowMs = client.runtime.elapsedMs();
    if (seats.length > 1) this.keepHot(contended, nowMs + 2 * (nowMs - startedMs) + 1);
    for (const seat of rest) this.join(seat);
    turn.leave();
  }
}

export const groupsOf = perClient((client) => new Groups(client));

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
export function hotCellOf({ session: { client }, buffer }: Attempt, tookMs: number): Cell | undefined {
  const turns = turnsOf(client);
  const groups = groupsOf(client);
  if (turns.isIdle && groups.isIdle) return undefined;
  return buffer.all().find(({ cell }) => groups.isHot(cell) || (tookMs <= limits.cheapRunMs && turns.isTaken(cell)))
    ?.cell;
}
