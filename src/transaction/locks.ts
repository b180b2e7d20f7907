import { ignore } from "../base/errors.js";
import { acceptHead, getHead, readHead, type StoredHead } from "../client/heads.js";
import { saveLongValue } from "../client/long-values.js";
import type { Session } from "../client/session.js";
import type { Cell } from "../encoding/cell.js";
import { type Change, type Lock, lockOf, type Owner, type Timestamp } from "../protocol/head.js";
import type { Get } from "../store/contract.js";
import { acquire, type Claim } from "./acquire.js";
import { lostLock } from "./conflict.js";
import { finishOwn, type HeldHead, type Outcome } from "./finish.js";
import { startHeartbeat } from "./heartbeat.js";
import { Ledger } from "./ledger.js";
import type { Reader } from "./read.js";
import { Resolver } from "./resolver.js";
import type { View } from "./view.js";

/** A put, a delete (no value), or a lock that changes nothing. */
export interface Mutation {
  readonly cell: Cell;
  readonly value: Uint8Array | undefined | "lock";
}

/** `commit` and `async-commit` are the last prewrite of a transaction. */
type Purpose = "hold" | "commit" | "async-commit";

/** The locks of one transaction, from the first prewrite until they are all finished. */
export class Locks {
  readonly ledger: Ledger;
  /** The first cell that was claimed, for good, whether or not that succeeded. */
  primary: Cell | undefined;
  /** The primary's head as we last left it. */
  primaryHead: HeldHead | undefined;
  /** Some lock is for a put or delete. */
  changes = false;
  private claims: Claim[] = [];
  private sequence = 0;
  private getPrimary: Get | undefined;
  private stopBeating: (() => void) | undefined;

  /** `fail` cancels the session, and so the other prewrites of a group. */
  constructor(
    private readonly session: Session,
    private readonly view: View,
    private readonly fail: (error: unknown) => void,
  ) {
    this.ledger = new Ledger(session.client.tuning.keptHeads);
  }

  /** Known once any lock was claimed. */
  get owner(): Owner {
    return this.view.reader?.owner as Owner;
  }

  /** Every lock of the last group may be in place. */
  get maybeAllPlaced(): boolean {
    return this.claims.length > 0 && this.claims.every((claim) => claim.sent);
  }

  holds(cell: Cell): boolean {
    return this.heldHead(cell) !== undefined;
  }

  /** Prewrites, primary first. An ordered store can give a commit its timestamp in the same round trip. */
  async place(mutations: readonly Mutation[], purpose: Purpose): Promise<Timestamp | undefined> {
    const { groupCells } = this.session.client.tuning;
    const size = purpose === "async-commit" ? mutations.length : groupCells;
    let commitTs: Timestamp | undefined;
    this.sequence++;
    for (let at = 0; at < mutations.length; at += size) {
      const isLast = at + size >= mutations.length;
      commitTs = await this.placeGroup(mutations.slice(at, at + size), isLast ? purpose : "hold");
    }
    return commitTs;
  }

  /** Throws unless our locks all stood until now. Others remove a secondary only after the primary. */
  async confirm(): Promise<void> {
    const { session, primary, owner } = this;
    if (!primary) return;
    this.getPrimary ??= getHead(primary);
    const { head } = await acceptHead(session, primary, await session.share(this.getPrimary));
    if (!lockOf(head, owner.startTs)) throw lostLock(primary);
    await session.checkSafePoint(owner.startTs, () => "go on with this transaction");
  }

  beat(): void {
    const { primary } = this;
    if (!primary || this.stopBeating) return;
    this.stopBeating = startHeartbeat(this.session.client, primary, this.owner.startTs, () =>
      this.fail(lostLock(primary)),
    );
  }

  stopBeat(): void {
    this.stopBeating?.();
    this.stopBeating = undefined;
  }

