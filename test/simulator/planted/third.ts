import { bug, type PlantedBug } from "./bug.js";
export const thirdBugs: PlantedBug[] = [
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
];
