import { bug, type PlantedBug } from "./bug.js";
export const resampledBugs: PlantedBug[] = [
  bug(
    "an export looks at only one of the acks that were written since its snapshot",
    "test/hazards/weak-exports.test.ts",
    [
      "admin/later-acks.ts",
      "if (bytes && isMeant(decodeAck(bytes, write.commitTs))) return true;",
      "if (bytes) return isMeant(decodeAck(bytes, write.commitTs));",
    ],
  ),
  bug("a backup loses the types of the members of a set", "test/hazards/backups.test.ts", [
    "admin/value-json.ts",
    "Array.from(value, valueToJson)",
    "Array.from(value)",
  ]),
  bug("a table whose first page holds only deleted cells is not listed", "test/hazards/scans.test.ts", [
    "admin/tables.ts",
    "yield* heads;\n    scan = edge && scanAfter(scan, edge);",
    "yield* heads;\n    scan = undefined;",
  ]),
  bug("a client keeps its old catalogue over the one that it has just read", "test/hazards/catalogue.test.ts", [
    "io/control.ts",
    "{ ...control, ...catalogue }",
    "{ ...catalogue, ...control }",
  ]),
  bug("a writer never asks about a lock that stays in its way", "test/hazards/recovery.test.ts", [
    "contention/contest.ts",
    "if (metTs === rival.startTs) {",
    "if (metTs !== rival.startTs) {",
  ]),
  bug("a flush that follows an unfinished read waits for itself", "test/library/call-order.test.ts", [
    "transaction/calls.ts",
    "    if (ending) this.latch = new Latch();\n",
    "",
  ]),
  bug("a watch misses a change to only some of the cells of a range", "test/hazards/watches.test.ts", [
    "watch/seen.ts",
    "cells.some(({ version })",
    "cells.every(({ version })",
  ]),
  bug("a group tells its members of a commit that it has not waited for", "test/hazards/members.test.ts", [
    "schedule/group.ts",
    "await attempt.commit();",
    "attempt.commit();",
  ]),
  bug("a drop writes the cells back instead of deleting them", "test/library/indexes.test.ts", [
    "indexes/drop.ts",
    "attempt.view.page(scan, false)",
    "attempt.view.page(scan, true)",
  ]),
  bug(
    "a collector keeps a pass of several steps after its end, and never begins another",
    "test/library/collection-costs.test.ts",
    ["gc/collector.ts", "{ ...sampled, ...next }", "{ ...claim.state, ...next }"],
  ),
  bug("expiry: a read of one cell ignores its deadline", "test/hazards/expiry.test.ts", [
    "read/view.ts",
    "    if (version.deadlineMs < Infinity && this.moment === moment) await this.horizon.check([version]);\n",
    "",
  ]),
  bug("expiry: a lock that holds up one row's delete fails the whole sweep", "test/hazards/expiry-indexes.test.ts", [
    "expiry/expire.ts",
    '    if (hasCode(error, "TIMEOUT")) return "held";\n',
    "",
  ]),
  bug("a read does not wait for its long value", "test/hazards/long-values.test.ts", [
    "read/view.ts",
    "    if (value instanceof Promise) value = await value;\n",
    "",
  ]),
  bug("an export owes a run for a processed delete whose cell is written again", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    "if (isMoot || ack?.commitTs === now.commitTs) return",
    "if (isMoot) return",
  ]),
  bug("reads are validated only if they include both cells and ranges", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "cells.length === 0 && ranges.length === 0",
    "cells.length === 0 || ranges.length === 0",
  ]),
  bug("a group of one member is never run", "test/hazards/groups.test.ts", [
    "schedule/groups.ts",
    "else if (seats.length > 0)",
    "else if (seats.length > 1)",
  ]),
  bug("a commit in two phases does not wait for its checks and notifications", "test/hazards/isolation.test.ts", [
    "commit/two-phase.ts",
    "await checkAndNotify(work, stamp);",
    "checkAndNotify(work, stamp);",
  ]),
  bug(
    "a call that hangs is cut off only if it has both a signal and a short timeout",
    "test/library/patience.test.ts",
    ["io/session.ts", "!this.stopWatching && !this.callLimit", "!this.stopWatching || !this.callLimit"],
  ),
  bug(
    "a committed lock is dropped if its transaction began just at the line of pruning",
    "test/hazards/sweeps.test.ts",
    ["resolve/finish.ts", "outcome.commitTs > pruneBelow", "lock.startTs > pruneBelow"],
  ),
  bug("a lease is not renewed, so a long transaction loses its snapshot", "test/library/retention.test.ts", [
    "io/lease.ts",
    "if (this.writing !== writing) return;",
    "if (this.writing === writing) return;",
  ]),
];
