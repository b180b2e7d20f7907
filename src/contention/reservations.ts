import { bucketOf } from "../base/hash.js";
import type { Cell } from "../encoding/cell.js";
import { reservationKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Client } from "../io/client.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";

/** A transaction's request that younger ones leave a cell to it. */
interface Reservation {
  readonly cellHash: number;
  readonly firstTs: Timestamp;
  readonly forMs: number;
}

const rereadAfterMs = 4;

/**
 * The oldest transaction that keeps losing a cell to others reserves it, and younger ones then hold back. There is one
 * reservation for the whole store, written blindly: a slow client could never land a swap on a busy record.
 * It affects only who goes first.
 */
export class Reservations {
  /** It lapses by how long this client has known of it, so no wall clock matters. */
  private known: (Reservation & { readonly revision: Revision; readonly lapsesMs: number }) | undefined;
  private readAtMs = -Infinity;

  constructor(private readonly client: Client) {}

  /** Whether an older transaction has reserved the cell. */
  holdsBack(cell: Cell, firstTs: Timestamp): boolean {
    return this.isHeldByOlder(firstTs) && this.known?.cellHash === hashOf(cell);
  }

  /** Reads the reservation in the background, unless it was read a moment ago. */
  refresh(): void {
    const { batcher, runtime } = this.client;
    if (runtime.elapsedMs() - this.readAtMs < rereadAfterMs) return;
    this.readAtMs = Infinity;
    const reading = batcher.ask({ kind: "get", ...reservationKey }).then((record) => {
      if (record?.revision !== this.known?.revision) {
        this.learn(record && (decodeHint<Reservation>(record.value) ?? lapsed), record?.revision);
      } else if (this.known && runtime.elapsedMs() >= this.known.lapsesMs) {
        // Its owner is gone, and every new client would honour it afresh.
        this.withdraw(this.known.revision);
      }
    });
    void this.client.background(reading).then(() => {
      this.readAtMs = runtime.elapsedMs();
    });
  }

  /** Gives what to pass to `withdraw`, or nothing if an older transaction has the reservation. */
  async reserve(session: Session, cell: Cell, firstTs: Timestamp, forMs: number): Promise<Revision | undefined> {
    if (this.isHeldByOlder(firstTs)) return undefined;
    const reservation = { cellHash: hashOf(cell), firstTs, forMs };
    const revision = await session.call({ kind: "put", ...reservationKey, value: encodeJson(reservation) });
    this.client.telemetry.count("reservations");
    this.learn(reservation, revision);
    return revision;
  }

  withdraw(revision: Revision): void {
    if (this.known?.revision === revision) this.known = { ...this.known, lapsesMs: -Infinity };
    void this.client.background(this.client.batcher.ask({ kind: "remove", ...reservationKey, expected: revision }));
  }

  private isHeldByOlder(firstTs: Timestamp): boolean {
    const { known } = this;
    return known !== undefined && known.firstTs < firstTs && this.client.runtime.elapsedMs() < known.lapsesMs;
  }

  private learn(reservation: Reservation | undefined, revision: Revision = ""): void {
    const now = this.client.runtime.elapsedMs();
    this.known = reservation && { ...reservation, revision, lapsesMs: now + reservation.forMs };
  }
}

const lapsed: Reservation = { cellHash: 0, firstTs: 0, forMs: 0 };

function hashOf(cell: Cell): number {
  return bucketOf(cell.id, 2 ** 32);
}
