import { bug, type PlantedBug } from "./bug.js";

const expiry = "test/hazards/expiry.test.ts";
const watches = "test/hazards/watches.test.ts";

/** Expiry, watches and `db.get`. */
export const expiryBugs: PlantedBug[] = [
  bug("expiry: a reader hides an overdue cell without deleting it", expiry, [
    "read/present.ts",
    "if (overdueOf(error) ||",
    "if (overdueOf(error)) return undefined;\nif (",
  ]),
  bug("expiry: deadlines go by the client's clock", expiry, [
    "io/deadline-clock.ts",
    "if (!client.hasClock) return wallMs;",
    "if (wallMs) return wallMs;",
  ]),
  bug("expiry: a scan ignores deadlines", expiry, ["read/view.ts", "this.horizon.check(present)", "undefined"]),
  bug("expiry: a snapshot keeps the timestamp from before its sweep", expiry, [
    "read/view.ts",
    "this.moment = this.newMoment(moment.kind);",
    "",
  ]),
  bug("expiry: a snapshot does not wait for a locked overdue cell", expiry, [
    "expiry/sweeper.ts",
    "if (holders.length === 0) return -Infinity;",
    "if (holders) return -Infinity;",
  ]),
  bug("expiry: a cell is deleted though it has been renewed", expiry, [
    "expiry/expire.ts",
    "if (version.deadlineMs <= nowMs) attempt.write",
    "if (version.put) attempt.write",
  ]),
  bug("expiry: a renewed cell's reminder is dropped", expiry, [
    "expiry/sweep.ts",
    "else if (deadlineMs < Infinity) moving",
    "else if (deadlineMs < 0) moving",
  ]),
  bug("expiry: a locked cell's reminder is dropped", expiry, ["expiry/sweep.ts", "cells.delete(cell.id);", ""]),
  bug("expiry: an earlier deadline gets no reminder", expiry, [
    "io/deadlines.ts",
    "deadlineMs < newestDeadline(head)",
    "deadlineMs < Infinity && newestDeadline(head) === Infinity",
  ]),
  bug("expiry: recovery files no reminder", expiry, ["resolve/status.ts", "if (control.hasDeadlines)", "if (false)"]),
  bug("expiry: a group drops its members' deadlines", expiry, [
    "transaction/draft.ts",
    "new Buffered(cell, value, ++this.writes, undefined, expiry)",
    "new Buffered(cell, value, ++this.writes)",
  ]),
  bug("expiry: db.get reads past a lock", "test/hazards/lone-reads.test.ts", [
    "read/present.ts",
    "if (blockingLock(stored.head, Infinity, undefined)) return unsure;",
    "Object.assign(stored, { head: { ...stored.head, lock: undefined } });",
  ]),
  bug("expiry: a watch misses a cell that has left a range", watches, [
    "watch/seen.ts",
    "return count !== stretch.count;",
    "return false;",
  ]),
  bug(
    "expiry: a row whose index record is locked keeps other rows from expiring",
    "test/hazards/expiry-indexes.test.ts",
    ["expiry/expire.ts", "if (rows.size > 1)", "if (false)"],
  ),
  bug("expiry: an idle client never hears of the first deadline", expiry, [
    "expiry/sweeper.ts",
    "if (client.closing || control.latest.hasDeadlines) return;",
    "if (client) return;",
  ]),
  bug("expiry: a watch stays on a dropped index", watches, ["watch/seen.ts", " || this.hasOtherIndex(view)", ""]),
  bug("expiry: a watch gives what its function made of a failed read", watches, [
    "watch/seen.ts",
    "this.view.session.doom(error);",
    "",
  ]),
  bug("expiry: a watch runs again at every sign", watches, [
    "watch/watch.ts",
    "if (seen && !(await seen.hasChanged(view))) return undefined;",
    "",
  ]),
  bug("expiry: a watch loses a sign that comes during its run", watches, [
    "watch/watch.ts",
    "seen = run?.seen ?? seen;",
    "seen = run?.seen ?? seen;\nthis.mayHaveChanged = false;",
  ]),
  bug("a watch waits for a sign from a commit that overtook its run", "test/hazards/watches.test.ts", [
    "watch/watch.ts",
    "attempt.view.reader?.isOvertaken",
    "false",
  ]),
  bug("expiry: a reader's signal is not heeded while its delete commits", "test/hazards/expiry.test.ts", [
    "expiry/expire.ts",
    "await outer.guard(attempt.commit());",
    "await attempt.commit();",
  ]),
  bug("expiry: a store that refuses the delete of an overdue cell opens no snapshot", "test/hazards/expiry.test.ts", [
    "expiry/sweep.ts",
    " && !(error instanceof WriteRefused)",
    "",
  ]),
  bug("expiry: a snapshot gives up at the short timeout of a sweep", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "wait.waitedMs >= session.timeoutMs) throw",
    "true) throw",
  ]),
  bug("expiry: a sweep heeds no reservation, and starves a scan", "test/library/starvation.test.ts", [
    "expiry/sweep.ts",
    "isAwaited ? reminders :",
    "true ? reminders :",
  ]),
  bug("expiry: a reservation puts off the cells of other tables", "test/library/starvation.test.ts", [
    "contention/reservations.ts",
    "this.isHeldByOlder(Infinity) && this.covers(cell)",
    "this.isHeldByOlder(Infinity)",
  ]),
  bug("expiry: a snapshot's sweep leaves reserved cells", "test/library/starvation.test.ts", [
    "expiry/sweeper.ts",
    "this.isNextAwaited = true;",
    "",
  ]),
  bug("expiry: a short-lived client deletes nothing", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "this.owesSweep = doesUpkeep;",
    "",
  ]),
];
