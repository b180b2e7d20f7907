import { hasCode, ignore, messageOf, PercolatorError } from "../base/errors.js";
import { lostLock } from "../contention/conflict.js";
import { type Cell, describeCell, nameOf } from "../encoding/cell.js";
import type { Control } from "../io/control.js";
import { readHead, type StoredHead, swapHead } from "../io/heads.js";
import { notify } from "../io/notifications.js";
import { backgroundSession, Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lockOf, type Timestamp } from "../protocol/head.js";
import { seal } from "../protocol/push.js";
import { Reader } from "../read/reader.js";
import type { View } from "../read/view.js";
import { commitLock, committed, type Outcome } from "../resolve/finish.js";
import { outcomeOf } from "../resolve/status.js";
import { formatName, settle, type TransactionName } from "../resolve/transaction-name.js";
import type { Locks } from "./locks.js";
import type { CommitPlan } from "./plan.js";

/** The last try to learn an outcome, after the store has already failed us for the whole timeout. */
const lastTryMs = 200;

/** Commits one transaction. It ends in one of three ways: committed, failed for good, or `COMMIT_UNKNOWN`. */
export class Committer {
  /** From the moment this is set, the transaction may have committed, and only its primary can say. */
  inDoubt = false;
  private commitTs: Timestamp | undefined;
  private notified: Set<string> | undefined;

  constructor(
    private readonly session: Session,
    private readonly locks: Locks,
    private readonly plan: CommitPlan,
  ) {}

  /** Resolves when the commit may be acknowledged. `finish` does the rest. */
  async commit(): Promise<Outcome | undefined> {
    const { session, locks, plan } = this;
    const { client } = session;
    try {
      const purpose = plan.mode === "async" ? "async-commit" : "commit";
      const earlyTs = await client.telemetry.time("prewrite", locks.place(plan.mutations, purpose));
      if (plan.mode === "async") return void (await this.takeCommitTs(earlyTs));
      // The commit point does not heed the signal: once it is sent, the caller needs its outcome.
      const steady = new Session(client, { timeoutMs: plan.timeoutMs });
      const outcome = await client.telemetry.time("commit-point", this.commitPrimary(steady, earlyTs));
      if (!outcome) throw lostLock(this.name.primary);
      return outcome;
    } catch (error) {
      if (plan.mode === "async") this.inDoubt = locks.maybeAllPlaced;
      if (!this.inDoubt) throw error;
      // Others may have committed us, and we may have locked a cell again after its head was collected.
      if (plan.mode === "async") for (const entry of locks.ledger.recent.values()) entry.held = undefined;
      return this.settleDoubt(error);
    }
  }

  /** After the acknowledgement: the primary of an async commit, then the secondaries. */
  finish(session: Session, known: Outcome | undefined): Promise<unknown> | undefined {
    const { client } = session;
    const { notified } = this;
    const finishing = known ? this.finishSecondaries(session, known) : this.finishAsync(session);
    return notified ? Promise.resolve(finishing).finally(() => client.wake(notified)) : finishing;
  }

  private async finishAsync(session: Session): Promise<void> {
    const outcome =
      (await session.client.telemetry.time("commit-point", this.commitPrimary(session, undefined))) ??
      (await outcomeOf(session, { ...this.name, intent: "force" }));
    await this.finishSecondaries(session, outcome);
  }

  private finishSecondaries(session: Session, outcome: Outcome): Promise<unknown> | undefined {
    const { telemetry } = session.client;
    const finishing = this.locks.finish(session, outcome, true);
    return telemetry.isHeard ? telemetry.time("secondaries", Promise.resolve(finishing)) : finishing;
  }

  private get name(): TransactionName {
    return { startTs: this.locks.owner.startTs, primary: this.locks.primary as Cell };
  }

