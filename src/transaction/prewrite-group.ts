import { Deferred, type Listener } from "../base/listener.js";
import type { Claim, Claimant } from "../commit/prewrite.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Resolver } from "../resolve/resolver.js";

/** The transaction, as its prewrites see it. */
export interface LockOwner {
  placed(claim: Claim): void;
  /** Cancels the session, and so the other claims. */
  failed(error: unknown): void;
}

/** Claims that go out together. An ordered store can give a commit its timestamp in the same round trip. */
export class PrewriteGroup implements Claimant, Listener<Timestamp> {
  readonly claims: Claim[] = [];
  resolver: Resolver | undefined;
  private readonly result = new Deferred<Timestamp | undefined>();
  /** The start counts as one. */
  private pending = 1;
  private commitTs: Timestamp | undefined;
  private generation = -1;

  constructor(
    readonly session: Session,
    private readonly owner: LockOwner,
    readonly snapshotTs: Timestamp,
    readonly holdsOthers: boolean,
  ) {}

  /** Every lock may be in place. */
  get allSent(): boolean {
    for (const claim of this.claims) if (!claim.sent) return false;
    return this.claims.length > 0;
  }

  /** Ends only when every claim has, also if one fails, so that a release does not race the other swaps. */
  start(wantsCommitTs: boolean): Promise<Timestamp | undefined> {
    const { session, claims } = this;
    const { batcher } = session.client;
    this.pending += claims.length;
    for (const claim of claims) claim.try();
    if (wantsCommitTs && batcher.ordered && this.allSent) {
      this.generation = batcher.generation;
      this.pending++;
      session.stamp(this);
    }
    this.step();
    return this.result.promise;
  }

  placed(claim: Claim): void {
    this.owner.placed(claim);
    this.step();
  }

  failed(error: unknown): void {
    this.owner.failed(error);
    this.step();
  }

  resolve(commitTs: Timestamp): void {
    this.commitTs = commitTs;
    this.step();
  }

  /** The commit takes another timestamp. */
  reject(): void {
    this.step();
  }

  private step(): void {
    if (--this.pending > 0) return;
    try {
      this.session.check();
      // A timestamp counts only if it was taken after every lock was placed.
      const isValid = this.claims.every((claim) => claim.generation === this.generation);
      this.result.resolve(isValid ? this.commitTs : undefined);
    } catch (error) {
      this.result.reject(error);
    }
  }
}
