import { whenAll } from "../base/listener.js";
import { conflict } from "../contention/conflict.js";
import { givesWay } from "../contention/policy.js";
import { type Cell, cellOfKey, describeCell, quote } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import { checkSafePoint } from "../io/control.js";
import { noteDead } from "../io/dead-cells.js";
import { readGrave, readGraves } from "../io/graves.js";
import { type HeadPage, readHead, StoredHead } from "../io/heads.js";
import { historyAt } from "../io/history.js";
import type { Identity } from "../io/identity.js";
import { loadLongValue } from "../io/long-values.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lastCommitTs } from "../protocol/bury.js";
import {
  type Change,
  deadlineOf,
  emptyHead,
  isPut,
  type Lock,
  lockOf,
  type Owner,
  type Timestamp,
} from "../protocol/head.js";
import { blockingLock, mayMissAcknowledged, visible } from "../protocol/visible.js";
import { describeLock, Resolver } from "../resolve/resolver.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { compareKeys, keyRange, scanThrough } from "../store/key-range.js";

/** Most locks are gone within a few round trips, and a push costs their owner two more. */
const looksBeforeAsking = 3;
/** A lock that has stood this long is not about to go. */
const freshLockMs = 100;

/** A cell as a snapshot sees it. */
export class Version extends StoredHead {
  /** Absent if the cell is. An own flushed write has no commitTs. */
  readonly put: Seen | undefined;
  /** Of the committed put or delete that is seen, if the cell still has one. */
  readonly commitTs: Timestamp | undefined;
  /** The put or delete. Where the head has none that early, the cell's grave may. */
  readonly write: Seen | undefined;

  constructor({ cell, head, revision }: StoredHead, write: Seen | undefined) {
    super(cell, head, revision);
    this.put = write && isPut(write.change) ? write : undefined;
    this.commitTs = write?.commitTs;
    this.write = write;
  }

  /** `Infinity` if it has none. A transaction's own write has none until it is committed. */
  get deadlineMs(): number {
    return this.commitTs === undefined ? Infinity : deadlineOf(this.put?.change);
  }
}

/** `edge` is the last key of the page, unless the scan ends with it. */
export interface VersionPage {
  readonly versions: Version[];
  readonly edge: Key | undefined;
}

export function upTo(edge: Key, versions: Version[]): Version[] {
  return versions.slice(0, versions.findLastIndex(({ cell }) => compareKeys(cell.key, edge) === 0) + 1);
}

interface Seen {
  readonly startTs: Timestamp;
  readonly commitTs?: Timestamp;
  readonly change: Change;
}

/** Reads heads at one timestamp. Every head that it is given must have been read after that timestamp was taken. */
export class Reader {
  /** It has met a write above its timestamp. */
  isOvertaken = false;
  private resolver: Resolver | undefined;

  /** `role` is `past` for an explicit timestamp, which need not hold everything that was acknowledged before it. */
  constructor(
    readonly session: Session,
    readonly ts: Timestamp,
    readonly identity: Identity | undefined,
    private readonly role: "fresh" | "past" | "validator",
  ) {}

  private get owner(): Owner | undefined {
    return this.identity?.owner;
  }

  /** If the cell is absent, the caller goes on to `confirmAbsent`. Own locks count only if `hasFlushed`. */
  version(stored: StoredHead, hasFlushed = false): Version | Promise<Version> {
    const lock = blockingLock(stored.head, this.ts, this.owner?.startTs);
    return lock
      ? this.getPast(stored, lock).then((clear) => this.choose(clear, hasFlushed))
      : this.choose(stored, hasFlushed);
  }

  /** A cell may seem absent because its head was collected, or buried. */
  async confirmAbsent(version: Version): Promise<Version> {
    const { session, ts } = this;
    const check = (): Promise<Control> =>
      this.checkNothingMissed(version.cell, () => `read ${describeCell(version.cell)}`);
    if (version.write) noteDead(session.client, version.cell);
    const { buryBelow } = await check();
    if (ts >= buryBelow || version.write) return version;
    const buried = await this.fromGrave(version, await readGrave(session, version.cell));
    await check();
    return buried;
  }