  /** The commit point. Gives `undefined` if the primary is no longer ours to commit. */
  private async commitPrimary(session: Session, earlyTs: Timestamp | undefined): Promise<Outcome | undefined> {
    const { locks } = this;
    const { startTs, primary } = this.name;
    let wait = new Wait(session);
    let unusedTs = earlyTs;
    for (let held: StoredHead = locks.primaryHead as StoredHead; ; ) {
      const lock = lockOf(held.head, startTs);
      if (!lock) return undefined;
      if (lock.pushed) {
        // A reader has passed us, and every timestamp that we have may lie below its snapshot.
        this.commitTs = unusedTs = undefined;
        session.client.telemetry.count("seals");
        const sealed = await swapHead(session, held, seal(held.head, lock, session.client.runtime.wallMs()), wait);
        held = sealed ?? (await readHead(session, primary));
        continue;
      }
      if (this.commitTs === undefined) {
        const taking = this.takeCommitTs(unusedTs);
        if (taking) {
          locks.beat();
          await taking;
          wait = new Wait(session);
        }
        this.session.check();
      }
      // From here a heartbeat could only make our own swap miss.
      locks.stopBeat();
      this.inDoubt = true;
      const outcome = committed({ commitTs: this.commitTs as Timestamp, recovered: false });
      if (await commitLock(session, held, lock, outcome, wait)) return outcome;
      held = await readHead(session, primary);
      // A lock this old may be one that a late call put back, after our commit was collected.
      if (startTs < (await session.control()).pruneBelow) return undefined;
    }
  }

  /** Called only while every lock is in place. With an ordered store, there is often nothing to wait for. */
  private takeCommitTs(earlyTs: Timestamp | undefined): Promise<void> | undefined {
    const { session, plan } = this;
    const { startTs, primary } = this.name;
    session.client.reservations.refresh();
    const commitTs = earlyTs ?? session.timestamp();
    const control = session.checkSafePoint(startTs, () => `commit ${describeCell(primary)}`);
    if (commitTs instanceof Promise || control instanceof Promise || control.observers.length > 0 || plan.validated) {
      return this.prepare(commitTs, control);
    }
    plan.precondition?.(control);
    this.commitTs = commitTs;
    return undefined;
  }

  private async prepare(takingTs: Timestamp | Promise<Timestamp>, checking: Control | Promise<Control>): Promise<void> {
    const control = await checking;
    const commitTs = await takingTs;
    const { validated, precondition } = this.plan;
    precondition?.(control);
    if (validated) await this.session.client.telemetry.time("validate", this.validate(validated, commitTs));
    if (!this.notified && control.observers.length > 0) this.notified = await this.notifyAll(control);
    this.commitTs = commitTs;
  }

  private async validate(view: View, commitTs: Timestamp): Promise<void> {
    const { ts, owner } = view.current ?? (await view.ready);
    const reader = new Reader(this.session, commitTs, owner, "validator");
    await view.reads?.validate(reader, ts, (cell) => this.locks.holds(cell));
  }

  private async notifyAll({ observers }: Control): Promise<Set<string>> {
    const { session, locks, plan } = this;
    const { startTs, primary } = this.name;
    const notified = new Set<string>();
    for (const group of locks.ledger.groups(session.client.tuning.groupCells)) {
      const changed = group.filter((entry) => entry.changed).map((entry) => entry.cell);
      for (const id of await notify(session, observers, changed)) notified.add(id);
    }
    if (!plan.weak) return notified;
    for (const id of await notify(session, observers, plan.weak, { startTs, primary: nameOf(primary) }))
      notified.add(id);
    return notified;
  }

  /** Fences the primary, unless it holds our write. Only then is `cause` a failure for good. */
  private async settleDoubt(cause: unknown): Promise<Outcome> {
    const { client } = this.session;
    this.locks.stopBeat();
    const timeoutMs = hasCode(cause, "STORE_UNAVAILABLE") ? lastTryMs : this.plan.timeoutMs;
    const outcome = await settle(new Session(client, { timeoutMs }), this.name, "abandon").catch(ignore);
    if (!outcome) throw this.unknown(cause);
    client.telemetry.count("settledCommits");
    if (outcome.kind === "committed") return outcome;
    this.inDoubt = false;
    throw cause;
  }

  private unknown(cause: unknown): PercolatorError {
    const { client } = this.session;
    const { name } = this;
    client.telemetry.count("unknownCommits");
    const session = backgroundSession(client);
    const settling = outcomeOf(session, { ...name, intent: "force" });
    void client.background(settling.then((outcome) => this.finish(session, outcome)));
    const fault = `It is not known whether the transaction on ${describeCell(name.primary)} committed`;
    const why = hasCode(cause, "CONFLICT", "SNAPSHOT_TOO_OLD") ? "It was held up for too long." : messageOf(cause);
    const message = `${fault}. Do not run it again before asking db.outcome(error.transaction). ${why}`;
    return new PercolatorError("COMMIT_UNKNOWN", message, { cause, transaction: formatName(name) });
  }
}
