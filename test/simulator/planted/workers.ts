import { bug, type PlantedBug } from "./bug.js";

const changes = "test/hazards/changes.test.ts";
const versions = "test/library/observer-versions.test.ts";
const outages = "test/library/observer-outages.test.ts";
const weakExports = "test/hazards/weak-exports.test.ts";

/** Idle workers, versions, and what an export makes of workers that run meanwhile. */
export const workerBugs: PlantedBug[] = [
  bug("a notification that lands after its timestamp gives no sign", changes, [
    "io/notifications.ts",
    "signalChange(session.client);",
    "",
  ]),
  bug("listeners wake each other where a reading of the counter moves it", changes, [
    "io/changes.ts",
    "client.oracle.names ? await session.now() : await readBeacon(session)",
    "await session.now()",
  ]),
  bug("a new version starts while runs of the old one can still commit", versions, [
    "observers/rebuild.ts",
    "await endStrayRuns(session);",
    "",
  ]),
  bug("a stalled worker goes on clearing the new output", versions, [
    "observers/rebuild.ts",
    "!isClearing(await currentControl(attempt.session))",
    "false",
  ]),
  bug("a restore keeps the outputs that were being cleared", versions, [
    "admin/restore.ts",
    "this.cleared.add(name)",
    "void name",
  ]),
  bug(
    "the failures of an outage count against its cells",
    outages,
    ["observers/failure.ts", "!hasLimit(job) && pace.isBackingOff", "false"],
    ["observers/failure.ts", "last.wallMs <= pace.outageWallMs", "false"],
  ),
  bug("an export misses a weak notification that was served after its snapshot", weakExports, [
    "admin/export-weak.ts",
    "!changedSince(ack.head, ts)",
    "true",
  ]),
  bug("an export holds weak notifications from after its snapshot", weakExports, [
    "admin/export-weak.ts",
    " && demand.ts <= reader.ts",
    "",
  ]),
  bug("a run serves a weak notification that is older than its ack says", weakExports, [
    "observers/run.ts",
    "seen.weakTs <= state.ts &&",
    "",
  ]),
];