  /** The versions in a page that `scan` gave, and those of the buried cells between them. It may end earlier for those. */
  async versions(scan: Scan | ScanRow, page: HeadPage, hasFlushed = false): Promise<VersionPage> {
    const { session, ts } = this;
    const first = cellOfKey(keyRange(scan).start);
    const check = (): Promise<Control> => this.checkNothingMissed(first, () => `scan table ${quote(first.table)}`);
    const versions = await whenAll(page.heads.map((stored) => this.version(stored, hasFlushed)));
    for (const { cell, write, put } of versions) if (write && !put) noteDead(session.client, cell);
    const { buryBelow } = await check();
    if (ts >= buryBelow) return { versions, edge: page.edge };

    const graves = await readGraves(session, page.edge ? scanThrough(scan, page.edge) : scan);
    const byId = new Map(versions.map((version) => [version.cell.id, version]));
    const addBuried = async (grave: StoredHead): Promise<void> => {
      const version =
        byId.get(grave.cell.id) ?? new Version(new StoredHead(grave.cell, emptyHead, undefined), undefined);
      if (!version.write) byId.set(grave.cell.id, await this.fromGrave(version, grave));
    };
    await Promise.all(graves.heads.map(addBuried));
    await check();
    const all = [...byId.values()].sort((a, b) => (a.cell.id < b.cell.id === scan.reverse ? 1 : -1));
    return graves.edge ? { versions: upTo(graves.edge, all), edge: graves.edge } : { versions: all, edge: page.edge };
  }

  /** The head, once it holds every write that will ever commit at or below our timestamp. */
  settled(stored: StoredHead): StoredHead | Promise<StoredHead> {
    const lock = blockingLock(stored.head, this.ts, this.owner?.startTs);
    return lock ? this.getPast(stored, lock) : stored;
  }

  value({ cell, put }: Version): Uint8Array | undefined | Promise<Uint8Array> {
    if (put?.change.kind === "put") return put.change.value;
    if (put?.change.kind !== "put-long") return undefined;
    return loadLongValue(this.session, cell, put.startTs, put.change, put.commitTs ? this.ts : put.startTs);
  }

  /** What was not found may have been collected, or may be on a store to which its table has been moved. */
  private async checkNothingMissed(cell: Cell, what: () => string): Promise<Control> {
    const control = await checkSafePoint(this.session, this.ts, what);
    requirePlace(this.session, control, cell);
    return control;
  }

  private choose(stored: StoredHead, hasFlushed: boolean): Version | Promise<Version> {
    const { cell, head } = stored;
    if (lastCommitTs(head) > this.ts) this.isOvertaken = true;
    const own = hasFlushed && this.owner && lockOf(head, this.owner.startTs);
    if (own && own.change.kind !== "lock") return new Version(stored, own);
    if (this.role === "fresh" && mayMissAcknowledged(head, this.ts)) {
      this.session.telemetry.count("recoveredRestarts");
      // Not thrown: a page must still await the cells that it has started on.
      const fault = "has a write that may have been acknowledged before this snapshot, but was completed after";
      return Promise.reject(conflict(cell, fault));
    }
    const found = visible(head, this.ts);
    if (found.kind !== "in-history") return new Version(stored, found.kind === "write" ? found.write : undefined);
    return this.fromHistory(stored);
  }

  private async fromGrave(stored: StoredHead, grave: StoredHead): Promise<Version> {
    return new Version(stored, (await this.choose(grave, false)).write);
  }

  private async fromHistory(stored: StoredHead): Promise<Version> {
    const { session, ts } = this;
    const { cell, head } = stored;
    const write = await historyAt(session, cell, ts);
    // History can outlast the pruning of the head, which takes the mark of a recovery with it.
    if (this.role === "fresh" && head.recovered > ts)
      await checkSafePoint(session, ts, () => `read ${describeCell(cell)}`);
    return new Version(stored, write);
  }

  /** Only this lock matters. One that is placed after it will take its commitTs after our timestamp was taken. */
  private async getPast(first: StoredHead, met: Lock): Promise<StoredHead> {
    const { session } = this;
    const { cell } = first;
    const wait = new Wait(session);
    this.resolver ??= new Resolver(session, "pass");
    const what = describeLock(cell, met);
    let looks = session.runtime.wallMs() - met.wallMs < freshLockMs ? 0 : looksBeforeAsking;
    for (let found = first; ; looks++) {
      const lock = lockOf(found.head, met.startTs);
      if (!lock) return found;
      const status = looks < looksBeforeAsking ? undefined : await this.resolver.resolve(found, lock, wait);
      if (status?.kind === "pending") this.giveWayIfYounger(found, lock);
      if (status?.kind === "pending" || status?.kind === "committing") await wait.forRival(what);
      else if (!status && looks > 0) await session.sleep(1);
      // Also before passing: if the lock is gone, its primary may have looked untouched only because it was collected.
      found = await readHead(session, cell);
      if (status?.kind === "passable" && lockOf(found.head, met.startTs)) {
        session.telemetry.count("passedLocks");
        return found;
      }
    }
  }

  /** Two sealed transactions that validate against each other would push each other for ever. */
  private giveWayIfYounger({ cell }: StoredHead, lock: Lock): void {
    if (this.role !== "validator" || !this.owner || !givesWay(this.owner, lock)) return;
    this.session.telemetry.count("gaveWay");
    throw conflict(cell, "was read by this transaction, and an older one is committing a change to it");
  }
}
