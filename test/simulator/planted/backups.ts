import { bug, type PlantedBug } from "./bug.js";

/** Backups. */
export const backupBugs: PlantedBug[] = [
  bug("an export owes a run for a delete whose ack was collected meanwhile", "test/hazards/weak-exports.test.ts", [
    "admin/export-observers.ts",
    "ack?.commitTs === seen.commitTs ? seen : await versionOf(reader, seen.cell)",
    "seen",
  ]),
  bug("an export owes a run for a buried delete whose ack was collected", "test/hazards/graves.test.ts", [
    "admin/export-observers.ts",
    "if (reachesBackTo(head, ts)) return false;",
    "return false;",
  ]),
  bug(
    "an export takes its snapshot before async commits are completed",
    "test/hazards/backups.test.ts",
    ["admin/export.ts", "await completeAsyncCommits(session);", ""],
    ["admin/export.ts", "await view.ready;", "await Promise.all([view.ready, completeAsyncCommits(session)]);"],
  ),
  bug("an export skips tables whose names start with that of the one before", "test/hazards/backups.test.ts", [
    "io/heads.ts",
    "prefixEnd(space[where] + table + tableEnd)",
    "prefixEnd(space[where] + table)",
  ]),
  bug("an export takes a restored ack for a stale one", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    "decodeAck(bytes as Uint8Array, acked.commitTs)",
    "decodeAck(bytes as Uint8Array)",
  ]),
  bug("an export of a pending delete omits the observers that were done with it", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    'return [{ ...entry, state: "deleted" }, ...(await ofBystanders(reader, observers, observer, now))];',
    'return [{ ...entry, state: "deleted" }];',
  ]),
  bug(
    "a restore takes back its observers after an unknown outcome",
    "test/hazards/restores.test.ts",
    ["admin/restore.ts", 'if (ownTs && !hasCode(error, "COMMIT_UNKNOWN"))', "if (ownTs)"],
    ["admin/restore.ts", "import { hasCode, ignore,", "import { ignore,"],
  ),
];
