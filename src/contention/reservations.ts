import { ignore } from "../base/errors.js";
import { bucketOf } from "../base/hash.js";
import type { Cell } from "../encoding/cell.js";
import { reservationKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import { type Client, perClient } from "../io/client.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import { conflict } from "./conflict.js";
import { limits } from "./policy.js";

/** The ids of cells from the first, up to but not including the second. */
export type IdRange = readonly [low: string, high: string];

interface Ranges {
  readonly ranges: readonly IdRange[];
  /** Writers that hold locks elsewhere wait too. */
  readonly stopsHolders?: boolean;
}

/** A transaction's request that younger ones leave one cell, or some ranges, to it. */
interface Reservation extends Partial<Ranges> {
  readonly cellHash?: number;
  readonly firstTs: Timestamp;
  readonly forMs: number;
}

/** A transaction that is about to write. */
interface Newcomer {
  readonly session: Session;
  readonly identity: { readonly firstTs: Timestamp | undefined };
  readonly locks?: { readonly primary: Cell | undefined; cells(): Iterable<Cell> };
  readonly isPressed?: boolean;
}

/** A reservation of this client. Its transaction knows it by its first revision. */
interface Own {
  readonly first: Revision;
  latest: Revision;
}

/**
 * The oldest transaction that keeps losing to others reserves what it needs, and younger writers then hold back. There
 * is one reservation for the whole store, written blindly: a slow client could never land a swap on a busy record.
 */
class Reservations {
  /** It lapses by how long this client has known of it, so no wall clock matters. */
  private known: (Reservation & { readonly revision: Revision; readonly lapsesMs: number }) | undefined;
  /** The last that this client wrote, until it is withdrawn. */
  private own: Own | undefined;
  private readAtMs = -Infinity;
  private reading: Promise<void> = Promise.resolve();
  private hasWritten = false;

  constructor(private readonly client: Client) {}

  /** Whether any is known that has not been withdrawn. */
  get mayStand(): boolean {
    return this.known !== undefined && this.known.lapsesMs > -Infinity;
  }

  /** Whether an older transaction waits for this very cell. */
  isAwaited(cell: Cell, firstTs: Timestamp): boolean {
    return this.isHeldByOlder(firstTs) && this.known?.cellHash === hashOf(cell);
  }

  /**
   * A writer waits for an older one whose ranges hold any of its cells, but not for long while it holds locks:
   * whoever the older one waits for may need them. Then it starts again, or if it is pressed, goes on.
   * With no `firstTs`, it has only just begun.
   */
  holdBack(
    { session, identity: { firstTs = Infinity }, locks, isPressed }: Newcomer,
    writes: readonly { cell: Cell }[],
  ): Promise<void> | undefined {
    this.hasWritten = true;
    this.refresh();
    const isReserved = (): boolean =>
      (this.isHeldByOlder(firstTs) || this.mayBeRenewed(firstTs)) && writes.some(({ cell }) => this.covers(cell));
    if (!isReserved() || (locks && this.mayAwaitAny(locks.cells()))) return undefined;
    const held = locks?.primary;
    const limitMs = Math.min(session.rivalMs / 2, held ? limits.stalledMs : Infinity);
    const waiting = this.waitWhile(session, isReserved, limitMs).then(() => {
      const wanted = held && !isPressed && isReserved() ? writes.find(({ cell }) => this.covers(cell)) : undefined;
      if (wanted) throw conflict(wanted.cell, "is reserved by an older transaction");
    });
    return session.telemetry.time("wait", waiting);
  }

  /** For work that can be put off. Says which cells are reserved now. */
  async standing(session: Session): Promise<(cell: Cell) => boolean> {
    this.refresh();
    await session.guard(this.reading);
    return (cell) => this.isHeldByOlder(Infinity) && this.covers(cell);
  }

  /** A transaction begins. If it may come to write, the news should be here by then. */
  anticipate(): void {
    if (this.hasWritten) this.refresh();
  }

  /** Reads the reservation in the background, unless it was read a moment ago. */
  refresh(): void {
    const { batcher, runtime } = this.client;
    if (runtime.elapsedMs() - this.readAtMs < limits.reservationNewsMs) return;
    this.readAtMs = Infinity;
    const before = this.known;
    const reading = batcher.ask({ kind: "get", ...reservationKey }).then((record) => {
      // This client has reserved or withdrawn meanwhile.
      if (this.known !== before) return;
      if (record?.revision !== before?.revision) {
        this.learn(record && (decodeHint<Reservation>(record.value) ?? lapsed), record?.revision);
      } else if (before && runtime.elapsedMs() >= before.lapsesMs) {
        // Its owner is gone, and every new client would honour it afresh.
        this.withdraw(before.revision);
      }
    });
    this.reading = this.client.background(reading).then(() => {
      this.readAtMs = runtime.elapsedMs();
    });
  }

  /** Gives what to pass to `withdraw`, or nothing if an older transaction has the reservation. */
  async reserve(
    session: Session,
    what: { cell: Cell } | Ranges,
    firstTs: Timestamp,
    forMs: number,
  ): Promise<Revision | undefined> {
    if (this.isHeldByOlder(firstTs)) return undefined;
    const cells = "cell" in what ? { cellHash: hashOf(what.cell) } : what;
    const reservation = { ...cells, firstTs, forMs: Math.min(forMs, this.client.lockTtlMs) };
    const putting = session
      .call({ kind: "put", ...reservationKey, value: encodeJson(reservation) })
      .then((revision) => {
        session.telemetry.count("reservations");
        this.learn(reservation, revision);
        this.own = { first: revision, latest: revision };
        this.keepUp(this.own, reservation, session.runtime.elapsedMs() + forMs);
        return revision;
      });
    // Closing waits for it, and can then withdraw it.
    void this.client.background(putting.catch(ignore));
    return putting;
  }

  /** As `reserve`, and then waits for other clients to hear of it, and for the commits that were under way to land. */
  async reserveRanges(
    session: Session,
    ranges: Ranges,
    firstTs: Timestamp,
    forMs: number,
  ): Promise<Revision | undefined> {
    const beforeMs = session.runtime.elapsedMs();
    const revision = await this.reserve(session, ranges, firstTs, forMs);
    const tookMs = session.runtime.elapsedMs() - beforeMs;
    // If the session is cancelled meanwhile, the caller still has the reservation to withdraw.
    if (revision) await session.sleep(Math.min(forMs / 3, limits.reservationNewsMs + 3 * tookMs)).catch(ignore);
    return revision;
  }

  /** Closing does not wait for the transaction that would withdraw it. */
  withdrawOwn(): void {
    if (this.own) this.withdraw(this.own.first);
  }

  withdraw(first: Revision): void {
    const revision = this.own?.first === first ? this.own.latest : first;
    if (this.own?.first === first) this.own = undefined;
    if (this.known?.revision === revision) this.known = { ...this.known, lapsesMs: -Infinity };
    void this.client.background(this.client.batcher.ask({ kind: "remove", ...reservationKey, expected: revision }));
  }

  /** A long one is renewed as a lock is, so that a client that dies holds the others back no longer than its locks do. */
  private keepUp(own: Own, reservation: Reservation, untilMs: number): void {
    const { runtime, batcher } = this.client;
    if (runtime.elapsedMs() + reservation.forMs >= untilMs) return;
    const renew = async (): Promise<void> => {
      const value = encodeJson(reservation);
      const revision =
        (await batcher.ask({ kind: "swap", ...reservationKey, expected: own.latest, value })) ??
        (await this.revisionIfOwn(value));
      if (!revision) return;
      if (this.own !== own) return this.withdraw(revision);
      own.latest = revision;
      this.learn(reservation, revision);
      this.keepUp(own, reservation, untilMs);
    };
    const tryToRenew = (): Promise<void> => renew().catch(() => this.keepUp(own, reservation, untilMs));
    runtime.timer(reservation.forMs / 3, "background", () => this.own === own && this.client.background(tryToRenew()));
  }

  /** An earlier renewal may have been applied unheard. */
  private async revisionIfOwn(value: Uint8Array): Promise<Revision | undefined> {
    const record = await this.client.batcher.ask({ kind: "get", ...reservationKey });
    return record && Buffer.compare(record.value, value) === 0 ? record.revision : undefined;
  }

  private async waitWhile(session: Session, isReserved: () => boolean, limitMs: number): Promise<void> {
    const { runtime } = session;
    const untilMs = runtime.elapsedMs() + limitMs;
    while (isReserved() && runtime.elapsedMs() < untilMs) {
      await session.sleep(limits.nextInLineMs);
      this.refresh();
    }
  }

  private covers(cell: Cell): boolean {
    const { cellHash, ranges = [] } = this.known ?? lapsed;
    return cellHash === hashOf(cell) || isInRanges(cell, ranges);
  }

  private mayAwaitAny(locked: Iterable<Cell>): boolean {
    for (const cell of locked) if (!this.known?.stopsHolders || this.covers(cell)) return true;
    return false;
  }

  private isHeldByOlder(firstTs: Timestamp): boolean {
    const { known } = this;
    return known !== undefined && known.firstTs < firstTs && this.client.runtime.elapsedMs() < known.lapsesMs;
  }

  /** Our copy of an older one has lapsed, and the read that tells whether it was renewed is under way. */
  private mayBeRenewed(firstTs: Timestamp): boolean {
    const { known } = this;
    return known !== undefined && known.firstTs < firstTs && known.lapsesMs > -Infinity && this.readAtMs === Infinity;
  }

  private learn(reservation: Reservation | undefined, revision: Revision = ""): void {
    const now = this.client.runtime.elapsedMs();
    this.known = reservation && { ...reservation, revision, lapsesMs: now + reservation.forMs };
  }
}

export const reservationsOf = perClient((client) => new Reservations(client));

const lapsed: Reservation = { firstTs: 0, forMs: 0 };

export function isInRanges({ id }: Cell, ranges: readonly IdRange[]): boolean {
  return ranges.some(([low, high]) => low <= id && id < high);
}

function hashOf(cell: Cell): number {
  return bucketOf(cell.id, 2 ** 32);
}
