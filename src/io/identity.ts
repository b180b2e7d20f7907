import { andThen } from "../base/listener.js";
import type { Owner, Timestamp } from "../protocol/head.js";
import { raiseFormat } from "./control.js";
import type { Session } from "./session.js";

/** A transaction's name and priority. One that began with a shared timestamp gets them only when it comes to write. */
export class Identity {
  owner: Owner | undefined;
  private spentTs: Timestamp = 0;

  /** `firstTs` is the snapshot of the transaction's first attempt. */
  constructor(
    private readonly session: Session,
    public firstTs: Timestamp | undefined,
  ) {}

  begin(snapshotTs: Timestamp, isUnique: boolean): void {
    this.firstTs ??= snapshotTs;
    if (isUnique) this.adopt(snapshotTs);
  }

  /** Gives the name under which to write. A new one is at or above `least`, and may lie on either side of the snapshot. */
  forWriting(least: Timestamp): Owner | Promise<Owner> {
    const { session } = this;
    const { oracle, control } = session.client;
    const raising = raiseFormat(session);
    if (raising) return raising.then(() => this.forWriting(least));
    if (this.owner) return this.owner;
    const name = oracle.names?.take(Math.max(least, this.spentTs + 1, control.latest.safePoint));
    return andThen(name ?? session.timestamp(), (startTs) => this.adopt(startTs));
  }

  /** Gives up a name that is spent. Nothing may be stored under it, now or later. */
  drop(): void {
    // It may have been fenced, which holds off all lower names too.
    this.spentTs = this.owner?.startTs ?? this.spentTs;
    this.owner = undefined;
  }

  private adopt(startTs: Timestamp): Owner {
    this.owner = { startTs, firstTs: Math.min(startTs, this.firstTs ?? startTs) };
    return this.owner;
  }
}
