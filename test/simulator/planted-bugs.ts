import type { Patch } from "./library.js";
import type { schedules } from "./schedules.js";

export interface PlantedBug {
  name: string;
  /** The schedule that shows it. */
  schedule: keyof typeof schedules;
  patches: Patch[];
}

const bug = (name: string, schedule: PlantedBug["schedule"], ...patches: Patch[]): PlantedBug => ({
  name,
  schedule,
  patches,
});

/** Makes the library skip one check of the safe point. */
const unchecked = (file: string, call: string): Patch => [
  file,
  `session.checkSafePoint(${call}`,
  `session.control(${call}`,
];

export const plantedBugs: PlantedBug[] = [
  // Two-phase commit and reads.
  bug("no conflict check", "two writers of one cell overlap", [
    "protocol/prewrite.ts",
    "changedSince(head, snapshotTs)",
    "false",
  ]),
  bug("no fence", "a prewrite lands after its rollback", [
    "protocol/prewrite.ts",
    "lock.startTs <= head.fence",
    "false",
  ]),
  bug("secondaries commit before the primary", "an owner dies just before its commit point", [
    "transaction/committer.ts",
    "if (await commitLock(",
    "await locks.finish(session, outcome, true); if (await commitLock(",
  ]),
  bug(
    "a cached range of timestamps",
    "two clients take turns",
    [
      "client/oracle.ts",
      "next(listener: Listener<Timestamp>): void {",
      "spare = []; next(listener) { if (this.spare.length) return tell(listener, this.spare.shift()); this.fresh(listener); for (const _ of [1, 2, 3]) this.fresh({ resolve: (ts) => this.spare.push(ts), reject() {} }); } fresh(listener) {",
    ],
    // The library would notice a commit from the future and stop.
    ["client/heads.ts", "ts >= now", "false"],
  ),
  bug("a reader ignores a lock", "an owner dies just after its commit point", [
    "protocol/visible.ts",
    "lock.startTs < ts &&",
    "false &&",
  ]),
  bug("a reader does not read again after resolving a lock", "an owner dies just after its commit point", [
    "transaction/read.ts",
    "found = await readHead(session, cell);",
    'if (status?.kind === "committed") return found; found = await readHead(session, cell);',
  ]),
  bug("a committed secondary is rolled back", "an owner dies just after its commit point", [
    "transaction/status.ts",
    "if (write) return committed(write);",
    "if (write) return rolledBack;",
  ]),
  bug("an unknown outcome is reported as failed", "the commit point is applied, and the store then goes silent", [
    "transaction/committer.ts",
    '"COMMIT_UNKNOWN", message',
    '"STORE_UNAVAILABLE", message',
  ]),
  bug("a mismatch is taken for a write that failed", "the commit point is resent, and answered with a mismatch", [
    "transaction/committer.ts",
    "if (!lock) return undefined;",
    "if (!lock) return void (this.inDoubt = false);",
  ]),
  bug("a pushed owner keeps its commitTs", "a reader passes an owner that already has its commitTs", [
    "transaction/committer.ts",
    "if (lock.pushed)",
    "if (false)",
  ]),
  bug(
    "leave to pass a lock is reused at another snapshot",
    "a client passes a lock, and meets it again after its commit",
    [
      "transaction/resolver.ts",
      "this.asking ??= new Map();",
      'this.asking ??= this.intent === "pass" ? (this.session.client.asking ??= new Map()) : new Map();',
    ],
    ["transaction/resolver.ts", "asking.delete(startTs)", 'this.intent === "pass" || asking.delete(startTs)'],
  ),
  bug(
    "a commitTs is taken before the last lock is placed",
    "a reader comes between a prewrite's first try and its second",
    ["transaction/prewrite-group.ts", "claim.generation === this.generation", "true"],
  ),
  bug("unchanged primaries push the newest put out of the head", "unchanged primaries fill a head", [
    "protocol/spill.ts",
    "current ? [newest, current] : [newest]",
    "[newest]",
  ]),
  bug("an owner fences the locks that it releases", "a younger transaction locks a cell and lets it go", [
    "protocol/roll-back.ts",
    "withLock(head, undefined)",
    "fence(head, head.lock.startTs)",
  ]),
  bug("a fence blocks an upgrade", "a fence is raised under a standing lock", [
    "protocol/prewrite.ts",
    "if (own) {",
    "if (own && lock.startTs > head.fence) {",
  ]),

  // Serializable, locking reads, flushes and savepoints.
  bug("serializable reads are not validated", "two serializable transactions each change what the other read", [
    "transaction/committer.ts",
    "if (validated)",
    "if (false)",
  ]),
  bug("a refresh does not check earlier reads", "a locking read finds a change to both it and an earlier read", [
    "transaction/view.ts",
    "reads?.isEmpty === false",
    "false",
  ]),
  bug(
    "a read trusts that flushed writes still stand",
    "a flushed transaction is rolled back, and then reads its own write",
    ["transaction/attempt.ts", "view.confirmFlushed =", "view.unused ="],
  ),
  bug("a savepoint is not undone", "a savepoint fails", ["transaction/savepoints.ts", "this.undo(cell)", "{}"]),

  // Async commit.
  bug(
    "a reader passes without reading the primary again",
    "an async commit is finished while a reader checks its locks",
    ["transaction/status.ts", "lockOf(again.head, startTs) &&", ""],
  ),
  bug("the missing cell is not fenced", "an async prewrite lands after its primary has expired", [
    "transaction/status.ts",
    "(await fenceAt(inquiry, missing)) &&",
    "",
  ]),
  bug("a snapshot ignores the mark of a recovery", "an async owner acknowledges and dies", [
    "transaction/read.ts",
    "mayMissAcknowledged(head, this.ts)",
    "false",
  ]),
  bug("rolling forward drops the mark of a recovery", "an older snapshot meets a write that was recovered since", [
    "transaction/status.ts",
    "return committed(write);",
    "return committed({ ...write, recovered: false });",
  ]),
  bug(
    "an async owner gives up without fencing its primary",
    "every async prewrite lands, and the store then goes silent",
    ["transaction/committer.ts", "locks.maybeAllPlaced", "false"],
  ),
  bug("async commit after a locking read", "an async commit upgrades a locking read late", [
    "transaction/commit-plan.ts",
    "|| locks.primary ||",
    "||",
  ]),

  // Collection.
  bug("the collector rolls back a complete async commit", "the collector meets an acknowledged async commit", [
    "gc/sweeps.ts",
    'new Resolver(session, "force")',
    'new Resolver(session, "abandon")',
  ]),
  bug("pruning starts before the locks are resolved", "the collector meets a secondary of a committed transaction", [
    "gc/pass.ts",
    "{ safePoint: line }",
    "{ safePoint: line, pruneBelow: line }",
  ]),
  bug(
    "pruning goes up to another pass's safe point",
    "one collector ends its pass over the locks while another begins",
    ["gc/pass.ts", "{ pruneBelow: line }", "{ pruneBelow: control.safePoint }"],
  ),
  bug("a reader passes a secondary without reading it again", "a primary is collected while a reader asks it", [
    "transaction/read.ts",
    "found = await readHead(session, cell);",
    'if (status?.kind !== "passable") found = await readHead(session, cell);',
  ]),
  bug(
    "a commit does not check the safe point",
    "a writer sleeps through a delete and its collection",
    unchecked("transaction/committer.ts", "startTs"),
  ),
  bug(
    "an absent cell is not checked against the safe point",
    "a read sleeps through a delete and its collection",
    unchecked("transaction/view.ts", "reader.ts, () => `read"),
  ),
  bug(
    "a page is not checked against the safe point",
    "a scan sleeps through a delete and its collection",
    unchecked("transaction/view.ts", "reader.ts, () => `scan"),
  ),
  bug(
    "history is not checked against the safe point",
    "a read sleeps through the collection of its history",
    unchecked("client/history.ts", "ts"),
  ),
  bug(
    "a refresh is not checked against the safe point",
    "a refresh sleeps through a delete and its collection",
    unchecked("transaction/read-set.ts", "snapshotTs"),
  ),
  bug("a collected commit is called aborted", "an unanswered commit is overwritten and collected", [
    "transaction/transaction-name.ts",
    'outcome.kind === "committed" ||',
    "true ||",
  ]),
  bug(
    "an owner commits a lock that was put back",
    "a late duplicate puts back the primary lock of an unanswered commit",
    ["transaction/committer.ts", "startTs < (await session.control()).pruneBelow", "false"],
  ),
  bug("a lock that was put back is recovered", "a late duplicate puts back the lock of an async commit", [
    "transaction/status.ts",
    "lock.startTs < control.pruneBelow",
    "false",
  ]),
  bug("a lock that was put back is rolled forward", "a late duplicate puts back a secondary lock", [
    "transaction/finish.ts",
    "outcome.commitTs > pruneBelow",
    "true",
  ]),
  bug("a long value is collected while history names it", "the collector meets a long value that only history names", [
    "gc/sweeps.ts",
    "head.spilled > 0",
    "false",
  ]),
  bug("a fence is collected too early", "the collector meets a fence whose transaction is still on its way", [
    "protocol/prune.ts",
    "head.fence < pruneBelow",
    "true",
  ]),
  bug("the safe point is not read afterwards", "a read sleeps through a delete and its collection", [
    "client/session.ts",
    "this.client.batcher.ordered ?",
    "true ?",
  ]),

  // Observers.
  bug("a backfill skips locked cells", "an observer starts while a writer holds its lock", [
    "observers/backfill.ts",
    "head.lock ||",
    "",
  ]),
  bug("a backfill is called complete after its first page", "a worker dies in the middle of a backfill", [
    "observers/backfill.ts",
    "if (edge)",
    "if (false)",
  ]),
  bug("a notification is removed while its cell is locked", "a worker passes the lock of the writer that notified it", [
    "observers/run.ts",
    "!isLocked &&",
    "",
  ]),
  bug("a notification is removed despite a newer write", "a writer commits between a worker's snapshot and its read", [
    "observers/run.ts",
    "!changedSince(head,",
    "!void (head,",
  ]),
  bug("a notification is removed whatever its revision", "a writer commits while a handler runs", [
    "observers/run.ts",
    "session.remove(record)",
    'session.call({ ...record, kind: "get" }).then((now) => now && session.remove({ ...record, ...now }))',
  ]),
  bug(
    "a notification is removed though its run may have failed",
    "a handler's commit is lost, and the store then goes silent",
    [
      "observers/run.ts",
      "} catch (error) {",
      '} catch (error) { if (hasCode(error, "COMMIT_UNKNOWN")) return Promise.all(records.map((record) => session.remove(record)));',
    ],
  ),
  bug("the ack is ignored", "a worker dies after its commit, with the notification still there", [
    "observers/run.ts",
    "isProcessed(ack, now)",
    "false",
  ]),
  bug("`previous` is not kept", "a writer commits while a handler runs", [
    "observers/run.ts",
    "decoded(ack?.value)",
    "undefined",
  ]),
  bug(
    "a deleted head is collected before its observers have run",
    "a cell is created, deleted and collected while no worker runs",
    ["gc/sweeps.ts", "await awaitsObserver(session, control, found)", "false"],
  ),
  bug("a recovery notifies nobody", "an async owner dies before it notifies", [
    "transaction/status.ts",
    "await notify(",
    "void (",
  ]),
  bug(
    "a weak notification does not wait for its commit",
    "a weak notification is seen before its transaction commits",
    ["observers/weak.ts", "if (!weak.primary)", "if (true)"],
  ),
  bug(
    "weak notifications that came after a run are removed",
    "a cell is notified weakly while a run for it is under way",
    [
      "observers/run.ts",
      "await removeServed(session, rest,",
      "await removeServed(session, page, page.map(() => ({ kind: 'void' })), seen); void (",
    ],
    ["observers/run.ts", "rest.length === 0", "false"],
  ),
  bug("settled trusts an empty scan", "work moves behind the scans of settled", [
    "observers/progress.ts",
    "(await progress()) === before",
    "true",
  ]),

  // What the library once got wrong.
  bug(
    "a remembered head is read as if it were fresh",
    "a transaction that lost its primary locks it again, after its ledger was packed",
    ["transaction/locks.ts", "this.heldHead(cell) !== undefined", "this.ledger.recent.get(cell)?.held !== undefined"],
  ),
  bug(
    "a collected ack is taken for a delete not yet processed",
    "a processed delete and its ack are collected between a worker's two reads",
    ["observers/run.ts", "now && !value && !ack", "false"],
  ),
  bug(
    "an owner in doubt commits the locks that it remembers",
    "an async owner locks a cell again after it was recovered, deleted and collected",
    ["transaction/committer.ts", "entry.held = undefined", "{}"],
  ),
  bug("a flush overtakes an earlier read", "a read is not awaited until a later write is flushed", [
    "transaction/attempt.ts",
    "const earlierReads = view.callsSoFar();",
    "const earlierReads = undefined;",
  ]),
  bug("a row read shows a later write", "a read is not awaited until a later write is flushed", [
    "transaction/scan.ts",
    "if (own.length === 0) return cells;",
    "own.push(...(buffer?.within(row) ?? []));",
  ]),
  bug("an undo forgets a row delete that came late", "a row delete is not awaited until a later savepoint has failed", [
    "transaction/savepoints.ts",
    "[...earlier, { write, scope }, ...later]",
    "later.length > 0 ? steps : [...earlier, { write, scope }]",
  ]),
  bug("a rejection goes unhandled", "the commit point is applied, and the store then goes silent", [
    "client/client.ts",
    "return work.then(this.taskEnded",
    "work.then(() => {}); return work.then(this.taskEnded",
  ]),
];
