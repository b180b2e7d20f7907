import { bug, type PlantedBug } from "./bug.js";

/** Commits in one phase, snapshots that do not increment, and names. */
export const onePhaseBugs: PlantedBug[] = [
  bug(
    "a step's commitTs is taken before the step",
    "a reader comes before and after a slow step",
    [
      "commit/one-phase.ts",
      "await identity.forWriting(least);",
      "identity.adopt((await Promise.all([session.timestamp(), session.timestamp()]))[0]);",
    ],
    [
      "encoding/head-record.ts",
      "const head = readHead(reader);",
      "const head = readHead(reader); write.commitTs = write.startTs + 1;",
    ],
  ),
  bug("a step does not guard the control record", "an observer is backfilled while a step is on its way", [
    "commit/atomic-step.ts",
    "[{ row: controlKey.row, column: controlKey.column, expected: control.revision }]",
    "[]",
  ]),
  bug(
    "a step's notifications follow it",
    "an owner dies just after its step",
    ["commit/atomic-step.ts", "for (const { put } of notices) puts.push(put);", ""],
    [
      "commit/one-phase.ts",
      "if (step.notices.length > 0)",
      "await Promise.all(step.notices.map(({ put }) => session.call(put))); if (step.notices.length > 0)",
    ],
  ),
  bug("a step drops the history that it spills", "steps push a snapshot's version into history", [
    "commit/atomic-step.ts",
    "if (spilled) puts.push(segmentPut(cell, spilled.segment));",
    "",
  ]),
  bug("a step ignores its precondition", "an observer is removed while its handler runs", [
    "commit/one-phase.ts",
    "work.precondition?.(control);",
    "",
  ]),
  bug("a step writes under another's lock", "a step would write a locked cell", [
    "commit/one-phase.ts",
    "heads.some(({ head }) => head.lock)",
    "heads.slice(footprint.written.length).some(({ head }) => head.lock)",
  ]),
  bug("a step overlooks a lock on a cell that it read", "a step rests on a cell whose lock has its commitTs", [
    "commit/one-phase.ts",
    "heads.some(({ head }) => head.lock)",
    "footprint.written.some(({ head }) => head.lock)",
  ]),
  bug(
    "a step overwrites a write above its snapshot",
    "two steps write one cell",
    ["commit/one-phase.ts", "if (changedSince(head, snapshotTs)) throw overwritten(cell);", ";"],
    ["commit/one-phase.ts", "of heads) requireUnchanged", "of heads.slice(footprint.written.length)) requireUnchanged"],
  ),
  bug("a step accepts a change to a cell that it read", "two steps each change what the other read", [
    "commit/one-phase.ts",
    "for (const stored of heads) requireUnchanged(stored, snapshotTs);",
    "",
  ]),
  bug("a step does not guard the cells that it read", "two steps each change what the other read", [
    "commit/atomic-step.ts",
    "of footprint.read)",
    "of [])",
  ]),
  bug("a step guards a range only by its records", "two steps each insert into the range that the other read", [
    "commit/atomic-step.ts",
    "guards, ranges, counterAtLeast",
    "guards: [...guards, ...ranges.flatMap(({ records }) => records.map((record) => ({ ...record, expected: record.revision })))], ranges: [], counterAtLeast",
  ]),
  bug(
    "a step goes under a name that is fenced already",
    "a step for a fenced cell lands after its owner has given up",
    ["commit/one-phase.ts", "...footprint.written.map(({ head }) => head.fence + 1),", ""],
  ),
  bug("a step's mismatch is taken for a failure", "a step is resent, and answered with a mismatch", [
    "commit/one-phase.ts",
    "await afterMismatch(steady, step, before, afterTs)",
    "whole(await readAgain(steady, before))",
  ]),
  bug("a step's own write is not sought in history", "a step is resent after its write has moved to history", [
    "commit/one-phase.ts",
    "complete ? Infinity : afterTs",
    "Infinity",
  ]),
  bug("an unanswered step is not fenced", "a step lands after its owner has given up", [
    "commit/one-phase.ts",
    "return (await learnOutcome(",
    "const isUnwritten = await readAgain(steady, before).then(({ written }) => findWrite(steady, written[0], step.name.startTs, afterTs)).then((write) => !write, () => false); if (isUnwritten) throw error; return (await learnOutcome(",
  ]),
  bug("a step whose absent cell may be absent again is not fenced", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    " || headsOf(before).some(({ revision }) => revision === undefined)",
    "",
  ]),
  bug("a head that has only had a lock is taken to stay present", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    "lastCommitTs(head) > Math.max(control.safePoint, control.buryBelow)",
    "revision !== undefined",
  ]),
  bug("a step whose range may be as it was again is not fenced", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    "operation.ranges.length > 0 || ",
    "",
  ]),
  bug("every mismatch of a step raises a fence", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    "if (!witness) {",
    "if (true) {",
  ]),
  bug("a shared snapshot serves as a name", "two clients read the counter alike, and write one cell", [
    "io/identity.ts",
    "if (isUnique) this.adopt",
    "this.adopt",
  ]),
  bug("a step brings names that it did not reserve", "two clients use the names that their steps brought", [
    "commit/one-phase.ts",
    "amount: names + 1",
    "amount: 1",
  ]),
  bug("a snapshot is the last reading that its client saw", "two clients take turns, and read the counter", [
    "io/order.ts",
    "else oracle.now(listener);",
    "else if (oracle.names && oracle.highest > 0) listener.resolve(oracle.highest); else oracle.now(listener);",
  ]),
  bug("a step checks only its name against the safe point", "a step is named after a delete and its collection", [
    "commit/one-phase.ts",
    "Math.min(snapshotTs, startTs)",
    "startTs",
  ]),
  bug("a commit checks only its name against the safe point", "a lock is named after a delete and its collection", [
    "commit/check.ts",
    "Math.min(snapshotTs, startTs)",
    "startTs",
  ]),
  bug(
    "a commit checks only its snapshot against the safe point",
    "the safe point passes a name, and not its snapshot",
    ["commit/check.ts", "Math.min(snapshotTs, startTs)", "snapshotTs"],
  ),
];
