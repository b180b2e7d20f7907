import { bug, type PlantedBug } from "../bug.js";

export const upkeep: PlantedBug[] = [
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
  bug("a cell's history seeks a long value under the reader's timestamp", "test/admin/inspect.test.ts", [
    "admin/versions.ts",
    "cell, startTs, change, readerTs);",
    "cell, readerTs, change, startTs);",
  ]),
  bug("graves: a grave is collected as soon as it is below the line of burial", "test/hazards/graves.test.ts", [
    "gc/sweeps.ts",
    "liesBelow(grave, pass.line)",
    "liesBelow(grave, control.buryBelow)",
  ]),
  bug("an export takes its snapshot before its first look at the observers", "test/hazards/backups.test.ts", [
    "admin/export.ts",
    "    const before = await readControl(session);\n    const snapshot = await db.snapshot();\n",
    "    const snapshot = await db.snapshot();\n    const before = await readControl(session);\n",
  ]),
  bug("a collector dates a timestamp by a reading of the store's clock that lags", "test/hazards/gc.test.ts", [
    "gc/sampler.ts",
    'this.client.hasClock ? { wallMs: await session.call({ kind: "time" }) } : await this.now(session)',
    "await this.now(session)",
  ]),
  bug("a restore tells no observer of the outputs that it leaves out", "test/hazards/backups.test.ts", [
    "admin/restore.ts",
    'if (state === "deleted")',
    'if (entry.state === "deleted")',
  ]),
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
  bug(
    "a collector keeps a pass of several steps after its end, and never begins another",
    "test/library/collection-costs.test.ts",
    ["gc/collector.ts", "{ ...sampled, ...next }", "{ ...claim.state, ...next }"],
  ),
  bug("expiry: a lock that holds up one row's delete fails the whole sweep", "test/hazards/expiry-indexes.test.ts", [
    "expiry/expire.ts",
    '    if (hasCode(error, "TIMEOUT")) return "held";\n',
    "",
  ]),
  bug("an export owes a run for a processed delete whose cell is written again", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    "if (isMoot || ack?.commitTs === now.commitTs) return",
    "if (isMoot) return",
  ]),
  bug("a burial that was held up moves the line back", "test/hazards/graves.test.ts", [
    "gc/burials.ts",
    "buryBelow < line ?",
    "buryBelow !== line ?",
  ]),
  bug("a restore waits only once for the locks of one that was killed", "test/admin/backup.test.ts", [
    "admin/restore-target.ts",
    "while (!(await resolver.clear(found, lock)))",
    "if (!(await resolver.clear(found, lock)))",
  ]),
  bug("a check skips a segment of history, and reports it missing", "test/admin/check.test.ts", [
    "admin/check-cell.ts",
    "parsePartKey(record).ts >= fromTs",
    "parsePartKey(record).ts > fromTs",
  ]),
  bug("the ack of a collected delete is never collected", "test/hazards/observers.test.ts", [
    "gc/dead-heads.ts",
    "|| decodeAck(change.value).value)",
    "|| !decodeAck(change.value).value)",
  ]),
  bug("expiry: a client that was once busy stops listening for the first deadline", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "return this.awaitNews(control.seenAtMs);",
    "return;",
  ]),
  bug(
    "expiry: a reader's signal is not heeded while its delete reads the overdue cells",
    "test/hazards/expiry.test.ts",
    [
      "expiry/expire.ts",
      "await outer.guard(Promise.all(cells.map((cell) => attempt.view.read(cell, false))));",
      "await Promise.all(cells.map((cell) => attempt.view.read(cell, false)));",
    ],
  ),
  bug("a backup counts its entries but does not write them", "test/hazards/backups.test.ts", [
    "admin/backup-format.ts",
    "of entries) yield lineOf(entry);",
    "of entries) lineOf(entry);",
  ]),
  bug("the tables of indexes are listed and exported as the user's", "test/library/indexes.test.ts", [
    "admin/tables.ts",
    " && indexOfTable(table) === undefined",
    "",
  ]),
  bug("expiry: a placed store that answers counts as silent after one page", "test/placement/features.test.ts", [
    "expiry/sweep.ts",
    "if (!holds) silent.add(store);",
    "silent.add(store);",
  ]),
  bug("an export closes its snapshot as soon as it has it", "test/admin/backup.test.ts", [
    "admin/export.ts",
    "const snapshot = await db.snapshot();",
    "await using snapshot = await db.snapshot();",
  ]),
  bug("a restore looks among the graves for the locks of one that was killed", "test/admin/backup.test.ts", [
    "admin/restore-target.ts",
    "headPages(session, space.heads)",
    "headPages(session, space.graves)",
  ]),
  bug("locks on the user's tables are listed as those of a dropped index", "test/admin/inspect.test.ts", [
    "admin/locks.ts",
    "if (indexId !== undefined) {",
    "if (indexId === undefined) {",
  ]),
  bug("a failed restore drops indexes that it did not make", "test/hazards/restores.test.ts", [
    "admin/restore.ts",
    '({ state, madeBy }) => state !== "computed" && madeBy === ownTs',
    '({ state }) => state !== "computed"',
  ]),
  bug("expiry: the delete of a row that a lock holds up is tried for ever", "test/hazards/expiry-indexes.test.ts", [
    "expiry/expire.ts",
    "if (rows.size > 1)",
    "if (rows.size > 0)",
  ]),
  bug("a restore takes what a removed observer or index has left for data", "test/hazards/restores.test.ts", [
    "admin/restore-target.ts",
    "    if (!counts(attempt.session, cell)) continue;\n",
    "",
  ]),
  bug("expiry: those who share a sweep do not hear why it failed", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "if (this.next) return this.next;",
    "if (this.next) return this.last as Promise<Swept>;",
  ]),
  bug("graves: a head is buried though it lies above the line", "test/hazards/graves.test.ts", [
    "gc/dead-heads.ts",
    "  if (!liesBelow(head, line)) return;\n",
    "",
  ]),
  bug("graves: a long value that only a grave's history names is collected", "test/hazards/graves.test.ts", [
    "gc/sweeps.ts",
    " || grave.spilled > 0",
    "",
  ]),
  bug("a sweep does not wait for its verdicts, and removes nothing", "test/hazards/graves.test.ts", [
    "gc/sweeps.ts",
    "const verdicts = await Promise.all(records.map(test));",
    "const verdicts = Promise.all(records.map(test));",
  ]),
  bug(
    "expiry: a reader that has had its overdue cells deleted goes on waiting for them, and fails",
    "test/hazards/expiry.test.ts",
    ["expiry/expire.ts", "if (!left[0]) return;", "if (left[0]) return;"],
  ),
  bug("a collector begins its pass anew at each step, so a long pass never ends", "test/library/collection.test.ts", [
    "gc/collector.ts",
    "begun ?? (await beginPass(session, targetTs))",
    "await beginPass(session, targetTs)",
  ]),
  bug(
    "a restore does not mark its observers as its own, so a failed one leaves them registered",
    "test/admin/backup.test.ts",
    ["admin/restore.ts", "[watch], this.attempt.oldestTs)", "[watch])"],
  ),
  bug("a cell's history ends in silence at a long value that cannot be read", "test/admin/inspect.test.ts", [
    "admin/versions.ts",
    'if (hasCode(error, "SNAPSHOT_TOO_OLD")) return;\n      throw error;',
    "return;",
  ]),
  bug(
    "expiry: a sweep serves a placed store only once it counts as silent, so never",
    "test/placement/features.test.ts",
    ["expiry/sweep.ts", "if (silent.has(store)) return", "if (store !== homeStore) return"],
  ),
  bug("a restore takes a weak notification for an ack, and loses it", "test/admin/backup.test.ts", [
    "admin/restore.ts",
    '    if (entry.kind === "notification") return this.addWeak(observer, cell);\n',
    "",
  ]),
  bug("an export does not wait for its snapshot and catalogue", "test/admin/backup.test.ts", [
    "admin/export.ts",
    "await snapshotWithCatalogue(db, session)",
    "snapshotWithCatalogue(db, session)",
  ]),
  bug("a backup turns a date into an empty object", "test/admin/backup.test.ts", [
    "admin/value-json.ts",
    "  if (types.isDate(value)) return { $date: value.toJSON() };\n",
    "",
  ]),
  bug("a backup's checksum is not checked, so a damaged one is restored", "test/admin/backup.test.ts", [
    "admin/backup-format.ts",
    "      if (text !== tally.trailer()) throw faultAt(line.number, checksumFault);\n",
    "",
  ]),
  bug(
    "an export does not wait for the pages of later acks, and fails if there is an observer",
    "test/admin/backup.test.ts",
    ["admin/export-observers.ts", "for await (const acks of ackPages(", "for (const acks of ackPages("],
  ),
  bug(
    "an export does not wait for its look at later acks, and owes a run for a delete that needs none",
    "test/hazards/backups.test.ts",
    ["admin/export-observers.ts", "if (await hasLaterAck(reader, await read(", "if (hasLaterAck(reader, await read("],
  ),
  bug(
    "a pass does not wait for the control record before it checks the map, so collection fails",
    "test/hazards/gc.test.ts",
    [
      "gc/pass.ts",
      "await currentControl(session));\n  for (let goesOn",
      "currentControl(session));\n  for (let goesOn",
    ],
  ),
  bug("a check does not wait for the pages of a cell's history, and fails", "test/admin/check.test.ts", [
    "admin/check-cell.ts",
    "for await (const records of session.pages(scan))",
    "for (const records of session.pages(scan))",
  ]),
  bug(
    "pruning takes from a head the commit record that a damaged secondary still needs",
    "test/library/retention.test.ts",
    ["gc/sweeps.ts", "    if (isSpared(found.cell, pass)) return;\n", ""],
  ),
  bug("collection stops for damage when few or no transactions are held up", "test/hazards/gc.test.ts", [
    "gc/pass.ts",
    "names.length > maxUnresolved",
    "names.length < maxUnresolved",
  ]),
  bug(
    "expiry: a cell that is judged at its very deadline is never deleted, and its reader times out",
    "test/hazards/expiry.test.ts",
    [
      "expiry/expire.ts",
      "if (version.deadlineMs <= nowMs) attempt.write",
      "if (version.deadlineMs < nowMs) attempt.write",
    ],
  ),
  bug(
    "an export does not wait for the version of an observed cell that is locked, and fails",
    "test/hazards/backups.test.ts",
    ["admin/export-observers.ts", "const version = await reader.version(", "const version = reader.version("],
  ),
  bug("a collector begins a pass only if it has not rested, so never", "test/library/collection.test.ts", [
    "gc/collector.ts",
    "(isRested && isPassDue(",
    "(!isRested && isPassDue(",
  ]),
  bug("expiry: a sweep does not wait for its page of reminders, and fails", "test/hazards/expiry.test.ts", [
    "expiry/sweep.ts",
    "const page = await session.call(scan);",
    "const page = session.call(scan);",
  ]),
  bug("a restore does not wait for the scan of its target, and fails", "test/hazards/restores.test.ts", [
    "admin/restore-target.ts",
    "for await (const cell of scanCells(",
    "for (const cell of scanCells(",
  ]),
  bug("a pass does not wait for its work on the heads, whose failure goes unhandled", "test/hazards/sweeps.test.ts", [
    "gc/sweeps.ts",
    "await Promise.all(suspects(records, pass, mayChange)",
    "Promise.all(suspects(records, pass, mayChange)",
  ]),
  bug(
    "graves: a burial does not wait for its line to be published, and buries nothing",
    "test/hazards/graves.test.ts",
    ["gc/burials.ts", "const control = await updateControl(", "const control = updateControl("],
  ),
  bug("listing locks fails at a cell that has none", "test/admin/inspect.test.ts", [
    "admin/locks.ts",
    "  if (!lock) return undefined;\n",
    "",
  ]),
  bug("a restore turns an array into an object", "test/admin/backup.test.ts", [
    "admin/value-json.ts",
    "  if (Array.isArray(json)) return json.map(revive);\n",
    "",
  ]),
  bug("an inspection does not wait for its page of cells, and fails", "test/admin/inspect.test.ts", [
    "admin/inspect.ts",
    "await surveyHeads(session, scan)",
    "surveyHeads(session, scan)",
  ]),
  bug("a backup turns a byte array into an object", "test/admin/backup.test.ts", [
    "admin/value-json.ts",
    '  if (types.isUint8Array(value)) return { $bytes: Buffer.from(value).toString("base64") };\n',
    "",
  ]),
  bug("a restore cannot read its lines from a stream", "test/admin/backup.test.ts", [
    "admin/lines.ts",
    "for await (const chunk of source)",
    "for (const chunk of source)",
  ]),
  bug("long values that a cell still names are collected", "test/hazards/graves.test.ts", [
    "gc/sweeps.ts",
    'if (change.kind === "put-long") names',
    'if (change.kind !== "put-long") names',
  ]),
  bug("a check does not wait for its page of records, and fails", "test/admin/check.test.ts", [
    "admin/check.ts",
    "await session.call(scan)",
    "session.call(scan)",
  ]),
  bug(
    "a restore does not wait for the first lock of one that was killed, and conflicts with it",
    "test/admin/backup.test.ts",
    ["admin/restore-target.ts", "await first?.();", "first?.();"],
  ),
  bug("a collector heeds no lease but its own client's", "test/hazards/lease.test.ts", [
    "gc/leases.ts",
    "lease.name !== name",
    "lease.name === name",
  ]),
  bug("a backup turns a typed array into an object", "test/library/binary-values.test.ts", [
    "admin/value-json.ts",
    "  if (binary) return {",
    "  if (false) return {",
  ]),
  bug("graves: an unordered store that was raised from format 1 never buries", "test/hazards/graves.test.ts", [
    "gc/burials.ts",
    "if (oldLocksBelow === undefined) await updateControl(session, mark);",
    "if (oldLocksBelow !== undefined) await updateControl(session, mark);",
  ]),
  bug("a restore loses the weak notifications that came after its last flush", "test/hazards/weak-exports.test.ts", [
    "admin/restore.ts",
    "    await this.flush();\n    const { retentionMs",
    "    const { retentionMs",
  ]),
  bug("a restore refuses a backup with a computed index as damaged", "test/recipes/indexed-column.test.ts", [
    "admin/restore.ts",
    '    if (entry.kind === "computed index") return this.addComputedIndex(entry);\n',
    "",
  ]),
  bug(
    "a collector does not wait for its step to be saved, so closing loses it and the failure goes unhandled",
    "test/library/collection.test.ts",
    [
      "gc/collector.ts",
      "if ((await this.save(session, claim, { ...sampled, ...next })) &&",
      "if (this.save(session, claim, { ...sampled, ...next }) &&",
    ],
  ),
];
