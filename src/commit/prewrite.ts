import { forward, type Listener } from "../base/listener.js";
import { conflict, lostLock } from "../contention/conflict.js";
import { type Contender, Contest, type Obstacle } from "../contention/contest.js";
import { HeadSwap, type StoredHead, swapHead } from "../io/heads.js";
import { saveSegment } from "../io/history.js";
import { Wait } from "../io/wait.js";
import { type Head, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { prewrite } from "../protocol/prewrite.js";
import { spill } from "../protocol/spill.js";
import type { LedgerEntry } from "./ledger.js";

/** Locks that are placed together. It hears once of each claim. */
export interface Claimant extends Contender {
  readonly snapshotTs: Timestamp;
  placed(claim: Claim): void;
  failed(error: unknown): void;
}

/** Places one lock, trying until it stands or the transaction must fail. */
export class Claim implements Listener<StoredHead | undefined> {
  /** Whether a swap has been sent. */
  sent = false;
  /** The batch that carried the swap that placed the lock, if that one was answered. */
  generation: number | undefined;
  private readonly wait: Wait;
  private contest: Contest | undefined;
  private saved: Timestamp | undefined;

  /**
   * The first head may be out of date. `mustHold` says that this is our primary and that we have held it: if its lock
   * is gone we were rolled back, and must never lock it again.
   */
  constructor(
    private readonly claimant: Claimant,
    readonly entry: LedgerEntry,
    public lock: Lock,
    private readonly mustHold: boolean,
    private found: StoredHead,
  ) {
    this.wait = new Wait(claimant.session);
  }

  /** Its swap joins the batch that is open now. */
  try(): void {
    const { claimant, lock, found } = this;
    const { cell } = found;
    const { telemetry, reservations } = claimant.session.client;
    const verdict = prewrite(found.head, lock, claimant.snapshotTs);
    if (this.mustHold && !lockOf(found.head, lock.startTs)) this.reject(lostLock(cell));
    else if (verdict.kind === "done") this.end(found);
    else if (verdict.kind === "changed")
      this.reject(conflict(cell, "was written by another transaction after this one began"));
    else if (verdict.kind === "fenced") {
      telemetry.count("fenced");
      this.reject(conflict(cell, "is closed to this transaction, because it or a later one was rolled back there"));
    } else if (verdict.kind === "locked") this.contend(verdict.lock);
    else if (verdict.kind === "place" && reservations.holdsBack(cell, lock.firstTs)) this.contend("reserved");
    else this.swap(verdict.head);
  }

  /** The answer to the swap. */
  resolve(placed: StoredHead | undefined): void {
    if (!placed) this.contend("missed");
    else {
      placed.saved = this.saved;
      this.end(placed);
    }
  }

  reject(error: unknown): void {
    this.contest?.end();
    this.claimant.failed(error);
  }

  /** Saves the history that the commit will drop from the head alongside, so that it costs no round trip then. */
  private swap(head: Head): void {
    const { found, wait } = this;
    const { session } = this.claimant;
    const segment = this.lock.change.kind === "lock" ? undefined : spill(head, session.client.tuning)?.segment;
    this.sent = this.entry.mayHold = true;
    this.generation = session.client.batcher.generation;
    this.saved = segment?.until;
    if (!segment) new HeadSwap(found, head, wait, this).send(session);
    else {
      const swapping = swapHead(session, found, head, wait);
      forward(
        this,
        saveSegment(session, found.cell, segment).then(() => swapping),
      );
    }
  }

  private contend(obstacle: Obstacle): void {
    this.generation = undefined;
    this.contest ??= new Contest(this.claimant, this.lock, this.wait);
    this.contest
      .overcome(this.found, obstacle)
      .then((found) => {
        this.found = found;
        // Dated from before the wait, the lock could have expired by the time that it stands.
        this.lock = { ...this.lock, wallMs: this.claimant.session.client.runtime.wallMs() };
        this.try();
      })
      .catch((error) => this.reject(error));
  }

  private end(held: StoredHead): void {
    this.contest?.end();
    this.entry.mayHold = true;
    this.entry.held = held;
    this.claimant.placed(this);
  }
}
