import { bug, type PlantedBug } from "./bug.js";

const changes = "test/hazards/changes.test.ts";
const versions = "test/library/observer-versions.test.ts";
const outages = "test/library/observer-outages.test.ts";
const watches = "test/hazards/watches.test.ts";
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
    ["observers/failure.ts", "mayBeOutage && pace.isBackingOff", "false"],
    ["observers/failure.ts", "last.wallMs <= pace.outageWallMs", "false"],
  ),
  bug("an export misses a weak notification that was served after its snapshot", weakExports, [
    "admin/export-weak.ts",
    "weakTs <= reader.ts",
    "false",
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
  bug("an export misses a delete that was processed and collected after its snapshot", weakExports, [
    "admin/export-observers.ts",
    "now.commitTs === undefined ? ofBareDelete",
    "false ? ofBareDelete",
  ]),
  bug(
    "an export looks for served weak notifications before those that still wait",
    weakExports,
    [
      "admin/export-weak.ts",
      "// Its own come last, since that is the way that they move.",
      "const waiting = async function* () {",
    ],
    ["admin/export-weak.ts", "const servedOwed =", "}; const servedOwed ="],
    [
      "admin/export-weak.ts",
      "served[index]).map(({ cell }) => entryOf(cell));\n  }",
      "served[index]).map(({ cell }) => entryOf(cell)); } yield* waiting();",
    ],
  ),
  bug("several poisonous cells pass for an outage for ever", outages, [
    "observers/blame.ts",
    "this.proofs >= neededProofs",
    "false",
  ]),
  bug("cells that fail after poisonous ones are blamed too", outages, [
    "observers/blame.ts",
    "if (!isRetry) this.proofs = 0;",
    "",
  ]),
  bug("a watch does not wait for an index that is not built", watches, [
    "transaction/list-index.ts",
    "indexesRead?.add({ table: table.name, name, id: readyId(index) });",
    "",
  ]),
  bug("the end of an index's build gives no sign", watches, ["indexes/build.ts", "signalChange(session.client);", ""]),
  bug("the drop of an index gives no sign", watches, ["indexes/drop.ts", "signalChange(session.client);", ";"]),
  bug("a worker loses a slot when its share changes while it waits for one", "test/hazards/notifications.test.ts", [
    "observers/feed.ts",
    "await this.awaitRoom();\n        if (this.stopped || this.share",
    "await this.awaitRoom(); if (this.share !== share) this.running.set('', { ...pending, startedMs: Infinity, ended: Promise.resolve() }); if (this.stopped || this.share",
  ]),
  bug(
    "a registration that is tried again undoes a removal, under its old id",
    "test/hazards/catalogue.test.ts",
    ["observers/registry.ts", "if (removal && versionOf", "if (removal && !session.ids?.[watch.name] && versionOf"],
    [
      "observers/registry.ts",
      "await newId(session, catalogue, table)",
      "((session.ids ??= {})[name] ??= await newId(session, catalogue, table))",
    ],
  ),
  bug("a worker that closes does not wait for its record, and keeps its share", "test/hazards/notifications.test.ts", [
    "observers/worker.ts",
    "this.#lastPut = putting.catch(ignore);",
    "this.#lastPut = Promise.resolve();",
  ]),
  bug("a worker that closes waits for a lost renewal, and keeps its share", "test/hazards/notifications.test.ts", [
    "observers/worker.ts",
    "[this.#leave(), ",
    "[",
  ]),
  bug("a higher version loses the weak notifications of the last", "test/library/observer-versions.test.ts", [
    "observers/backfill.ts",
    "await inherit(session, observer);",
    "",
  ]),
  bug("the collector drops a weak notification of a replaced observer", "test/library/observer-versions.test.ts", [
    "gc/sweeps.ts",
    "passOn(session, control.observers, record)",
    "record",
  ]),
  bug("an export leaves out the weak notifications of an earlier version", "test/library/observer-versions.test.ts", [
    "admin/export-weak.ts",
    "...(observer.predecessors ?? []), ",
    "",
  ]),
];