  /** Carries out the outcome on every lock, but for a primary that was `decided` already. */
  async finish(session: Session, outcome: Outcome, decided: boolean): Promise<void> {
    this.stopBeat();
    for (const group of this.ledger.groups(session.client.tuning.groupCells)) {
      const entries = decided ? group.filter(({ cell }) => cell.id !== this.primary?.id) : group;
      const finishing = entries.map(({ cell, held }) => finishOwn(session, cell, held, this.owner.startTs, outcome));
      if (finishing.length > 0) await (finishing.length === 1 ? finishing[0] : Promise.all(finishing));
    }
  }

  private async placeGroup(group: readonly Mutation[], purpose: Purpose): Promise<Timestamp | undefined> {
    const { session, ledger } = this;
    const { batcher, oracle } = session.client;
    ledger.compact();
    // Any head will do for a first try, so these reads need not wait for the snapshot.
    const known = [this.view.current ?? this.view.ready, ...group.map(({ cell }) => this.knownHead(cell))];
    const [reader, ...heads] = (areReady(known) ? known : await Promise.all(known)) as [Reader, ...StoredHead[]];
    const made = group.map((mutation) => this.changeFor(mutation));
    const changes = areReady(made) ? (made as Change[]) : await Promise.all(made);
    session.check();

    const holdsOthers = this.primary !== undefined || group.length > 1;
    const resolver = new Resolver(session, "look");
    const secondaries = purpose === "async-commit" ? group.slice(1).map(({ cell }) => cell) : undefined;
    this.claims = group.map(({ cell }, index) => {
      const lock = this.lockFor(cell, changes[index] as Change, secondaries);
      const mustHold = !lock.primary && this.primaryHead !== undefined;
      return { lock, snapshotTs: reader.ts, resolver, holdsOthers, mustHold, sent: false, generation: undefined };
    });
    const placing = this.claims.map((claim, index) => this.placeOne(claim, heads[index] as StoredHead));

    const { generation } = batcher;
    const ridesAlong = batcher.ordered && purpose !== "hold" && this.maybeAllPlaced;
    const [commitTs] = await Promise.all([
      ridesAlong ? session.attempt(() => oracle.next()).catch(ignore) : undefined,
      ...placing,
    ]);
    session.check();
    // A timestamp counts only if it was taken after every lock was placed.
    return this.claims.every((claim) => claim.generation === generation) ? commitTs : undefined;
  }

  private async placeOne(claim: Claim, first: StoredHead): Promise<void> {
    const entry = this.ledger.add(first.cell, claim.lock.change.kind !== "lock");
    this.changes ||= entry.changed;
    try {
      entry.held = await acquire(this.session, claim, first);
    } catch (error) {
      return this.fail(error);
    }
    if (claim.lock.primary) return;
    this.primaryHead = entry.held;
    this.beat();
  }

  /** As we left it, which may be long ago. It is forgotten for the older locks of a large transaction. */
  heldHead(cell: Cell): HeldHead | undefined {
    return cell.id === this.primary?.id ? this.primaryHead : this.ledger.recent.get(cell.id)?.held;
  }

  private knownHead(cell: Cell): StoredHead | Promise<StoredHead> {
    return this.heldHead(cell) ?? this.view.heads.get(cell.id) ?? readHead(this.session, cell);
  }

  private changeFor({ cell, value }: Mutation): Change | Promise<Change> {
    if (value === "lock") return { kind: "lock" };
    if (value === undefined) return { kind: "delete" };
    if (value.length <= this.session.client.tuning.inlineBytes) return { kind: "put", value };
    return saveLongValue(this.session, cell, this.owner.startTs, this.sequence, value);
  }

  private lockFor(cell: Cell, change: Change, secondaries: readonly Cell[] | undefined): Lock {
    const { runtime, lockTtlMs } = this.session.client;
    this.primary ??= cell;
    const isPrimary = cell.id === this.primary.id;
    return {
      startTs: this.owner.startTs,
      firstTs: this.owner.firstTs,
      primary: isPrimary ? undefined : this.primary,
      secondaries: isPrimary ? secondaries : undefined,
      change,
      sequence: this.sequence,
      wallMs: runtime.wallMs(),
      ttlMs: lockTtlMs,
      pushed: false,
      seals: 0,
    };
  }
}

function areReady(values: readonly unknown[]): boolean {
  return !values.some((value) => value instanceof Promise);
}
