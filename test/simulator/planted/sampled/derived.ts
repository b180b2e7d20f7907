import { bug, type PlantedBug } from "../bug.js";

export const derived: PlantedBug[] = [
  bug("an outbox skips the first message of a key", "test/recipes/outbox.test.ts", [
    "recipes/outbox.ts",
    '"delivered"));',
    '"delivered") ?? 1);',
  ]),
  bug("a removal does not wait for the runs under way to be ended", "test/hazards/notifications.test.ts", [
    "observers/removal.ts",
    "await Promise.all(stray.map(",
    "void Promise.all(stray.map(",
  ]),
  bug("a check finds entries missing from a sound index", "test/library/indexes.test.ts", [
    "indexes/verify.ts",
    "readValue(view, entryCell(index, key, row))",
    "readValue(view, entryCell(index, row, key))",
  ]),
  bug("an observer that backs off never tries its handler again", "test/library/observer-outages.test.ts", [
    "observers/feed.ts",
    "this.stopped || !pace.isBackingOff || pace.limit === 0",
    "this.stopped || pace.isBackingOff || pace.limit === 0",
  ]),
  bug("an observer never backs off, so an outage sets its cells aside", "test/library/observer-outages.test.ts", [
    "observers/pace.ts",
    "    this.remember(cellId);\n    if (!this.isBackingOff)",
    "    if (!this.isBackingOff)",
  ]),
  bug("every failure passes for an outage, so a poisonous cell is never set aside", "test/hazards/observers.test.ts", [
    "observers/pace.ts",
    "    if (!this.isBackingOff) return false;\n",
    "",
  ]),
  bug("a drop writes the cells back instead of deleting them", "test/library/indexes.test.ts", [
    "indexes/drop.ts",
    "attempt.view.page(scan, false)",
    "attempt.view.page(scan, true)",
  ]),
  bug("an observer that backs off probes the same failing cell for ever", "test/hazards/observers.test.ts", [
    "observers/probe.ts",
    "triedMs < oldest.triedMs",
    "triedMs > oldest.triedMs",
  ]),
  bug(
    "an indexed column takes its keys from a value that it has not waited for",
    "test/recipes/indexed-column.test.ts",
    ["recipes/indexed-column.ts", "(await tx.get(base, row, column))", "tx.get(base, row, column)"],
  ),
  bug("a lone failure passes for an outage, so its cell is not set aside", "test/library/observer-outages.test.ts", [
    "observers/pace.ts",
    "if (!this.isBackingOff) return false;",
    "if (this.isBackingOff) return false;",
  ]),
  bug("rows that swap unique keys lose their lists of keys", "test/hazards/indexes.test.ts", [
    "entries/reconcile.ts",
    "    for (const { row } of changes) others.delete(row);\n",
    "",
  ]),
  bug(
    "an observer forgets each failure at once, so an outage sets its cells aside",
    "test/library/observer-outages.test.ts",
    ["observers/pace.ts", "wallMs(), rememberedCells)", "wallMs(), 0)"],
  ),
  bug("observers are listed as the client last saw them", "test/hazards/observers.test.ts", [
    "observers/progress.ts",
    "Promise.all([registrations(session), workersTroubles(session)])",
    "Promise.all([session.client.control.latest.observers, workersTroubles(session)])",
  ]),
  bug("a row that keeps its unique key counts as having given it up", "test/hazards/indexes.test.ts", [
    "entries/reconcile.ts",
    "if (!wanted.has(key)) owners.delete(key);",
    "owners.delete(key);",
  ]),
  bug(
    "a handler's change to another column of its row is acknowledged unseen",
    "test/library/observer-write-back.test.ts",
    ["observers/write-back.ts", " && isSame(write.value, known?.value)", ""],
  ),
  bug("a build that meets a key too long leaves half an index in force", "test/hazards/indexes.test.ts", [
    "indexes/build.ts",
    'hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED")',
    'hasCode(error, "INVALID_ARGUMENT")',
  ]),
  bug("a backfill reads its first page for ever", "test/hazards/observers.test.ts", [
    "observers/backfill.ts",
    "await readSoundHeads(session, scan);",
    "await readSoundHeads(session, table);",
  ]),
  bug(
    "a build erases a note of progress that it never made, and so fails its restore",
    "test/hazards/restores.test.ts",
    ["indexes/fill.ts", "if (last !== undefined) await save(undefined);", "await save(undefined);"],
  ),
  bug("a build never advances its index", "test/hazards/indexes.test.ts", [
    "entries/registry.ts",
    "if (now) return now;",
    "if (now) return index;",
  ]),
  bug("no worker prepares a new observer", "test/hazards/observers.test.ts", [
    "observers/feed.ts",
    "this.share.index > 0",
    "this.share.index >= 0",
  ]),
  bug("a build does not wait for the entries of rows that are gone to be removed", "test/hazards/indexes.test.ts", [
    "indexes/fill.ts",
    '""))) await fillRows(job, index, heads);',
    '""))) fillRows(job, index, heads);',
  ]),
  bug("a build returns before its index is marked ready", "test/hazards/indexes.test.ts", [
    "indexes/build.ts",
    'await advance(session, index, "filling",',
    'advance(session, index, "filling",',
  ]),
  bug(
    "a row whose value no longer has a unique key keeps it from the row that claims it",
    "test/hazards/indexes.test.ts",
    ["entries/reconcile.ts", "wanted.size < other.held.size", "wanted.size >= other.held.size"],
  ),
  bug(
    "a worker starts without waiting for its announcement, whose failure goes unhandled",
    "test/hazards/observers.test.ts",
    ["observers/worker.ts", "await this.#announce(this.#session);", "this.#announce(this.#session);"],
  ),
  bug(
    "an ordinary notification is never removed, and a weak one goes whenever its cell is quiet",
    "test/hazards/notifications.test.ts",
    [
      "observers/run.ts",
      'if (state.kind === "ordinary") return seen.isQuiet;',
      'if (state.kind !== "ordinary") return seen.isQuiet;',
    ],
  ),
  bug("a removed observer's progress record stays for ever", "test/hazards/observers.test.ts", [
    "observers/removal.ts",
    "  await removeStrayProgress(session);\n",
    "",
  ]),
  bug(
    "a worker with an older version of an observer runs under the newer registration",
    "test/library/observer-versions.test.ts",
    ["observers/registry.ts", "if (versionOf(watch) < version) {", "if (versionOf(watch) > version) {"],
  ),
  bug("a removal of an observer rewrites the catalogue until it times out", "test/hazards/catalogue.test.ts", [
    "observers/removal.ts",
    "    if (meant.length === 0) return undefined;\n",
    "",
  ]),
  bug("a retry of failures does not wait for the pages of notifications, and fails", "test/library/observers.test.ts", [
    "observers/progress.ts",
    "for await (const page of pendingPages(session, observer)) {\n      const records",
    "for (const page of pendingPages(session, observer)) {\n      const records",
  ]),
  bug("a backfill does not wait to be marked complete, and never is", "test/hazards/catalogue.test.ts", [
    "observers/milestones.ts",
    "= await updateControl(",
    "= updateControl(",
  ]),
  bug("a weak notification of a transaction that wrote nothing is never served", "test/hazards/notifications.test.ts", [
    "observers/weak.ts",
    '  if (!weak.primary) return { kind: "run", ts: weak.startTs };\n',
    "",
  ]),
  bug("an alarm rings at once, so an idle worker asks the store without pause", "test/library/observers.test.ts", [
    "observers/alarm.ts",
    "if (leftMs > 0)",
    "if (leftMs <= 0)",
  ]),
  bug(
    "a writer that knows only some of a column's computed indexes takes the row out of the others",
    "test/recipes/indexed-column.test.ts",
    ["entries/computed.ts", "if (value || isKept(index)) return [];", "if (isKept(index)) return [];"],
  ),
  bug("a registration rewrites the catalogue until it times out", "test/hazards/observers.test.ts", [
    "observers/registry.ts",
    "    if (changed.length === 0) return undefined;\n",
    "",
  ]),
  bug(
    "an indexed column does not wait for the plans of its entries, and fails",
    "test/recipes/indexed-column.test.ts",
    ["recipes/indexed-column.ts", "of await Promise.all(plans))", "of Promise.all(plans))"],
  ),
  bug("a worker does not wait for a run, so its notification stays", "test/hazards/observers.test.ts", [
    "observers/run.ts",
    "await client.telemetry.enclose(",
    "client.telemetry.enclose(",
  ]),
  bug("a build does not wait for the pages of its table, and fails", "test/hazards/indexes.test.ts", [
    "indexes/fill.ts",
    "for await (const page of",
    "for (const page of",
  ]),
  bug("a notification that was served is never removed", "test/hazards/notifications.test.ts", [
    "observers/run.ts",
    "if (served.length === 0) return false;",
    "if (served.length !== 0) return false;",
  ]),
  bug(
    "a plain delete does not wait for its row's list of computed keys, and fails",
    "test/recipes/indexed-column.test.ts",
    ["entries/computed.ts", "const keys = await readValue<string[]>(", "const keys = readValue<string[]>("],
  ),
  bug(
    "an indexed write does not wait for the search for an old row's keys, and fails",
    "test/recipes/indexed-column.test.ts",
    [
      "recipes/indexed-column.ts",
      "(await searchKeys(draft, stored, new Set([cell.row])))",
      "searchKeys(draft, stored, new Set([cell.row]))",
    ],
  ),
  bug(
    "a run does not wait for the states of later weak notifications, so they are run again",
    "test/library/observers.test.ts",
    ["observers/run.ts", "await Promise.all(rest.map(", "Promise.all(rest.map("],
  ),
  bug("a run that closing its worker cuts short is reported as a failure", "test/library/observers.test.ts", [
    "observers/run.ts",
    "      if (client.refusesUsers || job.settings.signal.aborted) throw error;\n",
    "",
  ]),
];
