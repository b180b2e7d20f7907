import { bug, type PlantedBug } from "./bug.js";

const graves = "test/hazards/graves.test.ts";
const retention = "test/library/retention.test.ts";

/** Deleted cells, clocks and damage. */
export const graveBugs: PlantedBug[] = [
  bug(
    "graves: a head is buried before the line is published",
    graves,
    ["gc/burials.ts", "buryBelow < line ? { buryBelow: line } : undefined", "undefined"],
    ["gc/burials.ts", "await find(), control.buryBelow)", "await find(), line)"],
  ),
  bug("graves: a read does not look there", graves, ["read/reader.ts", "ts >= buryBelow || version.write", "true"]),
  bug("graves: a scan does not look there", graves, [
    "read/reader.ts",
    "if (ts >= buryBelow) return {",
    "if (true) return {",
  ]),
  bug("graves: validation does not look there", graves, ["read/read-set.ts", "snapshotTs < buryBelow", "false"]),
  bug("graves: a locking read does not look there", graves, [
    "transaction/locking-reads.ts",
    "held && buriedSince(session, held, reader.ts)",
    "held?.head",
  ]),
  bug("graves: a commit does not look there", graves, [
    "commit/check.ts",
    "await checkGraves(work, snapshotTs, oldestTs)",
    "void 0",
  ]),
  bug("graves: a commit below the line takes one phase", graves, [
    "commit/one-phase.ts",
    "< control.buryBelow) return undefined",
    "< 0) return undefined",
  ]),
  bug("graves: recovery does not look there", graves, [
    "resolve/status.ts",
    "lock.startTs < (await currentControl(session)).buryBelow",
    "false",
  ]),
  bug("graves: no commit record is sought there", graves, [
    "io/history.ts",
    "buriedSince(session, stored, afterTs)",
    "buriedSince(session, stored, Infinity)",
  ]),
  bug("graves: a primary lock that was put back hides the commit record", graves, [
    "resolve/status.ts",
    "!lock || !reachesBackTo(stored.head, startTs)",
    "!lock",
  ]),
  bug("graves: a secondary lock that was put back is rolled forward", graves, [
    "resolve/finish.ts",
    "!isBuried && ",
    "",
  ]),
  bug("graves: an owner commits over its buried fence", graves, [
    "resolve/put-back.ts",
    "grave.fence >= startTs",
    "false",
  ]),
  bug("graves: a second burial loses the first", graves, ["gc/dead-heads.ts", "if (buried.segment)", "if (false)"]),
  bug("graves: a delete is buried before its observer has seen it", graves, [
    "gc/dead-heads.ts",
    "if (await awaitsObserver(session, control, found)) return;",
    "",
  ]),
  bug("graves: a long value that only a grave names is collected", graves, [
    "gc/sweeps.ts",
    "grave.writes.forEach(add);",
    "",
  ]),
  bug("graves: a delete that is read there is processed again after a weak run", graves, [
    "observers/run.ts",
    "!ack?.value && ack?.commitTs !== now.commitTs",
    "!ack",
  ]),
  bug("graves: an export does not look there for the run of a pending delete", graves, [
    "admin/export-observers.ts",
    "await buriedSince(session, acked, reader.ts)",
    "acked.head",
  ]),
  bug("graves: an export takes a delete that it finds there for one that its scan found", graves, [
    "admin/export-observers.ts",
    "await reader.version(await readHead(reader.session, cell));\n  return now",
    "await versionOf(reader, cell);\n  return now",
  ]),
  bug("graves: an export does not look there for the run of a weak notification", graves, [
    "io/graves.ts",
    "yield heads;",
    "",
  ]),
  bug("graves: a client with an old map buries an ack before its cell", "test/placement/features.test.ts", [
    "gc/dead-heads.ts",
    " && knowsPlace(session, await currentControl(session), observer)",
    "",
  ]),
  bug("graves: recovery leaves locks that a client of format 1 can read", graves, [
    "resolve/status.ts",
    "control.oldLocksBelow !== 0",
    "false",
  ]),
  bug("a collector dates a timestamp by a reading from before it was held up", retention, [
    "gc/sampler.ts",
    "this.withSample(session, looked, newest.ts)",
    "{ ...looked, samples: [...looked.samples, { ...now, ts: newest.ts }] }",
  ]),
  bug("a collector that is stuck goes on pacing writers", "test/placement/order.test.ts", [
    "io/pace.ts",
    "this.advancedMs >= maxWaitMs",
    "this.advancedMs >= Infinity",
  ]),
  bug("a lock that damage held up is dropped", retention, [
    "resolve/finish.ts",
    "unresolved?.includes(lock.startTs)",
    "false",
  ]),
  bug("damage brings a lock that was put back to life", "a lock is put back, and a pass then finds it damaged", [
    "gc/pass.ts",
    "name >= pruneBelow || ",
    "true || ",
  ]),
  bug(
    "a head goes while damage holds up a transaction that wrote it",
    "a lock is put back while damage holds up another of its transaction",
    ["gc/sweeps.ts", "name < lastCommitTs(head) || ", ""],
  ),
  bug("a fence goes while damage holds up its transaction", "test/library/retention.test.ts", [
    "gc/sweeps.ts",
    " || name <= head.fence",
    "",
  ]),
  bug("graves: an export takes an earlier delete for that of its snapshot", "test/hazards/graves.test.ts", [
    "admin/export-observers.ts",
    " || !now.head.writes.some(({ commitTs }) => commitTs <= reader.ts)",
    "",
  ]),
  bug("an export owes a run for a delete from before the observer", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    "commitTs > Number.parseInt(id, 36)",
    "true",
  ]),
  bug(
    "the long values of a transaction that damage holds up are collected",
    "the lock of a long value comes late, while damage holds up its async commit",
    ["gc/sweeps.ts", " || unresolved.includes(startTs)", ""],
  ),
  bug("the long values of a damaged head are collected", retention, ["gc/sweeps.ts", "?? true;", "?? false;"]),
];
