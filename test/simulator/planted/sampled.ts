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
  bug("a client keeps its old catalogue over the one that it has just read", "test/hazards/catalogue.test.ts", [
    "io/control.ts",
    "{ ...control, ...catalogue }",
    "{ ...catalogue, ...control }",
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
  bug("a drop writes the cells back instead of deleting them", "test/library/indexes.test.ts", [
    "indexes/drop.ts",
    "attempt.view.page(scan, false)",
    "attempt.view.page(scan, true)",
  ]),
  bug(
    "a collector keeps a pass of several steps after its end, and never begins another",
    "test/library/collection-costs.test.ts",
    ["gc/collector.ts", "{ ...sampled, ...next }", "{ ...claim.state, ...next }"],
  ),
  bug("expiry: a read of one cell ignores its deadline", "test/hazards/expiry.test.ts", [
    "read/view.ts",
    "    if (version.deadlineMs < Infinity && this.moment === moment) await this.horizon.check([version]);\n",
    "",
  ]),
  bug("expiry: a lock that holds up one row's delete fails the whole sweep", "test/hazards/expiry-indexes.test.ts", [
    "expiry/expire.ts",
    '    if (hasCode(error, "TIMEOUT")) return "held";\n',
    "",
  ]),
  bug("a read does not wait for its long value", "test/hazards/long-values.test.ts", [
    "read/view.ts",
    "    if (value instanceof Promise) value = await value;\n",
    "",
  ]),
  bug("an export owes a run for a processed delete whose cell is written again", "test/hazards/backups.test.ts", [
    "admin/export-observers.ts",
    "if (isMoot || ack?.commitTs === now.commitTs) return",
    "if (isMoot) return",
  ]),
  bug("reads are validated only if they include both cells and ranges", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "cells.length === 0 && ranges.length === 0",
    "cells.length === 0 || ranges.length === 0",
  ]),
  bug("a group of one member is never run", "test/hazards/groups.test.ts", [
    "schedule/groups.ts",
    "else if (seats.length > 0)",
    "else if (seats.length > 1)",
  ]),
  bug("a commit in two phases does not wait for its checks and notifications", "test/hazards/isolation.test.ts", [
    "commit/two-phase.ts",
    "await checkAndNotify(work, stamp);",
    "checkAndNotify(work, stamp);",
  ]),
  bug(
    "a call that hangs is cut off only if it has both a signal and a short timeout",
    "test/library/patience.test.ts",
    ["io/session.ts", "!this.stopWatching && !this.callLimit", "!this.stopWatching || !this.callLimit"],
  ),
  bug(
    "a committed lock is dropped if its transaction began just at the line of pruning",
    "test/hazards/sweeps.test.ts",
    ["resolve/finish.ts", "outcome.commitTs > pruneBelow", "lock.startTs > pruneBelow"],
  ),
  bug("a lease is not renewed, so a long transaction loses its snapshot", "test/library/retention.test.ts", [
    "io/lease.ts",
    "if (this.writing !== writing) return;",
    "if (this.writing === writing) return;",
  ]),
  bug("a burial that was held up moves the line back", "test/hazards/graves.test.ts", [
    "gc/burials.ts",
    "buryBelow < line ?",
    "buryBelow !== line ?",
  ]),
  bug("a scan misses its transaction's flushed writes", "test/hazards/own-writes.test.ts", [
    "read/reader.ts",
    "this.version(stored, hasFlushed)",
    "this.version(stored)",
  ]),
  bug("stores: a client opens before its stores are verified and routed", "test/placement/map.test.ts", [
    "placement/place.ts",
    "await route(session, places, control);",
    "route(session, places, control);",
  ]),
  bug("a step does not wait for its name", "test/hazards/one-phase.test.ts", [
    "commit/one-phase.ts",
    "await identity.forWriting(least);",
    "identity.forWriting(least);",
  ]),
  bug("the safe point is checked against the line of pruning", "test/hazards/gc.test.ts", [
    "io/control.ts",
    "if (ts >= control.safePoint) return control;",
    "if (ts >= control.pruneBelow) return control;",
  ]),
  bug("a reader passes a lock whatever its status", "test/hazards/async.test.ts", [
    "read/reader.ts",
    'if (status?.kind === "passable" && lockOf(',
    "if (status && lockOf(",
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
  bug("expiry: db.get does not wait for the check of a deadline", "test/hazards/expiry.test.ts", [
    "read/present.ts",
    "await horizon.check([version]);",
    "horizon.check([version]);",
  ]),
  bug("a restore waits only once for the locks of one that was killed", "test/admin/backup.test.ts", [
    "admin/restore-target.ts",
    "while (!(await resolver.clear(found, lock)))",
    "if (!(await resolver.clear(found, lock)))",
  ]),
  bug("a transaction keeps no read set", "test/hazards/isolation.test.ts", [
    "read/view.ts",
    'if (kind.kind === "transaction") this.reads',
    'if (kind.kind !== "transaction") this.reads',
  ]),
  bug("a check skips a segment of history, and reports it missing", "test/admin/check.test.ts", [
    "admin/check-cell.ts",
    "parsePartKey(record).ts >= fromTs",
    "parsePartKey(record).ts > fromTs",
  ]),
  bug("a lone failure passes for an outage, so its cell is not set aside", "test/library/observer-outages.test.ts", [
    "observers/pace.ts",
    "if (!this.isBackingOff) return false;",
    "if (this.isBackingOff) return false;",
  ]),
  bug("the ack of a collected delete is never collected", "test/hazards/observers.test.ts", [
    "gc/dead-heads.ts",
    "|| decodeAck(change.value).value)",
    "|| !decodeAck(change.value).value)",
  ]),
  bug("stores: a placer announces again and again, and never opens", "test/placement/order.test.ts", [
    "placement/place.ts",
    "isCurrent(current) && !isOurs(current)",
    "isCurrent(current) || !isOurs(current)",
  ]),
  bug("expiry: a client that was once busy stops listening for the first deadline", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "return this.awaitNews(control.seenAtMs);",
    "return;",
  ]),
  bug("rows that swap unique keys lose their lists of keys", "test/hazards/indexes.test.ts", [
    "entries/reconcile.ts",
    "    for (const { row } of changes) others.delete(row);\n",
    "",
  ]),
  bug("a rollback throws the error of the commit before it", "test/hazards/locks.test.ts", [
    "transaction/attempt.ts",
    "if (this.ending) await this.released(this.ending);",
    "if (this.ending) await this.ending;",
  ]),
  bug(
    "an observer forgets each failure at once, so an outage sets its cells aside",
    "test/library/observer-outages.test.ts",
    ["observers/pace.ts", "this.tried.size > rememberedCells", "this.tried.size < rememberedCells"],
  ),
  bug(
    "stores: the loser of a race to mark a store copies its own mark over the winner's",
    "test/placement/order.test.ts",
    ["placement/candidate.ts", "markWrites(identity, this.database).copies", "markWrites(drawn, this.database).copies"],
  ),
  bug(
    "expiry: a reader's signal is not heeded while its delete reads the overdue cells",
    "test/hazards/expiry.test.ts",
    [
      "expiry/expire.ts",
      "await outer.guard(Promise.all(cells.map((cell) => attempt.view.read(cell, false))));",
      "await Promise.all(cells.map((cell) => attempt.view.read(cell, false)));",
    ],
  ),
  bug("a large commit returns before its locks are finished", "test/hazards/large.test.ts", [
    "transaction/attempt.ts",
    "if (isLarge) await finishing;",
    "if (isLarge) void finishing;",
  ]),
  bug("a backup counts its entries but does not write them", "test/hazards/backups.test.ts", [
    "admin/backup-format.ts",
    "of entries) yield lineOf(entry);",
    "of entries) lineOf(entry);",
  ]),
  bug("a batch that is not full is never sent", "test/hazards/one-phase.test.ts", [
    "io/batcher.ts",
    "if (this.full.length === 0) this.seal();",
    "if (this.full.length > 0) this.seal();",
  ]),
  bug("the tables of indexes are listed and exported as the user's", "test/library/indexes.test.ts", [
    "admin/tables.ts",
    " && indexOfTable(table) === undefined",
    "",
  ]),
  bug("a transaction that is doomed during its commit releases its locks", "test/hazards/core.test.ts", [
    "transaction/attempt.ts",
    'if (this.state === "open") this.release(() => error, error);',
    'if (this.state !== "ended") this.release(() => error, error);',
  ]),
  bug("stores: what was read is checked against the map only if nothing is placed", "test/placement/map.test.ts", [
    "read/read-set.ts",
    "if (!hasPlacements(control)) return;",
    "if (hasPlacements(control)) return;",
  ]),
  bug("expiry: a placed store that answers counts as silent after one page", "test/placement/features.test.ts", [
    "expiry/sweep.ts",
    "if (!holds) silent.add(store);",
    "silent.add(store);",
  ]),
  bug("a member that had to leave its group joins the next one", "test/hazards/groups.test.ts", [
    "schedule/member.ts",
    "    if (member.conflict) runs.stayAlone();\n",
    "",
  ]),
  bug("stores: placing looks for data only in the first page of a table", "test/placement/map.test.ts", [
    "placement/vacancy.ts",
    "if (!more || !last) break;",
    "if (more || !last) break;",
  ]),
  bug("a prewrite replaces another's lock", "test/hazards/locks.test.ts", [
    "protocol/prewrite.ts",
    '  if (head.lock) return { kind: "locked", lock: head.lock };\n',
    "",
  ]),
  bug("observers are listed as the client last saw them", "test/hazards/observers.test.ts", [
    "observers/progress.ts",
    "Promise.all([registrations(session), workersTroubles(session)])",
    "Promise.all([session.client.control.latest.observers, workersTroubles(session)])",
  ]),
  bug(
    "a get of what a savepoint wrote goes unnoticed, so what was made of it commits",
    "test/library/savepoints.test.ts",
    ["transaction/buffer.ts", "if (write) return this.read(write);", "if (write) return write;"],
  ),
  bug("a row that keeps its unique key counts as having given it up", "test/hazards/indexes.test.ts", [
    "entries/reconcile.ts",
    "if (!wanted.has(key)) owners.delete(key);",
    "owners.delete(key);",
  ]),
  bug("a transaction that keeps conflicting runs on past its timeout", "test/hazards/core.test.ts", [
    "schedule/retry.ts",
    "if (leftMs <= 0)",
    "if (leftMs === 0)",
  ]),
  bug(
    "a handler's change to another column of its row is acknowledged unseen",
    "test/library/observer-write-back.test.ts",
    ["observers/write-back.ts", " && isSame(write.value, known?.value)", ""],
  ),
  bug("an expired async commit is completed though a lock is missing", "test/hazards/async.test.ts", [
    "protocol/status.ts",
    'force: "fence-missing-cell" }',
    'force: "recover" }',
  ]),
  bug("only the first of those who share a call is answered", "test/hazards/members.test.ts", [
    "io/batch.ts",
    "if (call) call.join(listener);",
    "if (call) return;",
  ]),
  bug("the lease of a dead client whose clock ran ahead is never redated", "test/hazards/lease.test.ts", [
    "io/presence.ts",
    "if (presence.wallMs - now <= presence.lifeMs)",
    "if (now - presence.wallMs <= presence.lifeMs)",
  ]),
  bug("a writer that holds back for a reservation spins, and blocks its process", "test/library/starvation.test.ts", [
    "contention/reservations.ts",
    "await session.sleep(limits.nextInLineMs);",
    "session.sleep(limits.nextInLineMs);",
  ]),
  bug("a read trusts a flushed primary that was put back over its buried fence", "test/hazards/graves.test.ts", [
    "commit/locks.ts",
    "if (startTs < buryBelow && (await mayBePutBack(",
    "if (startTs > buryBelow && (await mayBePutBack(",
  ]),
  bug("a build that meets a key too long leaves half an index in force", "test/hazards/indexes.test.ts", [
    "indexes/build.ts",
    'hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED")',
    'hasCode(error, "INVALID_ARGUMENT")',
  ]),
  bug("a snapshot gives as its timestamp the last that its client had seen", "test/hazards/backups.test.ts", [
    "transaction/snapshot.ts",
    "const { ts } = await view.ready;",
    "await view.ready;\n    const ts = floorTs;",
  ]),
  bug("a heartbeat beats only once", "test/hazards/locks.test.ts", [
    "commit/heartbeat.ts",
    "if (this.cancelTimer) this.schedule();",
    "if (!this.cancelTimer) this.schedule();",
  ]),
  bug("every waiting savepoint starts a timer, so a long queue times out", "test/library/savepoints.test.ts", [
    "transaction/siblings.ts",
    "if (this.waiting.add(turn).size === 1) this.watch();",
    "if (this.waiting.add(turn).size >= 1) this.watch();",
  ]),
  bug("a writer takes its own lock for the one in its way", "test/library/waiting.test.ts", [
    "commit/prewrite.ts",
    "obstacle = verdict.lock;",
    "obstacle = lock;",
  ]),
  bug("a get misses its transaction's own delete", "test/library/call-order.test.ts", [
    "transaction/reads.ts",
    "if (own) return Promise.resolve(",
    "if (own?.value) return Promise.resolve(",
  ]),
  bug("a backfill reads its first page for ever", "test/hazards/observers.test.ts", [
    "observers/backfill.ts",
    "await readSoundHeads(session, scan);",
    "await readSoundHeads(session, table);",
  ]),
  bug("a first run that lasts gets no lease", "test/hazards/lease.test.ts", [
    "io/lease.ts",
    "this.oldestTs(lasting) < this.announced",
    "this.oldestTs(lasting) > this.announced",
  ]),
  bug("an export closes its snapshot as soon as it has it", "test/admin/backup.test.ts", [
    "admin/export.ts",
    "const snapshot = await db.snapshot();",
    "await using snapshot = await db.snapshot();",
  ]),
  bug("a read during a refresh uses the old snapshot", "test/hazards/locks.test.ts", [
    "read/view.ts",
    "this.moment === moment && this.isReady ? (this.reader as Reader)",
    "this.moment === moment && this.reader ? (this.reader as Reader)",
  ]),
  bug("a restore looks among the graves for the locks of one that was killed", "test/admin/backup.test.ts", [
    "admin/restore-target.ts",
    "headPages(session, space.heads)",
    "headPages(session, space.graves)",
  ]),
  bug("a commit in two phases places the locks of an async one", "test/hazards/locks.test.ts", [
    "commit/two-phase.ts",
    'work.mutations, "two-phase")',
    'work.mutations, "async")',
  ]),
  bug("an outcome is judged to be collected by the transaction's name", "test/hazards/doubt.test.ts", [
    "resolve/transaction-name.ts",
    "name.afterTs >= (await",
    "name.startTs >= (await",
  ]),
  bug("locks on the user's tables are listed as those of a dropped index", "test/admin/inspect.test.ts", [
    "admin/locks.ts",
    "if (indexId !== undefined) {",
    "if (indexId === undefined) {",
  ]),
  bug(
    "a build erases a note of progress that it never made, and so fails its restore",
    "test/hazards/restores.test.ts",
    ["indexes/fill.ts", "if (last !== undefined) await save(undefined);", "await save(undefined);"],
  ),
  bug("expiry: a first deadline commits before it is announced", "test/hazards/expiry.test.ts", [
    "io/deadlines.ts",
    "await updateControl(session, ({ hasDeadlines })",
    "void updateControl(session, ({ hasDeadlines })",
  ]),
  bug("a nested transaction is not refused once the outer function has awaited", "test/library/mistakes.test.ts", [
    "transaction/nesting.ts",
    "return await enclosures.run(enclosure, fn);",
    "return enclosures.run(enclosure, fn);",
  ]),
  bug("a page of an index includes the entry that it looked ahead at", "test/library/indexes.test.ts", [
    "transaction/list-index.ts",
    "used.map((entry) => hitAt(",
    "entries.map((entry) => hitAt(",
  ]),
  bug("a failed restore drops indexes that it did not make", "test/hazards/restores.test.ts", [
    "admin/restore.ts",
    '({ state, madeBy }) => state !== "computed" && madeBy === ownTs',
    '({ state }) => state !== "computed"',
  ]),
  bug("a build never advances its index", "test/hazards/indexes.test.ts", [
    "entries/registry.ts",
    "if (now) return now;",
    "if (now) return index;",
  ]),
  bug(
    "expiry: on a store with no clock, a reader judges deadlines by the steady clock",
    "test/hazards/expiry.test.ts",
    ["io/deadline-clock.ts", "return runtime.wallMs();", "return runtime.elapsedMs();"],
  ),
  bug("lost races are not counted, so one who keeps losing never times out", "test/hazards/catalogue.test.ts", [
    "io/wait.ts",
    "++this.races > freeRaces",
    "this.races > freeRaces",
  ]),
  bug("an unchanged primary's commit record is read as the cell's value", "test/hazards/locks.test.ts", [
    "protocol/head.ts",
    'write.commitTs <= ts && write.change.kind !== "lock"',
    "write.commitTs <= ts",
  ]),
  bug("expiry: the delete of a row that a lock holds up is tried for ever", "test/hazards/expiry-indexes.test.ts", [
    "expiry/expire.ts",
    "if (rows.size > 1)",
    "if (rows.size > 0)",
  ]),
  bug("expiry: a reader does not wait for the time by which it judges deadlines", "test/hazards/expiry.test.ts", [
    "read/horizon.ts",
    "const timeMs = await this.timeMs;",
    "const timeMs = this.timeMs as number;",
  ]),
  bug("a restore takes what a removed observer or index has left for data", "test/hazards/restores.test.ts", [
    "admin/restore-target.ts",
    "    if (!counts(attempt.session, cell)) continue;\n",
    "",
  ]),
  bug("stores: a transaction that spans stores joins a group", "test/placement/order.test.ts", [
    "schedule/runs.ts",
    "    if (this.spansStores) this.stayAlone();\n",
    "",
  ]),
  bug("no worker prepares a new observer", "test/hazards/observers.test.ts", [
    "observers/feed.ts",
    "this.share.index > 0",
    "this.share.index >= 0",
  ]),
  bug("a group that keeps gaining members reserves nothing, and starves", "test/hazards/slow-link.test.ts", [
    "contention/policy.ts",
    "members.every(isSpared)",
    "members.some(isSpared)",
  ]),
  bug("expiry: those who share a sweep do not hear why it failed", "test/hazards/expiry.test.ts", [
    "expiry/sweeper.ts",
    "if (this.next) return this.next;",
    "if (this.next) return this.last as Promise<Swept>;",
  ]),
  bug("a prewrite does not wait for its heads", "test/hazards/core.test.ts", [
    "commit/prewrite.ts",
    "const heads = await Promise.all(\n    wanted.map(",
    "const heads = Promise.all(\n    wanted.map(",
  ]),
  bug("a scan shows the stored cells of a wide row that its transaction deleted", "test/hazards/scans.test.ts", [
    "transaction/scan.ts",
    "ownFirst ? buffer.read(own).value : !buffer.hidesStored(found.cell)",
    "!ownFirst || buffer.read(own).value",
  ]),
  bug("graves: a head is buried though it lies above the line", "test/hazards/graves.test.ts", [
    "gc/dead-heads.ts",
    "  if (!liesBelow(head, line)) return;\n",
    "",
  ]),
  bug("a rerun does not wait for its reservation, and never withdraws it", "test/library/starvation.test.ts", [
    "schedule/runs.ts",
    "(await reservationsOf(client).reserveRanges(session, this.needs.cover(), this.firstTs, forMs))",
    "reservationsOf(client).reserveRanges(session, this.needs.cover(), this.firstTs, forMs)",
  ]),
  bug("a snapshot that finds its write in the head is given the newest", "test/hazards/core.test.ts", [
    "protocol/visible.ts",
    'if (write) return { kind: "write", write };',
    'if (write) return { kind: "write", write: head.writes[0] as Write };',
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
  bug("pruning removes a head that holds a value", "test/hazards/gc.test.ts", [
    "protocol/prune.ts",
    "!live && !head.lock",
    "!head.lock",
  ]),
  bug("a batch's swaps travel among its reads, after its timestamps", "test/hazards/oracle.test.ts", [
    "io/batch.ts",
    'kind === "swap" || kind === "put"',
    'kind === "put"',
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
    "a transaction that wants a gathering's cell and then a free one fails with a type error",
    "test/hazards/groups.test.ts",
    ["schedule/groups.ts", "!other || other === home", "other === home"],
  ),
  bug(
    "an update of the control record returns just when it has something to change",
    "test/hazards/catalogue.test.ts",
    ["io/control.ts", "if (!changes) {", "if (changes) {"],
  ),
  bug("a build does not wait for the entries of rows that are gone to be removed", "test/hazards/indexes.test.ts", [
    "indexes/fill.ts",
    '""))) await fillRows(job, index, heads);',
    '""))) fillRows(job, index, heads);',
  ]),
  bug("stores: a table is placed before its home has an identity", "test/library/format.test.ts", [
    "placement/place.ts",
    "if (control.identity === undefined) await raiseFormat(session);\n    else {",
    "{",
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
    ["expiry/sweep.ts", "if (!silent.has(store)) {", "if (silent.has(store)) {"],
  ),
  bug("a restore takes a weak notification for an ack, and loses it", "test/admin/backup.test.ts", [
    "admin/restore.ts",
    '    if (entry.kind === "notification") return this.addWeak(observer, cell);\n',
    "",
  ]),
  bug("a swap of a head that misses is taken for applied", "test/hazards/core.test.ts", [
    "io/heads.ts",
    "if (revision !== undefined) return new StoredHead(cell, head, revision);",
    "return new StoredHead(cell, head, revision);",
  ]),
  bug("an export does not wait for its snapshot and catalogue", "test/admin/backup.test.ts", [
    "admin/export.ts",
    "await snapshotWithCatalogue(db, session)",
    "snapshotWithCatalogue(db, session)",
  ]),
  bug("a build returns before its index is marked ready", "test/hazards/indexes.test.ts", [
    "indexes/build.ts",
    'await advance(session, index, "filling",',
    'advance(session, index, "filling",',
  ]),
  bug("stores: a client with an old map counts as knowing the place of every table", "test/placement/map.test.ts", [
    "io/placed.ts",
    "if (placements.length === 0) return true;",
    "if (placements.length !== 0) return true;",
  ]),
  bug(
    "a row whose value no longer has a unique key keeps it from the row that claims it",
    "test/hazards/indexes.test.ts",
    ["entries/reconcile.ts", "wanted.size < other.held.size", "wanted.size >= other.held.size"],
  ),
  bug(
    "a reservation is renewed past its time, so a stalled transaction keeps holding writers back",
    "test/hazards/groups.test.ts",
    ["contention/reservations.ts", "    if (runtime.elapsedMs() + reservation.forMs >= untilMs) return;\n", ""],
  ),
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
  bug("a page of an index ends after its first stored entry", "test/library/indexes.test.ts", [
    "transaction/list-index.ts",
    "row }) === count) break;",
    "row }) !== count) break;",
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
  bug("a reservation is renewed only once, so a slow transaction starves", "test/hazards/groups.test.ts", [
    "contention/reservations.ts",
    "if (!revision) return;",
    "if (revision) return;",
  ]),
  bug("a check does not wait for the pages of a cell's history, and fails", "test/admin/check.test.ts", [
    "admin/check-cell.ts",
    "for await (const records of session.pages(scan))",
    "for (const records of session.pages(scan))",
  ]),
  bug("a step that is larger than the link's window is never sent", "test/hazards/slow-link.test.ts", [
    "io/bulk.ts",
    " && this.flyingBytes > 0) break;",
    ") break;",
  ]),
  bug(
    "a worker starts without waiting for its announcement, whose failure goes unhandled",
    "test/hazards/observers.test.ts",
    ["observers/worker.ts", "await this.#announce(this.#session);", "this.#announce(this.#session);"],
  ),
  bug("an observer is notified of every column of its table", "test/library/observers.test.ts", [
    "io/notifications.ts",
    "      if (!watches(observer, cell)) continue;\n",
    "",
  ]),
  bug("a watch gives what its function made of a failed read of the catalogue", "test/hazards/watches.test.ts", [
    "transaction/list-index.ts",
    "if (indexesRead) session.doom(error);",
    "if (!indexesRead) session.doom(error);",
  ]),
  bug(
    "an ordinary notification is never removed, and a weak one goes whenever its cell is quiet",
    "test/hazards/notifications.test.ts",
    [
      "observers/run.ts",
      'if (state.kind === "ordinary") return seen.isQuiet;',
      'if (state.kind !== "ordinary") return seen.isQuiet;',
    ],
  ),
  bug("a read of an index does not wait for earlier row deletes and flushes", "test/hazards/indexes.test.ts", [
    "transaction/list-index.ts",
    "  await earlierSteps;\n",
    "",
  ]),
  bug("a worker that has died still counts as present, so its trouble stays listed", "test/hazards/observers.test.ts", [
    "io/presence.ts",
    "presence && nowMs - presence.wallMs <= presence.lifeMs",
    "presence",
  ]),
  bug("a transaction that needs a timestamp of its own gets a shared one", "test/hazards/oracle.test.ts", [
    "io/order.ts",
    'if (kind === "unique") oracle.next',
    'if (kind !== "unique") oracle.next',
  ]),
  bug(
    "a long value that was collected from under its reader is reported as damage",
    "test/hazards/long-values.test.ts",
    ["io/long-values.ts", "await checkSafePoint(session, readerTs,", "void (0,"],
  ),
  bug("stores: a placed store that is down keeps the client from opening", "test/placement/map.test.ts", [
    "placement/place.ts",
    'if (!hasCode(failure, "STORE_UNAVAILABLE")) throw failure;',
    "throw failure;",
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
  bug(
    "pruning takes from a head the commit record that a damaged secondary still needs",
    "test/library/retention.test.ts",
    ["gc/sweeps.ts", "    if (isSpared(found.cell, pass)) return;\n", ""],
  ),
  bug("a removed observer's progress record stays for ever", "test/hazards/observers.test.ts", [
    "observers/removal.ts",
    "  await removeStrayProgress(session);\n",
    "",
  ]),
  bug("collection stops for damage when few or no transactions are held up", "test/hazards/gc.test.ts", [
    "gc/pass.ts",
    "names.length > maxUnresolved",
    "names.length < maxUnresolved",
  ]),
  bug("a lease that is no longer needed is not removed", "test/hazards/lease.test.ts", [
    "io/lease.ts",
    "} else if (this.revision !== undefined) {",
    "} else if (this.revision === undefined) {",
  ]),
  bug("a call that hangs is not cut off at a short timeout", "test/library/patience.test.ts", [
    "io/session.ts",
    "timeoutMs < requestTimeoutMs && !background",
    "timeoutMs < requestTimeoutMs && background",
  ]),
  bug("a commit that fails keeps its locks", "test/hazards/locks.test.ts", [
    "transaction/attempt.ts",
    'else if (this.state !== "ended") await',
    'else if (this.state === "ended") await',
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
  bug("a locking read waits for a reserved cell past its timeout", "test/library/starvation.test.ts", [
    "contention/contest.ts",
    "await this.wait.forRival(() =>",
    "void (() =>",
  ]),
  bug(
    "a worker with an older version of an observer runs under the newer registration",
    "test/library/observer-versions.test.ts",
    ["observers/registry.ts", "if (versionOf(watch) < version) {", "if (versionOf(watch) > version) {"],
  ),
  bug("a member does not wait for its calls to end, so their failure goes unhandled", "test/hazards/members.test.ts", [
    "schedule/member.ts",
    "await member.close();",
    "member.close();",
  ]),
  bug(
    "an addition to the counter that fails brings names, and the next writer spins on them for ever",
    "test/library/costs.test.ts",
    ["io/names.ts", "if (last === undefined) this.count", "if (last !== undefined) this.count"],
  ),
  bug("a removal of an observer rewrites the catalogue until it times out", "test/hazards/catalogue.test.ts", [
    "observers/removal.ts",
    "    if (meant.length === 0) return undefined;\n",
    "",
  ]),
  bug(
    "nobody waits for the secondaries of a commit in two phases, so its locks outlast it",
    "test/hazards/large.test.ts",
    ["commit/locks.ts", 'await session.telemetry.time("secondaries"', 'session.telemetry.time("secondaries"'],
  ),
  bug(
    "an export does not wait for the version of an observed cell that is locked, and fails",
    "test/hazards/backups.test.ts",
    ["admin/export-observers.ts", "const version = await reader.version(", "const version = reader.version("],
  ),
  bug("a retry of failures does not wait for the pages of notifications, and fails", "test/library/observers.test.ts", [
    "observers/progress.ts",
    "for await (const page of pendingPages(session, observer)) {\n      const records",
    "for (const page of pendingPages(session, observer)) {\n      const records",
  ]),
  bug("a backfill does not wait to be marked complete, and never is", "test/hazards/catalogue.test.ts", [
    "observers/backfill.ts",
    "= await updateControl(",
    "= updateControl(",
  ]),
  bug(
    "expiry: a client that has not yet read the store's clock fails with a type error",
    "test/hazards/expiry.test.ts",
    ["io/deadline-clock.ts", "  if (!reading) return Infinity;\n", ""],
  ),
  bug("a member whose group fails before calling it waits until its timeout", "test/hazards/groups.test.ts", [
    "schedule/seat.ts",
    '    if (verdict.kind === "failed") this.calling.resolve(verdict);\n',
    "",
  ]),
  bug("a collector begins a pass only if it has not rested, so never", "test/library/collection.test.ts", [
    "gc/collector.ts",
    "(isRested && isPassDue(",
    "(!isRested && isPassDue(",
  ]),
  bug("a weak notification of a transaction that wrote nothing is never served", "test/hazards/notifications.test.ts", [
    "observers/weak.ts",
    '  if (!weak.primary) return { kind: "run", ts: weak.startTs };\n',
    "",
  ]),
  bug("clearing a lock waits on a live transaction, and takes an ended one for alive", "test/hazards/expiry.test.ts", [
    "resolve/resolver.ts",
    "if (!isOutcome(await this.resolve(",
    "if (isOutcome(await this.resolve(",
  ]),
  bug("an alarm rings at once, so an idle worker asks the store without pause", "test/library/observers.test.ts", [
    "observers/alarm.ts",
    "if (leftMs > 0)",
    "if (leftMs <= 0)",
  ]),
  bug("stores: the router takes every call but a scan for a scan, and fails", "test/placement/map.test.ts", [
    "io/router.ts",
    'if (operation.kind !== "scan") return',
    'if (operation.kind === "scan") return',
  ]),
  bug("a page that was asked for before a refresh shows the old snapshot", "test/hazards/locks.test.ts", [
    "read/view.ts",
    "    if (this.moment !== moment) return this.page(scan, withValues);\n",
    "",
  ]),
  bug(
    "a task that a failed savepoint left running writes once no savepoint is open",
    "test/library/savepoints.test.ts",
    ["transaction/savepoints.ts", "this.open.size === 0 && !this.anyFailed", "this.open.size === 0"],
  ),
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
  bug(
    "recovery never completes an async commit of one cell in a store that was raised from format 1",
    "test/hazards/graves.test.ts",
    ["resolve/old-locks.ts", ".every(Boolean)", ".some(Boolean)"],
  ),
  bug(
    "a writer that knows only some of a column's computed indexes takes the row out of the others",
    "test/recipes/indexed-column.test.ts",
    ["entries/computed.ts", "if (value || isKept(index)) return [];", "if (isKept(index)) return [];"],
  ),
  bug(
    "a commit in one phase lights no beacon, so a listener that cannot read the counter misses it",
    "test/hazards/changes.test.ts",
    ["commit/atomic-step.ts", "  if (control.wantsBeacon) puts.push(beacon);\n", ""],
  ),
  bug("a registration rewrites the catalogue until it times out", "test/hazards/observers.test.ts", [
    "observers/registry.ts",
    "    if (changed.length === 0) return undefined;\n",
    "",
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
  bug(
    "a read that is under way when a refresh begins goes unchecked, and shows the old snapshot",
    "test/hazards/isolation.test.ts",
    ["read/view.ts", "    if (this.moment !== moment) return this.read(cell, withValue);\n", ""],
  ),
  bug(
    "an old catalogue that arrives late replaces a newer one, so a worker drops its observer",
    "test/hazards/catalogue.test.ts",
    ["io/known-control.ts", "    if (control.version < this.loaded.version) return;\n", ""],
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
  bug("a batcher with no trailer sends nothing, and its calls go unanswered", "test/hazards/core.test.ts", [
    "io/batcher.ts",
    "if (trailer) operations.push(",
    "operations.push(",
  ]),
  bug("an inspection does not wait for its page of cells, and fails", "test/admin/inspect.test.ts", [
    "admin/inspect.ts",
    "await surveyHeads(session, scan)",
    "surveyHeads(session, scan)",
  ]),
  bug("stores: a placed store's mark is judged before it has been read", "test/placement/map.test.ts", [
    "placement/placed-store.ts",
    "lastRecord(await store.run(namespace, [getControl]))",
    "lastRecord(store.run(namespace, [getControl]))",
  ]),
  bug("a new client accepts a head from the future of a counter that went back", "test/hazards/oracle.test.ts", [
    "io/heads.ts",
    "if (ts <= now) return stored;",
    "return stored;",
  ]),
  bug("a flushed transaction reads on though its primary's lock is gone", "test/hazards/large.test.ts", [
    "commit/locks.ts",
    "    if (!lockOf(held.head, startTs)) throw lostLock(primary);\n",
    "",
  ]),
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
  bug("a read of the control record is not waited for, and fails with a type error", "test/hazards/core.test.ts", [
    "io/control.ts",
    "control.accept(await session.share(getControl), version);",
    "control.accept(session.share(getControl), version);",
  ]),
  bug(
    "an indexed column does not wait for the plans of its entries, and fails",
    "test/recipes/indexed-column.test.ts",
    ["recipes/indexed-column.ts", "of await Promise.all(plans))", "of Promise.all(plans))"],
  ),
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
  bug("a backup turns a byte array into an object", "test/admin/backup.test.ts", [
    "admin/value-json.ts",
    '  if (types.isUint8Array(value)) return { $bytes: Buffer.from(value).toString("base64") };\n',
    "",
  ]),
  bug("a member that throws gives a type error instead of its own", "test/library/mistakes.test.ts", [
    "schedule/member.ts",
    "seat.threw(member);",
    "seat.threw(undefined);",
  ]),
  bug("a worker does not wait for a run, so its notification stays", "test/hazards/observers.test.ts", [
    "observers/run.ts",
    "await client.telemetry.enclose(",
    "client.telemetry.enclose(",
  ]),
  bug("validation does not wait for its check of the heads", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "await checkAll(readHead, readHeads)",
    "checkAll(readHead, readHeads)",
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
  bug("a commit does not wait for its timestamp and control record, and fails", "test/hazards/core.test.ts", [
    "io/order.ts",
    "await Promise.all([early",
    "Promise.all([early",
  ]),
  bug("a read does not wait to hear that its flushed writes still stand", "test/hazards/graves.test.ts", [
    "read/view.ts",
    "await this.confirmFlushed();\n    // A refresh",
    "this.confirmFlushed();\n    // A refresh",
  ]),
  bug("a store of the older format is not raised before a write", "test/library/format.test.ts", [
    "io/control.ts",
    "latest.format === formatVersion",
    "latest.format !== formatVersion",
  ]),
  bug(
    "a commit that could take one phase fails with a type error where no table is placed",
    "test/hazards/one-phase.test.ts",
    ["commit/atomic-step.ts", "router && !mutations", "!mutations"],
  ),
  bug("an outage at the commit point is taken for a lost lock, and waited out twice", "test/hazards/doubt.test.ts", [
    "commit/two-phase.ts",
    "    return await learnOutcome(work, doubt, failure);\n",
    "",
  ]),
  bug("a snapshot at the newest timestamp is refused as in the future", "test/hazards/history.test.ts", [
    "read/view.ts",
    "kind.at <= ts",
    "kind.at < ts",
  ]),
  bug("a build does not wait for the pages of its table, and fails", "test/hazards/indexes.test.ts", [
    "indexes/fill.ts",
    "for await (const page of",
    "for (const page of",
  ]),
  bug("a check does not wait for its page of records, and fails", "test/admin/check.test.ts", [
    "admin/check.ts",
    "await session.call(scan)",
    "session.call(scan)",
  ]),
  bug(
    "a savepoint that waits as its transaction ends leaves a timer that keeps the process alive",
    "test/library/exit.test.ts",
    ["transaction/siblings.ts", "this.waiting.size === 0", "this.waiting.size !== 0"],
  ),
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
  bug("a notification that was served is never removed", "test/hazards/notifications.test.ts", [
    "observers/run.ts",
    "if (served.length === 0) return false;",
    "if (served.length !== 0) return false;",
  ]),
  bug(
    "a row read shows the stored cells of a wide row that its transaction deleted",
    "test/library/wide-rows.test.ts",
    ["transaction/scan.ts", "if (!buffer?.hidesStored({ headRow: row.row })) {", "{"],
  ),
  bug(
    "an addition to the counter that ordered no names brings endless ones, which others have too",
    "test/library/hot-rows.test.ts",
    ["io/names.ts", "else if (ordered > 0) this.blocks", "else this.blocks"],
  ),
  bug("background work that closing cuts short is reported as an error", "test/library/collection.test.ts", [
    "io/background-errors.ts",
    '  if (hasCode(failure, "CLOSED")) return;\n',
    "",
  ]),
  bug(
    "a plain delete does not wait for its row's list of computed keys, and fails",
    "test/recipes/indexed-column.test.ts",
    ["entries/computed.ts", "const keys = await readValue<string[]>(", "const keys = readValue<string[]>("],
  ),
  bug("the first to share a call fails with a type error", "test/hazards/core.test.ts", [
    "io/batch.ts",
    "if (call) call.join(listener);",
    "if (!call) call.join(listener);",
  ]),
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
  bug("a backup turns a typed array into an object", "test/library/binary-values.test.ts", [
    "admin/value-json.ts",
    "  if (binary) return {",
    "  if (false) return {",
  ]),
  bug(
    "expiry: a reader that cannot start again takes its snapshot before the overdue cells are deleted",
    "test/hazards/expiry.test.ts",
    ["read/view.ts", "await clear(session)", "clear(session)"],
  ),
  bug("a run that closing its worker cuts short is reported as a failure", "test/library/observers.test.ts", [
    "observers/run.ts",
    "      if (client.refusesUsers || job.settings.signal.aborted) throw error;\n",
    "",
  ]),
  bug("graves: an unordered store that was raised from format 1 never buries", "test/hazards/graves.test.ts", [
    "gc/burials.ts",
    "if (oldLocksBelow === undefined) await updateControl(session, mark);",
    "if (oldLocksBelow !== undefined) await updateControl(session, mark);",
  ]),
  bug("a restore loses the weak notifications that came after its last flush", "test/hazards/weak-exports.test.ts", [
    "admin/restore.ts",
    "    await this.flush();\n    const control",
    "    const control",
  ]),
  bug("a large transaction that a reader has passed fails with a type error", "test/hazards/large.test.ts", [
    "commit/ledger.ts",
    "if (entry) entry.held = held;",
    "entry.held = held;",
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
  bug("a large transaction that reads no range reserves nothing, and starves", "test/library/starvation.test.ts", [
    "contention/policy.ts",
    "if (isSmall && !readRanges && !takesLocks) return 0;",
    "if (!readRanges && !takesLocks) return 0;",
  ]),
  bug(
    "a new snapshot counts as a past one, and misses an acknowledged commit that was recovered",
    "test/hazards/async.test.ts",
    ["read/view.ts", 'new Reader(session, ts, undefined, "fresh")', 'new Reader(session, ts, undefined, "past")'],
  ),
  bug("stores: a scan of all stores does not wait for their pages, and fails", "test/placement/tools.test.ts", [
    "io/router.ts",
    "await batcher.ask(scan)",
    "batcher.ask(scan)",
  ]),
];
