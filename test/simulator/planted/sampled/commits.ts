import { bug, type PlantedBug } from "../bug.js";

export const commits: PlantedBug[] = [
  bug("an async commit places the locks of a two-phase one", "test/hazards/async.test.ts", [
    "commit/prewrite.ts",
    "mutations.slice(early), mode)",
    'mutations.slice(early), "two-phase")',
  ]),
  bug("a scan trusts that flushed writes still stand", "test/hazards/large.test.ts", [
    "read/view.ts",
    "    if (this.confirmFlushed) await this.confirmFlushed();\n    if (this.moment !== moment) return this.page(",
    "    if (this.moment !== moment) return this.page(",
  ]),
  bug("expiry: a flush does not wait for its reminders", "test/hazards/expiry.test.ts", [
    "commit/prewrite.ts",
    "await remind(writer, round);",
    "remind(writer, round);",
  ]),
  bug("expiry: a read of one cell ignores its deadline", "test/hazards/expiry.test.ts", [
    "read/view.ts",
    "    if (version.deadlineMs < Infinity && this.moment === moment) await this.horizon.check([version]);\n",
    "",
  ]),
  bug("a read does not wait for its long value", "test/hazards/long-values.test.ts", [
    "read/view.ts",
    "    if (value instanceof Promise) value = await value;\n",
    "",
  ]),
  bug("reads are validated only if they include both cells and ranges", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "cells.length === 0 && ranges.length === 0",
    "cells.length === 0 || ranges.length === 0",
  ]),
  bug("a commit in two phases does not wait for its checks and notifications", "test/hazards/isolation.test.ts", [
    "commit/two-phase.ts",
    "await checkAndNotify(work, stamp);",
    "checkAndNotify(work, stamp);",
  ]),
  bug(
    "a committed lock is dropped if its transaction began just at the line of pruning",
    "test/hazards/sweeps.test.ts",
    ["resolve/finish.ts", "outcome.commitTs > pruneBelow", "lock.startTs > pruneBelow"],
  ),
  bug("a scan misses its transaction's flushed writes", "test/hazards/own-writes.test.ts", [
    "read/reader.ts",
    "this.version(stored, hasFlushed)",
    "this.version(stored)",
  ]),
  bug("a step does not wait for its name", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    "await identity.forWriting(least);",
    "identity.forWriting(least);",
  ]),
  bug("a reader passes a lock whatever its status", "test/hazards/async.test.ts", [
    "read/reader.ts",
    'if (status?.kind === "passable" && lockOf(',
    "if (status && lockOf(",
  ]),
  bug("expiry: db.get does not wait for the check of a deadline", "test/hazards/expiry.test.ts", [
    "read/present.ts",
    "await horizon.check([version]);",
    "horizon.check([version]);",
  ]),
  bug("a transaction keeps no read set", "test/hazards/isolation.test.ts", [
    "read/view.ts",
    'if (kind.kind === "transaction") this.reads',
    'if (kind.kind !== "transaction") this.reads',
  ]),
  bug("stores: what was read is checked against the map only if nothing is placed", "test/placement/map.test.ts", [
    "read/read-set.ts",
    "if (!hasPlacements(control)) return;",
    "if (hasPlacements(control)) return;",
  ]),
  bug("a prewrite replaces another's lock", "test/hazards/locks.test.ts", [
    "protocol/prewrite.ts",
    '  if (head.lock) return { kind: "locked", lock: head.lock };\n',
    "",
  ]),
  bug("an expired async commit is completed though a lock is missing", "test/hazards/async.test.ts", [
    "protocol/status.ts",
    'force: "fence-missing-cell" }',
    'force: "recover" }',
  ]),
  bug("a read trusts a flushed primary that was put back over its buried fence", "test/hazards/graves.test.ts", [
    "commit/locks.ts",
    "if (startTs < buryBelow && (await mayBePutBack(",
    "if (startTs > buryBelow && (await mayBePutBack(",
  ]),
  bug("a heartbeat beats only once", "test/hazards/locks.test.ts", [
    "commit/heartbeat.ts",
    "if (this.cancelTimer) this.schedule();",
    "if (!this.cancelTimer) this.schedule();",
  ]),
  bug("a writer takes its own lock for the one in its way", "test/library/waiting.test.ts", [
    "commit/prewrite.ts",
    "obstacle = verdict.lock;",
    "obstacle = lock;",
  ]),
  bug("a read during a refresh uses the old snapshot", "test/hazards/locks.test.ts", [
    "read/view.ts",
    "this.moment === moment && this.isReady ? (this.reader as Reader)",
    "this.moment === moment && this.reader ? (this.reader as Reader)",
  ]),
  bug("a commit in two phases places the locks of an async one", "test/hazards/locks.test.ts", [
    "commit/two-phase.ts",
    'work.mutations, "two-phase")',
    'work.mutations, "async")',
  ]),
  bug("an outcome is judged to be collected by the transaction's name", "test/hazards/doubt.test.ts", [
    "resolve/transaction-name.ts",
    "name.afterTs >= (await",
    "name.startTs >= (await",
  ]),
  bug("an unchanged primary's commit record is read as the cell's value", "test/hazards/locks.test.ts", [
    "protocol/head.ts",
    'write.commitTs <= ts && write.change.kind !== "lock"',
    "write.commitTs <= ts",
  ]),
  bug("expiry: a reader does not wait for the time by which it judges deadlines", "test/hazards/expiry.test.ts", [
    "read/horizon.ts",
    "const timeMs = await this.timeMs;",
    "const timeMs = this.timeMs as number;",
  ]),
  bug("a prewrite does not wait for its heads", "test/hazards/core.test.ts", [
    "commit/prewrite.ts",
    "const heads = await Promise.all(\n    wanted.map(",
    "const heads = Promise.all(\n    wanted.map(",
  ]),
  bug("a snapshot that finds its write in the head is given the newest", "test/hazards/core.test.ts", [
    "protocol/visible.ts",
    'if (write) return { kind: "write", write };',
    'if (write) return { kind: "write", write: head.writes[0] as Write };',
  ]),
  bug("pruning removes a head that holds a value", "test/hazards/gc.test.ts", [
    "protocol/prune.ts",
    "!live && !head.lock",
    "!head.lock",
  ]),
  bug(
    "nobody waits for the secondaries of a commit in two phases, so its locks outlast it",
    "test/hazards/large.test.ts",
    ["commit/locks.ts", 'await session.telemetry.time("secondaries"', 'session.telemetry.time("secondaries"'],
  ),
  bug("clearing a lock waits on a live transaction, and takes an ended one for alive", "test/hazards/expiry.test.ts", [
    "resolve/resolver.ts",
    "if (!isOutcome(await this.resolve(",
    "if (isOutcome(await this.resolve(",
  ]),
  bug("a page that was asked for before a refresh shows the old snapshot", "test/hazards/locks.test.ts", [
    "read/view.ts",
    "    if (this.moment !== moment) return this.page(scan, withValues);\n",
    "",
  ]),
  bug(
    "recovery never completes an async commit of one cell in a store that was raised from format 1",
    "test/hazards/graves.test.ts",
    ["resolve/old-locks.ts", ".every(Boolean)", ".some(Boolean)"],
  ),
  bug(
    "a commit in one phase lights no beacon, so a listener that cannot read the counter misses it",
    "test/hazards/changes.test.ts",
    ["commit/atomic-step.ts", "  if (control.wantsBeacon) puts.push(beacon);\n", ""],
  ),
  bug(
    "a read that is under way when a refresh begins goes unchecked, and shows the old snapshot",
    "test/hazards/isolation.test.ts",
    ["read/view.ts", "    if (this.moment !== moment) return this.read(cell, withValue);\n", ""],
  ),
  bug("a flushed transaction reads on though its primary's lock is gone", "test/hazards/large.test.ts", [
    "commit/locks.ts",
    "    if (!lockOf(held.head, startTs)) throw lostLock(primary);\n",
    "",
  ]),
  bug("validation does not wait for its check of the heads", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "await checkAll(readHead, readHeads)",
    "checkAll(readHead, readHeads)",
  ]),
  bug("a read does not wait to hear that its flushed writes still stand", "test/hazards/graves.test.ts", [
    "read/view.ts",
    "await this.confirmFlushed();\n    // A refresh",
    "this.confirmFlushed();\n    // A refresh",
  ]),
  bug(
    "a commit that could take one phase fails with a type error where no table is placed",
    "test/hazards/one-phase.test.ts",
    ["commit/atomic-step.ts", "router && !mutations", "!mutations"],
  ),
  bug("an outage at the commit point is taken for a lost lock, and waited out twice", "test/hazards/doubt.test.ts", [
    "commit/two-phase.ts",
    "    return await learnOutcome(work, doubt, failure);\n",
    "",
  ]),
  bug("a snapshot at the newest timestamp is refused as in the future", "test/hazards/history.test.ts", [
    "read/view.ts",
    "kind.at <= ts",
    "kind.at < ts",
  ]),
  bug(
    "expiry: a reader that cannot start again takes its snapshot before the overdue cells are deleted",
    "test/hazards/expiry.test.ts",
    ["read/view.ts", "await clear(session)", "clear(session)"],
  ),
  bug("a large transaction that a reader has passed fails with a type error", "test/hazards/large.test.ts", [
    "commit/ledger.ts",
    "if (entry) entry.held = held;",
    "entry.held = held;",
  ]),
  bug(
    "a new snapshot counts as a past one, and misses an acknowledged commit that was recovered",
    "test/hazards/async.test.ts",
    ["read/view.ts", 'new Reader(session, ts, undefined, "fresh")', 'new Reader(session, ts, undefined, "past")'],
  ),
];
