import { bug, type PlantedBug } from "../bug.js";

export const io: PlantedBug[] = [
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
  bug("a pause or a guarded call that ends in time is never heard to end", "test/hazards/locks.test.ts", [
    "io/calls.ts",
    "if (this.end()) tell(",
    "if (!this.end()) tell(",
  ]),
  bug("a client keeps its old catalogue over the one that it has just read", "test/hazards/catalogue.test.ts", [
    "io/control.ts",
    "{ ...control, ...catalogue }",
    "{ ...catalogue, ...control }",
  ]),
  bug(
    "a call that hangs is cut off only if it has both a signal and a short timeout",
    "test/library/patience.test.ts",
    ["io/session.ts", "!this.cutsCalls && !this.callLimit", "!this.cutsCalls || !this.callLimit"],
  ),
  bug("a lease is not renewed, so a long transaction loses its snapshot", "test/library/retention.test.ts", [
    "io/lease.ts",
    "if (this.writing !== writing) return;",
    "if (this.writing === writing) return;",
  ]),
  bug("stores: a client opens before its stores are verified and routed", "test/placement/map.test.ts", [
    "placement/place.ts",
    "await route(session, places, control);",
    "route(session, places, control);",
  ]),
  bug("the safe point is checked against the line of pruning", "test/hazards/gc.test.ts", [
    "io/control.ts",
    "if (ts >= control.safePoint) return control;",
    "if (ts >= control.pruneBelow) return control;",
  ]),
  bug("stores: a placer announces again and again, and never opens", "test/placement/order.test.ts", [
    "placement/place.ts",
    "isCurrent(current) && !isOurs(current)",
    "isCurrent(current) || !isOurs(current)",
  ]),
  bug(
    "stores: the loser of a race to mark a store copies its own mark over the winner's",
    "test/placement/order.test.ts",
    ["placement/candidate.ts", "markWrites(identity, this.database).copies", "markWrites(drawn, this.database).copies"],
  ),
  bug("a batch that is not full is never sent", "test/hazards/one-phase.test.ts", [
    "io/batcher.ts",
    "if (this.full.length === 0) this.seal();",
    "if (this.full.length > 0) this.seal();",
  ]),
  bug("stores: placing looks for data only in the first page of a table", "test/placement/map.test.ts", [
    "placement/vacancy.ts",
    "if (!more || !last) break;",
    "if (more || !last) break;",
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
  bug("a first run that lasts gets no lease", "test/hazards/lease.test.ts", [
    "io/lease.ts",
    "this.oldestTs(lasting) < this.announced",
    "this.oldestTs(lasting) > this.announced",
  ]),
  bug("expiry: a first deadline commits before it is announced", "test/hazards/expiry.test.ts", [
    "io/deadlines.ts",
    "await updateControl(session, ({ hasDeadlines })",
    "void updateControl(session, ({ hasDeadlines })",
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
  bug("a batch's swaps travel among its reads, after its timestamps", "test/hazards/oracle.test.ts", [
    "io/batch.ts",
    'kind === "swap" || kind === "put"',
    'kind === "put"',
  ]),
  bug(
    "an update of the control record returns just when it has something to change",
    "test/hazards/catalogue.test.ts",
    ["io/control.ts", "if (!changes) {", "if (changes) {"],
  ),
  bug("stores: a table is placed before its home has an identity", "test/library/format.test.ts", [
    "placement/place.ts",
    "if (control.identity === undefined) await raiseFormat(session);\n    else {",
    "{",
  ]),
  bug("a swap of a head that misses is taken for applied", "test/hazards/core.test.ts", [
    "io/heads.ts",
    "if (revision !== undefined) return new StoredHead(cell, head, revision);",
    "return new StoredHead(cell, head, revision);",
  ]),
  bug("stores: a client with an old map counts as knowing the place of every table", "test/placement/map.test.ts", [
    "io/placed.ts",
    "if (placements.length === 0) return true;",
    "if (placements.length !== 0) return true;",
  ]),
  bug("a step that is larger than the link's window is never sent", "test/hazards/slow-link.test.ts", [
    "io/bulk.ts",
    " && this.flyingBytes > 0) break;",
    ") break;",
  ]),
  bug("an observer is notified of every column of its table", "test/library/observers.test.ts", [
    "io/notifications.ts",
    "      if (!watches(observer, cell)) continue;\n",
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
  bug(
    "an addition to the counter that fails brings names, and the next writer spins on them for ever",
    "test/library/costs.test.ts",
    ["io/names.ts", "if (last === undefined) this.count", "if (last !== undefined) this.count"],
  ),
  bug(
    "expiry: a client that has not yet read the store's clock fails with a type error",
    "test/hazards/expiry.test.ts",
    ["io/deadline-clock.ts", "  if (!reading) return Infinity;\n", ""],
  ),
  bug("stores: the router takes every call but a scan for a scan, and fails", "test/placement/map.test.ts", [
    "io/router.ts",
    'if (operation.kind !== "scan") return',
    'if (operation.kind === "scan") return',
  ]),
  bug(
    "an old catalogue that arrives late replaces a newer one, so a worker drops its observer",
    "test/hazards/catalogue.test.ts",
    ["io/known-control.ts", "    if (control.version < this.loaded.version) return;\n", ""],
  ),
  bug("a batcher with no trailer sends nothing, and its calls go unanswered", "test/hazards/core.test.ts", [
    "io/batcher.ts",
    "if (trailer) operations.push(",
    "operations.push(",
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
  bug("a read of the control record is not waited for, and fails with a type error", "test/hazards/core.test.ts", [
    "io/control.ts",
    "control.accept(await session.share(getControl), version);",
    "control.accept(session.share(getControl), version);",
  ]),
  bug("a commit does not wait for its timestamp and control record, and fails", "test/hazards/core.test.ts", [
    "io/order.ts",
    "await Promise.all([early",
    "Promise.all([early",
  ]),
  bug("a store of the older format is not raised before a write", "test/library/format.test.ts", [
    "io/control.ts",
    "latest.format === formatVersion",
    "latest.format !== formatVersion",
  ]),
  bug(
    "an addition to the counter that ordered no names brings endless ones, which others have too",
    "test/library/hot-rows.test.ts",
    ["io/names.ts", "else if (ordered > 0) this.blocks", "else this.blocks"],
  ),
  bug("background work that closing cuts short is reported as an error", "test/library/collection.test.ts", [
    "io/client.ts",
    'if (hasCode(error, "CLOSED")) return;',
    "",
  ]),
  bug("the first to share a call fails with a type error", "test/hazards/core.test.ts", [
    "io/batch.ts",
    "if (call) call.join(listener);",
    "if (!call) call.join(listener);",
  ]),
  bug("stores: a scan of all stores does not wait for their pages, and fails", "test/placement/tools.test.ts", [
    "io/router.ts",
    "await batcher.ask(scan)",
    "batcher.ask(scan)",
  ]),
];
