import { bug, type PlantedBug } from "./bug.js";

/** Two-phase commit and reads. */
export const commitBugs: PlantedBug[] = [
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
    "commit/two-phase.ts",
    "if (await commitLock(",
    "await locks.finish(session, outcome, true); if (await commitLock(",
  ]),
  bug(
    "a cached range of timestamps",
    "two clients take turns",
    [
      "io/oracle.ts",
      "next(listener: Listener<Timestamp>): void {",
      "spare = []; next(listener) { if (this.spare.length) return tell(listener, this.spare.shift()); this.fresh(listener); for (const _ of [1, 2, 3]) this.fresh({ resolve: (ts) => this.spare.push(ts), reject() {} }); } fresh(listener) {",
    ],
    // The library would notice a commit from the future and stop.
    ["io/heads.ts", "ts <= now", "true"],
  ),
  bug("a reader ignores a lock", "an owner dies just after its commit point", [
    "protocol/visible.ts",
    "lock.startTs < ts &&",
    "false &&",
  ]),
  bug("a reader does not read again after resolving a lock", "an owner dies just after its commit point", [
    "read/reader.ts",
    "found = await readHead(session, cell);",
    'if (status?.kind === "committed") return found; found = await readHead(session, cell);',
  ]),
  bug("a committed secondary is rolled back", "an owner dies just after its commit point", [
    "resolve/status.ts",
    "return committed(found.write as Write);",
    "return rolledBack;",
  ]),
  bug("an unknown outcome is reported as failed", "the commit point is applied, and the store then goes silent", [
    "commit/doubt.ts",
    '"COMMIT_UNKNOWN", message',
    '"STORE_UNAVAILABLE", message',
  ]),
  bug("a mismatch is taken for a write that failed", "the commit point is resent, and answered with a mismatch", [
    "commit/two-phase.ts",
    "return await learnOutcome(work, doubt, lostLock(doubt.primary));",
    "throw lostLock(doubt.primary);",
  ]),
  bug("a pushed owner keeps its commitTs", "a reader passes an owner that already has its commitTs", [
    "commit/two-phase.ts",
    "if (lock.pushed)",
    "if (false)",
  ]),
  bug(
    "leave to pass a lock is reused at another snapshot",
    "a client passes a lock, and meets it again after its commit",
    [
      "resolve/resolver.ts",
      "this.asking ??= new Map();",
      'this.asking ??= this.intent === "pass" ? (this.session.client.asking ??= new Map()) : new Map();',
    ],
    ["resolve/resolver.ts", "asking.delete(startTs)", 'this.intent === "pass" || asking.delete(startTs)'],
  ),
  bug(
    "a commitTs is taken before the last lock is placed",
    "a reader comes between a prewrite's first try and its second",
    ["io/order.ts", "(await writing) ? await alongside : undefined", "(await writing, await alongside)"],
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
  bug("a rejection goes unhandled", "the commit point is applied, and the store then goes silent", [
    "io/client.ts",
    "return work.then(this.taskEnded",
    "work.then(() => {}); return work.then(this.taskEnded",
  ]),
  bug("a spill overwrites a segment with a shorter one", "a head spills twice behind one unchanged primary", [
    "protocol/spill.ts",
    "writes.length === head.writes.length",
    "false",
  ]),
  bug("a lock is dated from before its wait", "a lock is placed after a longer wait than it lives", [
    "commit/prewrite.ts",
    "lock = { ...lock, wallMs: session.runtime.wallMs() };",
    "",
  ]),
  bug("a commit record is sought only in the first segment of history", "test/hazards/recovery.test.ts", [
    "io/history.ts",
    "if (writes.some(isSought)) return writes.find(isSought);",
    "return writes.find(isSought);",
  ]),
  bug("outcome calls a pending transaction aborted without fencing it", "test/hazards/recovery.test.ts", [
    "api/database.ts",
    'decide(session, name, "force")',
    'decide(session, name, "look")',
  ]),
  bug("an owner finishes whatever lock it finds on its secondary", "test/hazards/recovery.test.ts", [
    "resolve/finish.ts",
    "const lock = lockOf(found.head, startTs);",
    "const lock = found.head.lock;",
  ]),
  bug("a lock expires only by the wall clock", "test/hazards/recovery.test.ts", [
    "io/lock-ages.ts",
    "Math.max(this.runtime.wallMs() - lock.wallMs, this.watchedMs(lock))",
    "this.runtime.wallMs() - lock.wallMs",
  ]),
  bug("a commit drops writes from the head before their segment is stored", "test/hazards/history.test.ts", [
    "resolve/finish.ts",
    "session.call(segmentPut(held.cell, spilled.segment)).then(() => swapHead(session, held, head, wait))",
    "Promise.all([session.call(segmentPut(held.cell, spilled.segment)), swapHead(session, held, head, wait)]).then(([, swapped]) => swapped)",
  ]),
  bug("a long value that is written again reuses the records of the flushed one", "test/hazards/long-values.test.ts", [
    "commit/prewrite.ts",
    "startTs, locks.sequence, data)",
    "startTs, 1, data)",
  ]),
  bug("a last page that is cut short by its long values ends the scan", "test/hazards/long-values.test.ts", [
    "read/view.ts",
    "const edge = kept.length < present.length ?",
    "const edge = page.edge && kept.length < present.length ?",
  ]),
  bug("a fence removes whatever lock the cell holds", "test/hazards/recovery.test.ts", [
    "protocol/roll-back.ts",
    "lock: lockOf(head, startTs) ? undefined : head.lock,",
    "lock: undefined,",
  ]),
  bug("a primary's fence is heeded before its commit record", "test/hazards/recovery.test.ts", [
    "resolve/status.ts",
    "const write = await findWrite(",
    'if (stored.head.fence >= startTs) return { primary: "fenced" }; const write = await findWrite(',
  ]),
  bug("reads are validated only at the first commitTs", "test/hazards/isolation.test.ts", [
    "commit/check.ts",
    "if (work.isSerializable && view.reads) {",
    "if (work.isSerializable && view.reads && !work.isValidated) { work.isValidated = true;",
  ]),
  bug("history is not searched at exactly a cell's first commitTs", "test/hazards/history.test.ts", [
    "protocol/visible.ts",
    "head.oldest <= ts",
    "head.oldest < ts",
  ]),
  bug("a scan keeps its page across a flush", "test/hazards/own-writes.test.ts", [
    "transaction/scan.ts",
    "while (buffer?.flushes === flushes && left > 0)",
    "while (left > 0)",
  ]),
  bug("a commit clears the cell's fence", "test/hazards/recovery.test.ts", [
    "protocol/commit.ts",
    "writes, head.fence,",
    "writes, 0,",
  ]),
  bug("an owner releases its locks after an unknown outcome", "test/hazards/recovery.test.ts", [
    "transaction/attempt.ts",
    'hasCode(error, "COMMIT_UNKNOWN")',
    "false",
  ]),
  bug(
    "questions about transactions with the same primary share one answer",
    "test/hazards/recovery.test.ts",
    [
      "resolve/resolver.ts",
      "private asking: Map<number, Promise<Status>>",
      "private asking: Map<string, Promise<Status>>",
    ],
    [
      "resolve/resolver.ts",
      "const status = asking.get(startTs) ?? statusOf(this.session, question).finally(() => asking.delete(startTs));\n    asking.set(startTs, status);",
      "const { id } = question.primary;\n    const status = asking.get(id) ?? statusOf(this.session, question).finally(() => asking.delete(id));\n    asking.set(id, status);",
    ],
  ),
  bug("a heartbeat clears the flag of a push", "test/hazards/isolation.test.ts", [
    "commit/heartbeat.ts",
    "renew(found.head, lock, client",
    "renew(found.head, { ...lock, pushed: false }, client",
  ]),
  bug("a reverse scan prefers the stored cell to the transaction's own write", "test/hazards/scans.test.ts", [
    "transaction/scan.ts",
    "own.cell.id >= stored.cell.id",
    "own.cell.id > stored.cell.id",
  ]),
  bug("a page with no live cell ends a scan", "test/hazards/scans.test.ts", [
    "transaction/scan.ts",
    "if (!found && !page.edge) return;",
    "if (!found && (!page.edge || page.cells.length === 0)) return;",
  ]),
];
