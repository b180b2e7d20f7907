import { bug, type PlantedBug } from "./bug.js";

/** Observers. */
export const observerBugs: PlantedBug[] = [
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
      '} catch (error) { if (error.code === "COMMIT_UNKNOWN") return Promise.all(records.map((record) => session.remove(record)));',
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
    "resolve/status.ts",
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
      "if (rest.length === 0) break;",
      "await removeServed(session, job, page, page.map(() => ({ kind: 'void' })), seen); continue;",
    ],
  ),
  bug("settled trusts an empty scan", "work moves behind the scans of settled", [
    "observers/settled.ts",
    "(await progress()) === before",
    "true",
  ]),
  bug(
    "a collected ack is taken for a delete not yet processed",
    "a processed delete and its ack are collected between a worker's two reads",
    ["observers/run.ts", "now && !value && !ack?.value", "false"],
  ),
  bug("a failed restore removes an observer that others have taken up", "test/hazards/restores.test.ts", [
    "observers/registry.ts",
    "known.madeBy !== undefined &&",
    "false &&",
  ]),
  bug("a run commits without checking its registration", "an observer is removed before its run has locked the ack", [
    "observers/run.ts",
    "attempt.commitOnlyIf(",
    "void (",
  ]),
  bug("a removal leaves the runs under way alone", "an observer is removed before its run reaches the commit point", [
    "observers/removal.ts",
    "head.lock && !isLive(cell)",
    "false",
  ]),
  bug(
    "a failure is recorded over the notification of a newer change",
    "test/hazards/notifications.test.ts",
    ["observers/pending.ts", 'kind: "swap",', 'kind: "put",'],
    ["observers/pending.ts", "expected: revision,", ""],
  ),
  bug("a weak notification whose commit record was collected is taken for void", "test/hazards/notifications.test.ts", [
    "observers/weak.ts",
    'weak.startTs < pruneBelow ? { kind: "run", ts: pruneBelow } : { kind: "void" }',
    '{ kind: "void" }',
  ]),
  bug("recording a failure makes a weak notification an ordinary one", "test/hazards/notifications.test.ts", [
    "observers/pending.ts",
    "{ ...notification, failure }",
    "{ wallMs: notification.wallMs, failure }",
  ]),
  bug("rows are shared with workers that do not run the observer", "test/hazards/notifications.test.ts", [
    "observers/worker.ts",
    " && ids.has(id)",
    "",
  ]),
  bug("a writer leaves an observer that is being backfilled to its backfill", "test/hazards/notifications.test.ts", [
    "commit/check.ts",
    "notify(session, observers, changed)",
    "notify(session, observers.filter(({ backfilled }) => backfilled), changed)",
  ]),
  bug(
    "a weak notification of a pushed transaction is taken for void",
    "test/hazards/notifications.test.ts",
    [
      "observers/weak.ts",
      "if (!isOutcome(status)) return",
      'if (status.kind === "pending" || status.kind === "committing") return',
    ],
    ["observers/weak.ts", "import { isOutcome, statusOf }", "import { statusOf }"],
  ),
  bug("a run for a delete removes the ack instead of writing one", "test/hazards/notifications.test.ts", [
    "observers/run.ts",
    "next && encodeAck(next)",
    "next?.value && encodeAck(next)",
  ]),
  bug("a catalogue that keeps being replaced is asked for without end", "test/hazards/catalogue.test.ts", [
    "io/control.ts",
    "withCatalogue(session, wait)",
    "withCatalogue(session)",
  ]),
  bug("a flushed write-back acknowledges the row delete that follows it", "test/library/observer-write-back.test.ts", [
    "observers/write-back.ts",
    " || attempt.buffer.rowDeletes?.covering(cell)",
    "",
  ]),
  bug("the flushed columns of a row that is written back wake each other", "test/library/observer-write-back.test.ts", [
    "observers/write-back.ts",
    "of locks.changedCells()",
    "of []",
  ]),
  bug(
    "a write that a handler did not await is committed with its write-back",
    "test/library/observer-write-back.test.ts",
    ["observers/run.ts", "attempt.returned();", ""],
  ),
];
