import { bug, type PlantedBug } from "./bug.js";

const scenes = "test/hazards/indexes.test.ts";

/** Declared indexes. */
export const indexBugs: PlantedBug[] = [
  bug("a writer leaves a row's list of keys alone unless its entries change", scenes, [
    "entries/upkeep.ts",
    "return rows.flatMap(({ writes }) => writes);",
    "return rows.flatMap(({ writes, isChanged }) => (isChanged ? writes : []));",
  ]),
  bug("a commit in two phases does not look for a new index", scenes, [
    "commit/check.ts",
    "work.checkIndexes(control);",
    "",
  ]),
  bug("a commit in one phase does not look for a new index", scenes, [
    "commit/one-phase.ts",
    "work.checkIndexes(control);",
    "",
  ]),
  bug("a transaction counts as knowing an index that its flush did not", scenes, [
    "entries/upkeep.ts",
    "const { known = indexes } = this;",
    "const known = indexes;",
  ]),
  bug("a build does not force older locks to an outcome", scenes, [
    "indexes/build.ts",
    "await forceOlderLocks(session, index);",
    "",
  ]),
  bug("recovery completes an async commit that did not know of an index", scenes, [
    "resolve/status.ts",
    "if (missesIndex(control.indexes, cells, lock.startTs))",
    "if (false)",
  ]),
  bug("recovery refuses an acknowledged async commit once an index is registered", scenes, [
    "encoding/index-cells.ts",
    'state === "filling" || state === "ready"',
    'state !== "computed"',
  ]),
  bug("an index serves a snapshot from before it was full", scenes, [
    "transaction/list-index.ts",
    "view.pages.every(({ ts }) => isWholeAt(index, ts))",
    "true",
  ]),
  bug("a snapshot from before a build is trusted for a key's other columns", scenes, [
    "transaction/attempt.ts",
    " || upkeep.needsValidation(view.reader?.ts ?? 0)",
    "",
  ]),
  bug("a build overlooks the entries of a row that is gone", scenes, [
    "indexes/fill.ts",
    "if (from === undefined)",
    "if (false)",
  ]),
  bug("a failed restore drops an index that others have taken up", "test/hazards/restores.test.ts", [
    "entries/registry.ts",
    "index.madeBy !== undefined &&",
    "false &&",
  ]),
  bug("a build notes its progress in a table with no rows, and so fails its restore", "test/hazards/restores.test.ts", [
    "indexes/fill.ts",
    "if (rows > 0) last = page.at(-1)?.cell.row ?? last;\n    if (rows > 0 && ",
    "last = page.at(-1)?.cell.row ?? last;\n    if (",
  ]),
  bug("a member of a group keeps no entries", scenes, ["schedule/member.ts", "if (all !== writes)", "if (false)"]),
  bug("a builder that met a duplicate drops an index that is ready", scenes, [
    "indexes/build.ts",
    ' && state !== "ready"',
    "",
  ]),
  bug("an index that a flush did not know of is read", scenes, [
    "transaction/draft.ts",
    "upkeep.read(index)",
    "upkeep.use(index)",
  ]),
  bug("a dropped index is still read", scenes, ["transaction/list-index.ts", "if (isDropped)", "if (false)"]),
  bug(
    "an async commit is acknowledged though recovery refused it for an index since dropped",
    "test/hazards/indexes.test.ts",
    ["commit/async.ts", "stamp.control.catalogueId !== catalogueId", "false"],
  ),
  bug(
    "a commit keeps a timestamp from before the drop of an index that it never knew",
    "test/hazards/indexes.test.ts",
    ["io/order.ts", "control.catalogueId === catalogueId", "true"],
  ),
  bug("a check of reads passes over an index that was dropped", "test/hazards/indexes.test.ts", [
    "read/read-set.ts",
    "this.indexes?.requireKept(control);",
    "",
  ]),
  bug("recovery commits an async delete that did not know of a computed index", "test/hazards/indexes.test.ts", [
    "encoding/index-cells.ts",
    " || sinceTs < startTs",
    "",
  ]),
  bug("recovery takes its timestamp before it hears that an index is dropped", "test/hazards/indexes.test.ts", [
    "resolve/status.ts",
    "const control = await currentControl(session);\n  const commitTs = await session.timestamp();",
    "const [commitTs, control] = await Promise.all([session.timestamp(), currentControl(session)]);",
  ]),
  bug("a drop passes the entries of a writer that still found the index", "test/hazards/indexes.test.ts", [
    "indexes/drop.ts",
    "({ change }) => isPut(change)",
    "() => false",
  ]),
];
