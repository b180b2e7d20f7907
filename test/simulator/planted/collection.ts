import type { Patch } from "../library.js";
import { bug, type PlantedBug } from "./bug.js";

/** Makes the library skip one check of the safe point. */
const unchecked = (file: string, ts: string, rest = ""): Patch => [
  file,
  `checkSafePoint(session, ${ts},${rest}`,
  `checkSafePoint(session, Infinity,${rest}`,
];

/** Collection. */
export const collectionBugs: PlantedBug[] = [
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
    ["gc/pass.ts", "{ pruneBelow: line,", "{ pruneBelow: control.safePoint,"],
  ),
  bug("a reader passes a secondary without reading it again", "a primary is collected while a reader asks it", [
    "read/reader.ts",
    "found = await readHead(session, cell);",
    'if (status?.kind !== "passable") found = await readHead(session, cell);',
  ]),
  bug("a commit does not check the safe point", "a writer sleeps through a delete and its collection", [
    "commit/check.ts",
    "Math.min(snapshotTs, startTs)",
    "Infinity",
  ]),
  bug("an absent cell is not checked against the safe point", "a read sleeps through a delete and its collection", [
    "read/reader.ts",
    "this.checkNothingMissed(version.cell,",
    "checkSafePoint(session, Infinity,",
  ]),
  bug("a page is not checked against the safe point", "a scan sleeps through a delete and its collection", [
    "read/reader.ts",
    "this.checkNothingMissed(first,",
    "checkSafePoint(session, Infinity,",
  ]),
  bug(
    "history is not checked against the safe point",
    "a read sleeps through the collection of its history",
    unchecked("io/history.ts", "ts"),
  ),
  bug(
    "a refresh is not checked against the safe point",
    "a refresh sleeps through a delete and its collection",
    unchecked("read/read-set.ts", "snapshotTs"),
  ),
  bug("a collected commit is called aborted", "an unanswered commit is overwritten and collected", [
    "resolve/transaction-name.ts",
    'outcome.kind === "committed" ||',
    "true ||",
  ]),
  bug(
    "an owner commits a lock that was put back",
    "a late duplicate puts back the primary lock of an unanswered commit",
    ["resolve/put-back.ts", "startTs < (await currentControl(session)).pruneBelow", "false"],
  ),
  bug("a lock that was put back is recovered", "a late duplicate puts back the lock of an async commit", [
    "resolve/status.ts",
    "lock.startTs < control.pruneBelow",
    "false",
  ]),
  bug("a lock that was put back is rolled forward", "a late duplicate puts back a secondary lock", [
    "resolve/finish.ts",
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
    "io/control.ts",
    "if (!batcher.ordered || session.hasLeftHome) return readControl(session);",
    "",
  ]),
  bug(
    "history is trusted after the mark of a recovery was pruned",
    "a snapshot reads history that outlasts the mark of a recovery",
    ["read/reader.ts", 'this.role === "fresh" && head.recovered > ts', "false"],
  ),
  bug("a long value is collected before its lock is placed", "test/hazards/long-values.test.ts", [
    "gc/sweeps.ts",
    "startTs >= line ||",
    "startTs > line ||",
  ]),
  bug("notifications are swept against a registry that was read before them", "test/hazards/notifications.test.ts", [
    "gc/sweeps.ts",
    "const control = await currentControl(session);\n  const stray = records.filter(",
    "const control = session.client.control.latest;\n  const stray = records.filter(",
  ]),
  bug("pruning takes an unchanged primary's commit record for the cell's value", "test/hazards/sweeps.test.ts", [
    "protocol/prune.ts",
    "writeAt(head.writes, pruneBelow);",
    "head.writes.find((write) => write.commitTs <= pruneBelow);",
  ]),
  bug("the ack of a delete is collected while the delete is still there", "test/hazards/sweeps.test.ts", [
    "gc/dead-heads.ts",
    "observed.head.writes.length === 0",
    "!holdsValue(observed.head)",
  ]),
  bug("a sweep of keys ends with its first page", "test/hazards/sweeps.test.ts", [
    "gc/pass.ts",
    "more ? records.at(-1) : undefined",
    "more && !keysOnly ? records.at(-1) : undefined",
  ]),
  bug("the sweep of locks looks at primaries only", "test/hazards/sweeps.test.ts", [
    "gc/sweeps.ts",
    "lock.startTs < pass.line) await",
    "!lock.primary && lock.startTs < pass.line) await",
  ]),
  bug("the acks of a removed observer are never collected", "test/hazards/sweeps.test.ts", [
    "gc/dead-heads.ts",
    "if (!observer) return true;",
    "if (!observer) return false;",
  ]),
  bug("check takes a long value that was collected from under a lock for lost", "test/hazards/long-values.test.ts", [
    "admin/versions.ts",
    "Math.min(ts, lock?.startTs ?? Infinity)",
    "ts",
  ]),
];
