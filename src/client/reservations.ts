import { bucketOf } from "../base/hash.js";
import type { Cell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import type { Client } from "./client.js";
import type { Reservation } from "./control.js";
import { backgroundSession, type Session } from "./session.js";

const maxReservations = 16;

/**
 * A transaction that keeps losing a cell to others reserves it, and younger ones then hold back. Reservations live
 * in the control record, which every writer reads anyway: on a busy head, a slow client could never land one.
 * They affect only who goes first.
 */
export class Reservations {
  private readonly firstSeenMs = new Map<string, number>();

  constructor(private readonly client: Client) {}

  /** Whether an older transaction has reserved the cell. */
  holdsBack(cell: Cell, firstTs: Timestamp): boolean {
    const { reservations } = this.client.control.latest;
    if (reservations.length === 0) return false;
    const hash = hashOf(cell);
    const older = reservations.filter((each) => each.cellHash === hash && each.firstTs < firstTs);
    return older.some((each) => this.stands(each));
  }

  /** Asks younger transactions to leave the cell alone for `forMs`, unless older ones fill the list. */
  async reserve(session: Session, cell: Cell, firstTs: Timestamp, forMs: number): Promise<Reservation> {
    const ours = { cellHash: hashOf(cell), firstTs, forMs: Math.ceil(forMs) };
    await session.updateControl(({ reservations }) => {
      if (reservations.some((each) => nameOf(each) === nameOf(ours))) return undefined;
      const others = reservations.filter((each) => !isSupersededBy(each, ours) && !this.hasLapsed(each));
      const oldest = [...others, ours].sort((a, b) => a.firstTs - b.firstTs).slice(0, maxReservations);
      return oldest.includes(ours) ? { reservations: oldest } : undefined;
    });
    this.client.telemetry.count("reservations");
    return ours;
  }

  withdraw(reservation: Reservation): void {
    const withdrawing = backgroundSession(this.client).updateControl(({ reservations }) => {
      const others = reservations.filter((each) => !isSupersededBy(each, reservation));
      return others.length < reservations.length ? { reservations: others } : undefined;
    });
    void this.client.background(withdrawing);
  }

  /** One that has lapsed is withdrawn for its owner, or every new client would honour it afresh. */
  private stands(reservation: Reservation): boolean {
    const name = nameOf(reservation);
    if (!this.hasLapsed(reservation)) return true;
    if (this.firstSeenMs.get(name) !== -Infinity) this.withdraw(reservation);
    this.firstSeenMs.set(name, -Infinity);
    return false;
  }

  /** By how long this client has known of it, so that no wall clock matters. */
  private hasLapsed(reservation: Reservation): boolean {
    const now = this.client.runtime.elapsedMs();
    const name = nameOf(reservation);
    if (this.firstSeenMs.size > 64 * maxReservations) this.firstSeenMs.clear();
    if (!this.firstSeenMs.has(name)) this.firstSeenMs.set(name, now);
    return now - (this.firstSeenMs.get(name) as number) >= reservation.forMs;
  }
}

function hashOf(cell: Cell): number {
  return bucketOf(cell.id, 2 ** 32);
}

function isSupersededBy(a: Reservation, b: Reservation): boolean {
  return a.cellHash === b.cellHash && a.firstTs === b.firstTs && a.forMs <= b.forMs;
}

function nameOf({ cellHash, firstTs, forMs }: Reservation): string {
  return `${cellHash}/${firstTs}/${forMs}`;
}
