import { bug, type PlantedBug } from "../bug.js";

export const transactions: PlantedBug[] = [
  bug("a watch gives what its function made of a failed scan", "test/hazards/watches.test.ts", [
    "watch/seen.ts",
    "this.view.page(scan, withValues).catch(this.fail)",
    "this.view.page(scan, withValues)",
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
  bug("a group of one member is never run", "test/hazards/groups.test.ts", [
    "schedule/groups.ts",
    "else if (seats.length > 0)",
    "else if (seats.length > 1)",
  ]),
  bug("a rollback throws the error of the commit before it", "test/hazards/locks.test.ts", [
    "transaction/attempt.ts",
    "if (this.ending) await this.released(this.ending);",
    "if (this.ending) await this.ending;",
  ]),
  bug("a large commit returns before its locks are finished", "test/hazards/large.test.ts", [
    "transaction/attempt.ts",
    "if (isLarge) await finishing;",
    "if (isLarge) void finishing;",
  ]),
  bug("a transaction that is doomed during its commit releases its locks", "test/hazards/core.test.ts", [
    "transaction/attempt.ts",
    'if (this.state === "open") this.release(() => error, error);',
    'if (this.state !== "ended") this.release(() => error, error);',
  ]),
  bug("a member that had to leave its group joins the next one", "test/hazards/groups.test.ts", [
    "schedule/member.ts",
    "    if (member.conflict && !overdueOf(member.conflict)) runs.stayAlone();\n",
    "",
  ]),
  bug(
    "a get of what a savepoint wrote goes unnoticed, so what was made of it commits",
    "test/library/savepoints.test.ts",
    ["transaction/buffer.ts", "if (write) return this.read(write);", "if (write) return write;"],
  ),
  bug("a transaction that keeps conflicting runs on past its timeout", "test/hazards/core.test.ts", [
    "schedule/retry.ts",
    "if (leftMs <= 0)",
    "if (leftMs === 0)",
  ]),
  bug("a writer that holds back for a reservation spins, and blocks its process", "test/library/starvation.test.ts", [
    "contention/reservations.ts",
    "await session.sleep(limits.nextInLineMs);",
    "session.sleep(limits.nextInLineMs);",
  ]),
  bug("a snapshot gives as its timestamp the last that its client had seen", "test/hazards/backups.test.ts", [
    "transaction/snapshot.ts",
    "const { ts } = await view.ready;",
    "await view.ready;\n    const ts = floorTs;",
  ]),
  bug("every waiting savepoint starts a timer, so a long queue times out", "test/library/savepoints.test.ts", [
    "transaction/siblings.ts",
    "if (this.waiting.add(turn).size === 1) this.watch();",
    "if (this.waiting.add(turn).size >= 1) this.watch();",
  ]),
  bug("a get misses its transaction's own delete", "test/library/call-order.test.ts", [
    "transaction/reads.ts",
    "if (own) return Promise.resolve(",
    "if (own?.value) return Promise.resolve(",
  ]),
  bug("a nested transaction is not refused once the outer function has awaited", "test/library/mistakes.test.ts", [
    "transaction/nesting.ts",
    "return await enclosures.run(enclosure, fn);",
    "return enclosures.run(enclosure, fn);",
  ]),
  bug("a nested write to an index or a whole row is not refused", "test/library/mistakes.test.ts", [
    "transaction/nesting.ts",
    "if (watched > 0) for",
    "if (false) for",
  ]),
  bug("a queue's nested writes go on once the first was refused", "test/library/mistakes.test.ts", [
    "transaction/nesting.ts",
    "if (lingers) session",
    "if (false) session",
  ]),
  bug("a member that reads around its group overwrites the others", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "member.hasReadAround())",
    "false)",
  ]),
  bug("a member's read through an index of db says nothing of absent rows", "test/hazards/members.test.ts", [
    "schedule/needs.ts",
    "upkeep.usesIndexOf(cell.table) ||",
    "",
  ]),
  bug("a member's read in a transaction that throws is not noted", "test/hazards/members.test.ts", [
    "schedule/retry.ts",
    "if (!isRerunnable(error)) endAside",
    "if (false) endAside",
  ]),
  bug("a bystander's reads keep sending members away", "test/hazards/members.test.ts", [
    "schedule/asides.ts",
    "trackMs = 1000",
    "trackMs = 0",
  ]),
  bug("a tracked member's own reads pass for a bystander's", "test/hazards/members.test.ts", [
    "schedule/asides.ts",
    " && tracked.getStore() !== this",
    "",
  ]),
  bug("a flush does not hold back for a reservation", "test/library/starvation.test.ts", [
    "transaction/attempt.ts",
    "await reservationsOf(this.session.client).holdBack(this, all);",
    "",
  ]),
  bug("a writer with a lock elsewhere does not hold back", "test/library/starvation.test.ts", [
    "contention/reservations.ts",
    "!this.known?.stopsHolders || this.covers(cell)",
    "true",
  ]),
  bug("a reservation never grows past what the last run read", "test/library/starvation.test.ts", [
    "schedule/runs.ts",
    "this.needs.cover(this.wanders)",
    "this.needs.cover(false)",
  ]),
  bug("a nested write holds back for the rerun around it", "test/library/starvation.test.ts", [
    "schedule/runs.ts",
    "this.firstTs = outer?.firstTs;",
    "",
  ]),
  bug("the delete of an overdue cell counts as a nested write", "test/library/mistakes.test.ts", [
    "transaction/nesting.ts",
    "enclosures.run(undefined, fn)",
    "fn()",
  ]),
  bug("owners who give up at one cell fence it one by one", "test/library/hot-rows.test.ts", [
    "resolve/status.ts",
    "laterTs ??= await session.timestamp();",
    "void 0;",
  ]),
  bug("a crowd with stale reads takes a lock one by one", "test/library/hot-rows.test.ts", [
    "contention/policy.ts",
    "crowdMisses: 2",
    "crowdMisses: Infinity",
  ]),
  bug("members for whom a group had no time stay behind its callers", "test/hazards/members.test.ts", [
    "schedule/groups.ts",
    "a.runs.startedMs - b.runs.startedMs",
    "0",
  ]),
  bug("a page of an index includes the entry that it looked ahead at", "test/library/indexes.test.ts", [
    "transaction/list-index.ts",
    "used.map((entry) => hitAt(",
    "entries.map((entry) => hitAt(",
  ]),
  bug("stores: a transaction that spans stores joins a group", "test/placement/order.test.ts", [
    "schedule/runs.ts",
    "    if (this.spansStores) this.stayAlone();\n",
    "",
  ]),
  bug("a group that keeps gaining members reserves nothing, and starves", "test/hazards/slow-link.test.ts", [
    "contention/policy.ts",
    "members.every(isSpared)",
    "members.some(isSpared)",
  ]),
  bug("a scan shows the stored cells of a wide row that its transaction deleted", "test/hazards/scans.test.ts", [
    "transaction/scan.ts",
    "ownFirst ? buffer.read(own).value : !buffer.hidesStored(found.cell)",
    "!ownFirst || buffer.read(own).value",
  ]),
  bug("a rerun does not wait for its reservation, and never withdraws it", "test/library/starvation.test.ts", [
    "schedule/runs.ts",
    "(await reservationsOf(client).reserveRanges(session, wanted, this.firstTs, forMs))",
    "reservationsOf(client).reserveRanges(session, wanted, this.firstTs, forMs)",
  ]),
  bug(
    "a transaction that wants a gathering's cell and then a free one fails with a type error",
    "test/hazards/groups.test.ts",
    ["schedule/groups.ts", "!other || other === home", "other === home"],
  ),
  bug(
    "a reservation is renewed past its time, so a stalled transaction keeps holding writers back",
    "test/hazards/groups.test.ts",
    ["contention/reservations.ts", "    if (runtime.elapsedMs() + reservation.forMs >= untilMs) return;\n", ""],
  ),
  bug("a page of an index ends after its first stored entry", "test/library/indexes.test.ts", [
    "transaction/list-index.ts",
    "row }) === count) break;",
    "row }) !== count) break;",
  ]),
  bug("a reservation is renewed only once, so a slow transaction starves", "test/hazards/groups.test.ts", [
    "contention/reservations.ts",
    "if (!revision) return;",
    "if (revision) return;",
  ]),
  bug("a watch gives what its function made of a failed read of the catalogue", "test/hazards/watches.test.ts", [
    "transaction/list-index.ts",
    "if (indexesRead) session.doom(error);",
    "if (!indexesRead) session.doom(error);",
  ]),
  bug("a read of an index does not wait for earlier row deletes and flushes", "test/hazards/indexes.test.ts", [
    "transaction/list-index.ts",
    "  await earlierSteps;\n",
    "",
  ]),
  bug("a member fails in an outage at the short timeout of another", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    " && runs.waitedMs >= runs.settings.timeoutMs",
    "",
  ]),
  bug(
    "a group does not wait for what it reads ahead, so a failure there goes unhandled",
    "test/hazards/groups.test.ts",
    ["schedule/group.ts", "await shared.readAhead(", "shared.readAhead("],
  ),
  bug("a commit that fails keeps its locks", "test/hazards/locks.test.ts", [
    "transaction/attempt.ts",
    'else if (this.state !== "ended") await',
    'else if (this.state === "ended") await',
  ]),
  bug("a locking read waits for a reserved cell past its timeout", "test/library/starvation.test.ts", [
    "contention/contest.ts",
    "await this.wait.forRival(() =>",
    "void (() =>",
  ]),
  bug("a member does not wait for its calls to end, so their failure goes unhandled", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "await member.close();",
    "member.close();",
  ]),
  bug("a member whose group fails before calling it waits until its timeout", "test/hazards/groups.test.ts", [
    "schedule/seat.ts",
    '    if (verdict.kind === "failed") this.calling.resolve(verdict);\n',
    "",
  ]),
  bug(
    "a task that a failed savepoint left running writes once no savepoint is open",
    "test/library/savepoints.test.ts",
    ["transaction/savepoints.ts", "this.open.size === 0 && !this.anyFailed", "this.open.size === 0"],
  ),
  bug(
    "the eviction of a slow rerun for which nothing was locked throws a type error in a timer",
    "test/library/starvation.test.ts",
    ["schedule/runs.ts", "if (locked) draft.doom(", "draft.doom("],
  ),
  bug("the delete of a wide row is committed though its savepoint was undone", "test/library/wide-rows.test.ts", [
    "transaction/attempt.ts",
    "      if (!buffer.rowDeletes?.stands(rowDelete)) continue;\n",
    "",
  ]),
  bug(
    "a manual commit does not wait for calls under way, and misses a missing await",
    "test/library/mistakes.test.ts",
    ["transaction/attempt.ts", "if (!this.isClosed) await", "if (this.isClosed) await"],
  ),
  bug("a member that is cancelled after handing over its writes still commits", "test/hazards/members.test.ts", [
    "schedule/seat.ts",
    "draft.buffer.size > 0 || draft.weakCount",
    "draft.weakCount",
  ]),
  bug("a member that throws gives a type error instead of its own", "test/library/mistakes.test.ts", [
    "schedule/member.ts",
    "seat.threw(member);",
    "seat.threw(undefined);",
  ]),
  bug(
    "a savepoint that waits as its transaction ends leaves a timer that keeps the process alive",
    "test/library/exit.test.ts",
    ["transaction/siblings.ts", "this.waiting.size === 0", "this.waiting.size !== 0"],
  ),
  bug(
    "a row read shows the stored cells of a wide row that its transaction deleted",
    "test/library/wide-rows.test.ts",
    ["transaction/scan.ts", "if (!buffer?.hidesStored({ headRow: row.row })) {", "{"],
  ),
  bug("a large transaction that reads no range reserves nothing, and starves", "test/library/starvation.test.ts", [
    "contention/policy.ts",
    "if (isSmall && !readRanges && !takesLocks) return 0;",
    "if (!readRanges && !takesLocks) return 0;",
  ]),
];
