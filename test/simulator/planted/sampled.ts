import { bug, type PlantedBug } from "./bug.js";
/** Slips at lines that were drawn at random, chosen with no knowledge of the random search. */
export const sampledBugs: PlantedBug[] = [
  bug("expiry: a client sweeps only once", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "      this.next = undefined;\n",
    "",
  ]),
  bug("indexes are listed as the client last saw them", "test/hazards/catalogue.test.ts", [
    "admin/indexes.ts",
    "await readControl(sessionOf(db))",
    "sessionOf(db).client.control.latest",
  ]),
  bug("an async commit places the locks of a two-phase one", "test/hazards/async.test.ts", [
    "commit/prewrite.ts",
    "mutations.slice(early), mode)",
    'mutations.slice(early), "two-phase")',
  ]),
  bug("a cell's history seeks a long value under the reader's timestamp", "test/admin/inspect.test.ts", [
    "admin/versions.ts",
    "cell, startTs, change, readerTs);",
    "cell, readerTs, change, startTs);",
  ]),
  bug("an outbox skips the first message of a key", "test/recipes/outbox.test.ts", [
    "recipes/outbox.ts",
    '"delivered")) ?? 0) + 1',
    '"delivered")) ?? 1) + 1',
  ]),
  bug("a client always asks for the first catalogue that it read", "test/hazards/catalogue.test.ts", [
    "io/catalogue.ts",
    "if (last.get?.column !== id)",
    "if (!last.get)",
  ]),
  bug(
    "stores: a refusal to place a table is swallowed, and heard only after another's placing",
    "test/placement/map.test.ts",
    [
      "placement/place.ts",
      ".placements.length === control.placements.length",
      ".placements.length !== control.placements.length",
    ],
  ),
  bug("a scan trusts that flushed writes still stand", "test/hazards/large.test.ts", [
    "read/view.ts",
    "    if (this.confirmFlushed) await this.confirmFlushed();\n    if (this.moment !== moment) return this.page(",
    "    if (this.moment !== moment) return this.page(",
  ]),
  bug("a watch gives what its function made of a failed scan", "test/hazards/watches.test.ts", [
    "watch/seen.ts",
    "this.view.page(scan, withValues).catch(this.fail)",
    "this.view.page(scan, withValues)",
  ]),
  bug("a removal does not wait for the runs under way to be ended", "test/hazards/notifications.test.ts", [
    "observers/removal.ts",
    "await Promise.all(stray.map(",
    "void Promise.all(stray.map(",
  ]),
  bug("graves: a grave is collected as soon as it is below the line of burial", "test/hazards/graves.test.ts", [
    "gc/sweeps.ts",
    "liesBelow(grave, pass.line)",
    "liesBelow(grave, control.buryBelow)",
  ]),
  bug("a check finds entries missing from a sound index", "test/library/indexes.test.ts", [
    "indexes/verify.ts",
    "readValue(view, entryCell(index, key, row))",
    "readValue(view, entryCell(index, row, key))",
  ]),
  bug("an export takes its snapshot before its first look at the observers", "test/hazards/backups.test.ts", [
    "admin/export.ts",
    "    const before = await readControl(session);\n    const snapshot = await db.snapshot();\n",
    "    const snapshot = await db.snapshot();\n    const before = await readControl(session);\n",
  ]),
  bug("an observer that backs off never tries its handler again", "test/library/observer-outages.test.ts", [
    "observers/feed.ts",
    "this.stopped || !pace.isBackingOff || pace.limit === 0",
    "this.stopped || pace.isBackingOff || pace.limit === 0",
  ]),
  bug("a collector dates a timestamp by a reading of the store's clock that lags", "test/hazards/gc.test.ts", [
    "gc/sampler.ts",
    'this.client.hasClock ? { wallMs: await session.call({ kind: "time" }) } : await this.now(session)',
    "await this.now(session)",
  ]),
  bug("an observer never backs off, so an outage sets its cells aside", "test/library/observer-outages.test.ts", [
    "observers/pace.ts",
    "    this.remember(cellId);\n    if (!this.isBackingOff)",
    "    if (!this.isBackingOff)",
  ]),
  bug("a restore tells no observer of the outputs that it leaves out", "test/hazards/backups.test.ts", [
    "admin/restore.ts",
    'if (state === "deleted")',
    'if (entry.state === "deleted")',
  ]),
  bug("every failure passes for an outage, so a poisonous cell is never set aside", "test/hazards/observers.test.ts", [
    "observers/pace.ts",
    "    if (!this.isBackingOff) return false;\n",
    "",
  ]),
  bug("a pause or a guarded call that ends in time is never heard to end", "test/hazards/locks.test.ts", [
    "io/calls.ts",
    "if (this.end()) tell(",
    "if (!this.end()) tell(",
  ]),
  bug("expiry: a flush does not wait for its reminders", "test/hazards/expiry.test.ts", [
    "commit/prewrite.ts",
    "await remind(writer, round);",
    "remind(writer, round);",
  ]),
];
