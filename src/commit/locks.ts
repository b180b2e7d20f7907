import { whenAll } from "../base/listener.js";
import { lostLock } from "../contention/conflict.js";
import type { Cell } from "../encoding/cell.js";
import { acceptHead, getHead, readHead, type StoredHead } from "../io/heads.js";
import { saveLongValue } from "../io/long-values.js";
import type { Doomable, Session } from "../io/session.js";
import { type Change, InlinePut, type Lock, lockOf, type Owner, type Timestamp } from "../protocol/head.js";
import type { View } from "../read/view.js";
import { finishOwn, type Outcome } from "../resolve/finish.js";
import type { Get } from "../store/contract.js";
import { type LockOwner, PrewriteGroup } from "../transaction/prewrite-group.js";
import { Heartbeat } from "./heartbeat.js";
import { Ledger, type LedgerEntry } from "./ledger.js";
import { Claim } from "./prewrite.js";

/** A put, a delete (no value), or a lock that changes nothing. */
export interface Mutation {
  readonly cell: Cell;
  readonly value: Uint8Array | undefined | "lock";
}

/** `commit` and `async-commit` are the last prewrite of a transaction. */
type Purpose = "hold" | "commit" | "async-commit";

/** The locks of one transaction, from the first prewrite until they are all finished. */
export class Locks implements LockOwner {
  readonly ledger: Ledger;
  /** The first cell that was claimed, for good, whether or not that succeeded. */
  primary: Cell | undefined;
  /** The primary's head as we last left it. */
  primaryHead: StoredHead | undefined;
  /** Some lock is for a put or delete. */
  changes = false;
  private group: PrewriteGroup | undefined;
  private sequence = 0;
  private getPrimary: Get | undefined;
  private heartbeat: Heartbeat | undefined;

  constructor(
    private readonly session: Session,
    private readonly view: View,
    private readonly transaction: Doomable,
  ) {
    this.ledger = new Ledger(session.client.tuning.keptHeads);
  }

  /** Known once any lock was claimed. */
  get owner(): Owner {
    return this.view.reader?.owner as Owner;
  }

  /** Every lock of the last group may be in place. */
  get maybeAllPlaced(): boolean {
    return this.group?.allSent ?? false;
  }

  holds(cell: Cell): boolean {
    return this.heldHead(cell) !== undefined;
  }

  /** Prewrites, primary first. It may give a commit its timestamp. */
  place(mutations: readonly Mutation[], purpose: Purpose): Promise<Timestamp | undefined> {
    this.sequence++;
    const isOneGroup = mutations.length <= this.session.client.tuning.groupCells || purpose === "async-commit";
    return isOneGroup && mutations.length > 0
      ? this.placeGroup(mutations, purpose)
      : this.placeGroups(mutations, purpose);
  }

  placed({ lock, entry }: Claim): void {
    if (lock.primary) return;
    this.primaryHead = entry.held;
    this.beat();
  }

  failed(error: unknown): void {
    this.transaction.doom(error);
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
    if (primary) this.heartbeat ??= new Heartbeat(this.session.client, primary, this.owner.startTs, this.transaction);
  }

  stopBeat(): void {
    this.heartbeat?.stop();
    this.heartbeat = undefined;
  }

  /** Carries out the outcome on every lock, but for a primary that was `decided` already. */
  finish(session: Session, outcome: Outcome, decided: boolean): Promise<unknown> | undefined {
    this.stopBeat();
    if (!this.ledger.isOneGroup(session.client.tuning.groupCells)) return this.finishGroups(session, outcome, decided);
    return this.finishGroup(session, this.ledger.recent.values(), outcome, decided);
  }

  private async finishGroups(session: Session, outcome: Outcome, decided: boolean): Promise<void> {
    for (const group of this.ledger.groups(session.client.tuning.groupCells)) {
      await this.finishGroup(session, group, outcome, decided);
    }
  }

  private finishGroup(
    session: Session,
    group: LedgerEntry[],
    outcome: Outcome,
    decided: boolean,
  ): Promise<unknown> | undefined {
    const finishing: Promise<unknown>[] = [];
    for (const { cell, held, mayHold } of group) {
      if (!mayHold || (decided && cell.is(this.primary))) continue;
      finishing.push(finishOwn(session, cell, held, this.owner.startTs, outcome));
    }
    return finishing.length > 1 ? Promise.all(finishing) : finishing[0];
  }

  private async placeGroups(mutations: readonly Mutation[], purpose: Purpose): Promise<Timestamp | undefined> {
    const size = this.session.client.tuning.groupCells;
    let commitTs: Timestamp | undefined;
    for (let at = 0; at < mutations.length; at += size) {
      commitTs = await this.placeGroup(
        mutations.slice(at, at + size),
        at + size >= mutations.length ? purpose : "hold",
      );
    }
    return commitTs;
  }

  private async placeGroup(mutations: readonly Mutation[], purpose: Purpose): Promise<Timestamp | undefined> {
    const { session, view } = this;
    this.ledger.compact();
    // Any head will do for a first try, so these reads need not wait for the snapshot.
    const heads = mutations.map(({ cell }) => this.knownHead(cell));
    for (let index = 0; index < heads.length; index++) {
      if (heads[index] instanceof Promise) heads[index] = await (heads[index] as Promise<StoredHead>);
    }
    const reader = view.current ?? (await view.ready);
    const made = whenAll(mutations.map((mutation) => this.changeFor(mutation)));
    const changes = made instanceof Promise ? await made : made;
    session.check();
    this.group = this.claimAll(heads as StoredHead[], changes, reader.ts, purpose);
    return await this.group.start(purpose !== "hold");
  }

  private claimAll(heads: StoredHead[], changes: Change[], snapshotTs: Timestamp, purpose: Purpose): PrewriteGroup {
    const group = new PrewriteGroup(this.session, this, snapshotTs, this.primary !== undefined || heads.length > 1);
    const secondaries = purpose === "async-commit" ? heads.slice(1).map(({ cell }) => cell) : undefined;
    for (let index = 0; index < heads.length; index++) {
      const head = heads[index] as StoredHead;
      const lock = this.lockFor(head.cell, changes[index] as Change, secondaries);
      const entry = this.ledger.add(head.cell, lock.change.kind !== "lock");
      this.changes ||= entry.changed;
      group.claims.push(new Claim(group, entry, lock, !lock.primary && this.primaryHead !== undefined, head));
    }
    return group;
  }

  /** As we left it, which may be long ago. It is forgotten for the older locks of a large transaction. */
  heldHead(cell: Cell): StoredHead | undefined {
    return cell.is(this.primary) ? this.primaryHead : this.ledger.recent.get(cell)?.held;
  }

  private knownHead(cell: Cell): StoredHead | Promise<StoredHead> {
    return this.heldHead(cell) ?? this.view.heads.get(cell) ?? readHead(this.session, cell);
  }

  private changeFor({ cell, value }: Mutation): Change | Promise<Change> {
    if (value === "lock") return { kind: "lock" };
    if (value === undefined) return { kind: "delete" };
    if (value.length <= this.session.client.tuning.inlineBytes) return new InlinePut(value);
    return saveLongValue(this.session, cell, this.owner.startTs, this.sequence, value);
  }

  private lockFor(cell: Cell, change: Change, secondaries: readonly Cell[] | undefined): Lock {
    const { runtime, lockTtlMs } = this.session.client;
    this.primary ??= cell;
    const isPrimary = cell.is(this.primary);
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
