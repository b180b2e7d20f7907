import { bug, type PlantedBug } from "./bug.js";

/** Chosen from the library's source alone, with no knowledge of the random search. */
export const unforeseenBugs: PlantedBug[] = [
  bug("a seal that took several tries keeps the commitTs of its first", "test/hazards/isolation.test.ts", [
    "commit/two-phase.ts",
    "return tries === 0;",
    "return true;",
  ]),
  bug(
    "validation overlooks the locks of transactions that began after its snapshot",
    "test/hazards/isolation.test.ts",
    ["commit/check.ts", "new Reader(session, commitTs,", "new Reader(session, snapshotTs,"],
  ),
  bug("a transaction with weak notifications commits async", "test/hazards/notifications.test.ts", [
    "commit/plan.ts",
    "weak.length > 0 || ",
    "",
  ]),
  bug("a widened read set leaves out its last cell", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "column: successor(cell.column)",
    "column: cell.column",
  ]),
  bug("a recovery lights no beacon", "test/hazards/watches.test.ts", [
    "resolve/status.ts",
    "await lightBeacon(session, control);",
    "",
  ]),
  bug("a head is buried though its fence is above the line", "test/hazards/graves.test.ts", [
    "protocol/bury.ts",
    " && head.fence < line",
    "",
  ]),
  bug("pruning removes a locked head that has no value yet", "test/hazards/sweeps.test.ts", [
    "protocol/prune.ts",
    "!live && !head.lock && ",
    "!live && ",
  ]),
  bug("a catalogue is removed though it is newer than the control record in hand", "test/hazards/catalogue.test.ts", [
    "io/catalogue.ts",
    " && Number.parseInt(column, 10) <= version",
    "",
  ]),
  bug("a flush drops the deadlines of its writes", "test/hazards/expiry.test.ts", [
    "transaction/attempt.ts",
    "dating ? await dating : all",
    "all",
  ]),
  bug("members that scan a range in opposite directions share one page", "test/hazards/members.test.ts", [
    "schedule/shared-view.ts",
    "JSON.stringify(scan)",
    'JSON.stringify(scan, ["kind", "row", "column", "start", "end", "limit"])',
  ]),
  bug(
    "a dead head is removed before its grave is filled",
    "test/hazards/graves.test.ts",
    ["gc/dead-heads.ts", "!(await fillGrave(session, found)) ||", ""],
    [
      "gc/dead-heads.ts",
      "found.revision as string }))",
      "found.revision as string })) || !(await fillGrave(session, found))",
    ],
  ),
  bug("a backfill moves on before its notifications have landed", "test/hazards/notifications.test.ts", [
    "observers/backfill.ts",
    "await notify(session, [observer], [...cells, ...damaged]);",
    "notify(session, [observer], [...cells, ...damaged]).catch(() => {});",
  ]),
  bug("a writer commits the entries of an index that was dropped", "test/hazards/indexes.test.ts", [
    "entries/upkeep.ts",
    'if (!includes(indexes, index)) throw outdated(index, "dropped");',
    ";",
  ]),
  bug(
    "a drop empties an index that was built meanwhile",
    "test/hazards/indexes.test.ts",
    ["indexes/drop.ts", "const { indexes } = await readControl(session);", ""],
    ["indexes/drop.ts", "await updateControl(session, (", "const { indexes } = await updateControl(session, ("],
  ),
  bug("a renewed cell's reminder is removed before the next one has landed", "test/hazards/expiry.test.ts", [
    "expiry/sweep.ts",
    "await Promise.all(moving);",
    "void Promise.allSettled(moving);",
  ]),
  bug("a watch looks only at the first page of a stretch that has grown", "test/hazards/watches.test.ts", [
    "watch/seen.ts",
    "if (!edge) return count !== stretch.count;",
    "return count !== stretch.count;",
  ]),
  bug("a placer activates another's announcement on the strength of its own check", "test/placement/map.test.ts", [
    "placement/place.ts",
    " || announced.id !== control.announced?.id",
    "",
  ]),
  bug("an outbox takes a message for delivered before its delivery has ended", "test/hazards/recipes.test.ts", [
    "recipes/outbox.ts",
    "await deliver(",
    "deliver(",
  ]),
  bug("an export misses a table whose heads were all buried after its snapshot", "test/hazards/graves.test.ts", [
    "admin/export.ts",
    "if (ts >= (await readControl(session)).buryBelow) return;",
    "if (ts >= (await readControl(session)).pruneBelow) return;",
  ]),
  bug("a restore commits into a target that has gained data meanwhile", "test/admin/backup.test.ts", [
    "admin/restore.ts",
    'isolation: "serializable"',
    'isolation: "snapshot"',
  ]),
];
