import { bug, type PlantedBug } from "./bug.js";

/** Groups, and the loop that runs a function again. */
export const groupBugs: PlantedBug[] = [
  bug("a member that wrote nothing leaves before its group commits", "a group loses, with a member that only read", [
    "schedule/member.ts",
    "const verdict = await",
    'if ("value" in result && !isInCommit && member.weakCells.length === 0) return result.value; const verdict = await',
  ]),
  bug("a member's own error leaves before its group commits", "a group loses, with a member that threw", [
    "schedule/member.ts",
    "const verdict = await",
    'if ("error" in result) throw result.error; const verdict = await',
  ]),
  bug("a group validates only for serializable members", "a cell that a member read changes before its group commits", [
    "schedule/group.ts",
    'isolation: "serializable",',
    'isolation: seats.some(({ runs }) => runs.settings.isolation === "serializable") ? "serializable" : "snapshot",',
  ]),
  bug("a call with maxAttempts joins a group", "a group loses, beside calls with maxAttempts", [
    "schedule/runs.ts",
    "settings.maxAttempts === Infinity && settings.timeoutMs",
    "settings.timeoutMs",
  ]),
  bug(
    "a member outside the commit hears that it is unknown",
    "a group's step is applied, and the store then goes silent",
    ["schedule/member.ts", "isInCommit && hasCode(", "hasCode("],
  ),
  bug("a member runs again after an unknown outcome", "a group's step is applied, and the store then goes silent", [
    "schedule/member.ts",
    'isInCommit && hasCode(error, "COMMIT_UNKNOWN")',
    "false",
  ]),
  bug("a member that throws is not undone", "a member writes and throws", [
    "schedule/member.ts",
    "seat.threw(member);",
    "seat.done(member);",
  ]),
  bug(
    "a cancelled member does not wait for its group's commit point",
    "a member is cancelled as its group's step goes out",
    ["schedule/member.ts", "mayTakeEffect ? seat.verdict : session.guard(seat.verdict)", "session.guard(seat.verdict)"],
  ),
  bug("a member's get misses the writes of earlier members", "members read what earlier ones wrote", [
    "schedule/shared-view.ts",
    "own ? Promise.resolve(own) : this.stored(cell)",
    "this.stored(cell)",
  ]),
  bug("a member's scan misses the writes of earlier members", "a member scans what an earlier one wrote", [
    "schedule/shared-view.ts",
    "withWrites(await this.storedPage(scan), scan, this.attempt.buffer)",
    "this.storedPage(scan)",
  ]),
  bug("a group drops its members' weak notifications", "members only notify", [
    "transaction/draft.ts",
    "of other.weakCells) {",
    "of []) {",
  ]),
  bug("a group commits without a member that left just after it returned", "test/hazards/members.test.ts", [
    "schedule/seat.ts",
    "done(draft: Draft): void {",
    "async done(draft) { await undefined; if (this.hasLeft) return;",
  ]),
  bug("a lock that stays sends a whole crowd out of groups", "test/library/hot-rows.test.ts", [
    "schedule/member.ts",
    "  if (waited) {",
    "  if (false) {",
  ]),
  bug("only small transactions join groups", "test/library/hot-rows.test.ts", [
    "contention/policy.ts",
    "isSmall || (fitsGroup && cells <= hotCellsOfLarger)",
    "isSmall",
  ]),
  bug("a pause of the store keeps a whole crowd out of groups", "test/library/hot-rows.test.ts", [
    "contention/policy.ts",
    "slowAtCell >= 1 / affordableShare",
    "false",
  ]),
  bug("a write that was not awaited is left out of the commit", "a function forgets an await", [
    "transaction/draft.ts",
    "this.strays.wrote(what);",
    "throw ended();",
  ]),
  bug("a read fails before its function returns, and what waited for it is left out", "test/library/mistakes.test.ts", [
    "transaction/draft.ts",
    "if (this.heldBack) this.doom(this.heldBack.error);",
    "",
  ]),
  bug("a read's failure is held back for as long as other reads go on", "test/library/mistakes.test.ts", [
    "transaction/draft.ts",
    "limitMs: maxHeldBackMs",
    "limitMs: 1e9",
  ]),
  bug("a swallowed conflict lets its transaction commit", "a function swallows the conflict of a read", [
    "transaction/draft.ts",
    "if (isRerunnable(error)) this.doom(error);",
    "if (false) this.doom(error);",
  ]),
  bug("a wrapped conflict reaches the caller", "a function wraps the conflict of a flush", [
    "schedule/retry.ts",
    "attempt.conflict ?? thrown",
    "thrown",
  ]),
  bug("the wrapped conflict of a lock reaches the caller", "a function wraps the conflict of a flush", [
    "commit/prewrite.ts",
    "session.doom(error)",
    "session.cancel(() => error)",
  ]),
  bug("a conflict during a commit hides its unknown outcome", "test/hazards/doubt.test.ts", [
    "schedule/retry.ts",
    'hasCode(thrown, "COMMIT_UNKNOWN")',
    "false",
  ]),
  bug("a writer that comes seldom misses the renewal of a reservation", "test/hazards/groups.test.ts", [
    "contention/reservations.ts",
    " || this.mayBeRenewed(firstTs)",
    "",
  ]),
  bug("a rerun queues behind those who hold back for its reservation", "test/hazards/groups.test.ts", [
    "schedule/runs.ts",
    "!this.turn.isGranted",
    "false",
  ]),
  bug("a member queues for a cell that only another member wanted", "test/hazards/members.test.ts", [
    "schedule/runs.ts",
    "isOwn ? cell : undefined",
    "cell",
  ]),
  bug("a member takes a cell that it first read in its group for another's", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    " || isAmong(cell, this.cellsRead, scans)",
    "",
  ]),
  bug("a member takes a cell that its page only read ahead to for its own", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "{ ...page, narrow }",
    "page",
  ]),
  bug("a member stays in groups that lose a cell which its page only read ahead to", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "member.onlyReadAheadTo(disputeOf(error)?.cell)",
    "false",
  ]),
  bug(
    "a call with a bad argument is not counted, and what waited for it is left out",
    "test/library/mistakes.test.ts",
    ["transaction/reads.ts", "calls.count(refused).then()", "refused"],
  ),
  bug("a bad write that was not awaited is left out of the commit", "test/library/mistakes.test.ts", [
    "transaction/draft.ts",
    "      this.refused(error);\n",
    "",
  ]),
  bug("a member takes a cell beyond its page for its own", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "page.edge ? scanThrough(scan, page.edge) : scan",
    "scan",
  ]),
  bug("a group does not lock the cell that a member lost last", "test/hazards/members.test.ts", [
    "schedule/runs.ts",
    "this.leaveTurn();\n    this.cells = [",
    "this.leaveTurn();\n    if (cells.size > this.cells.length) this.cells = [",
  ]),
  bug("one who is left alone at a hot cell waits for company before every commit", "test/hazards/groups.test.ts", [
    "schedule/groups.ts",
    "heat.members = 0;",
    "",
  ]),
  bug("a record that its adapter has changed in place is not decoded again", "test/library/wrappers.test.ts", [
    "io/heads.ts",
    "lastHead?.revision === record.revision && lastHead.cell.is(cell)",
    "lastHead?.cell.is(cell)",
  ]),
  bug("reads of two columns of one row share a call", "test/hazards/groups.test.ts", [
    "io/batch.ts",
    "!first || first.column === column",
    "true",
  ]),
  bug("a group refuses a member's notifications, but commits its writes", "test/hazards/members.test.ts", [
    "transaction/draft.ts",
    "of other.weakCells) {",
    "of other.weakCells) { this.notifyWeakly(cell);",
  ]),
  bug("the savepoints of a member that has thrown reject unhandled", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "member.hasThrown = true;",
    "",
  ]),
  bug("a member's error may rest on an index that was dropped", "test/hazards/members.test.ts", [
    "schedule/seat.ts",
    "this.attempt?.upkeep.useAllOf(upkeep);",
    "",
  ]),
  bug("a member waits for an overdue cell that only another has met", "test/hazards/shared-fate.test.ts", [
    "schedule/member.ts",
    "own ? overdue(own) :",
    "own ? error :",
  ]),
  bug("a rerun keeps its turn while it waits for an overdue cell", "test/hazards/shared-fate.test.ts", [
    "schedule/runs.ts",
    "wait for a lock.\n    this.leaveTurn();",
    "",
  ]),
  bug("the writes of a slow member reject unhandled", "test/hazards/shared-fate.test.ts", [
    "schedule/member.ts",
    "this.isEvicted = true;",
    "",
  ]),
];
