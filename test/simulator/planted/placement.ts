import { bug, type PlantedBug } from "./bug.js";

const order = "test/placement/order.test.ts";
const map = "test/placement/map.test.ts";
const copies = "test/placement/copies.test.ts";

/** Several stores. */
export const placementBugs: PlantedBug[] = [
  bug("stores: a read of another store travels with its timestamp", order, [
    "io/order.ts",
    " && session.client.isHome(read)",
    "",
  ]),
  bug("stores: a commit's timestamp travels with its locks on another store", order, [
    "io/order.ts",
    " && !session.hasLeftHome",
    "",
  ]),
  bug("stores: the home's last control record vouches for a later read of another store", order, [
    "io/control.ts",
    " || session.hasLeftHome",
    "",
  ]),
  bug(
    "stores: a store's identity is not checked",
    map,
    ["placement/placed-store.ts", "mark?.identity === (isHome ? this.database : this.identity)", "true"],
    ["placement/placed-store.ts", "readMark(lastRecord(answers))?.identity === this.identity", "true"],
  ),
  bug("stores: an absent cell counts with no later look at the map", map, [
    "read/reader.ts",
    'import { requirePlace } from "../io/placed.js";',
    "const requirePlace = () => {};",
  ]),
  bug("stores: an absent primary counts with no later look at the map", map, [
    "resolve/status.ts",
    "requirePlace(session, await currentControl(session), stored.cell);",
    "",
  ]),
  bug("stores: an absent secondary counts with no later look at the map", map, [
    "resolve/status.ts",
    "requirePlace(session, await currentControl(session), missing.cell);",
    "",
  ]),
  bug("stores: a commit does not look at the map", map, [
    "commit/check.ts",
    "await admitWrites(session, control, locks.cells());",
    ";",
  ]),
  bug("stores: recovery does not look at the map", map, [
    "resolve/status.ts",
    "await admitWrites(session, control, cells);",
    ";",
  ]),
  bug("stores: a writer leaves an announcement standing", map, [
    "io/placed.ts",
    "if (!isInTheWay(control)) return undefined;",
    "if (!isInTheWay(control) || true) return undefined;",
  ]),
  bug("stores: placing does not force the table's locks", map, [
    "placement/place.ts",
    '{ from, to }, "force")',
    '{ from, to }, "leave")',
  ]),
  bug("stores: an old map shows a placed table's cells as none", "test/placement/features.test.ts", [
    "admin/tables.ts",
    "else requirePlace(session, control, cellOfKey(keyRange(scan).start));",
    "",
  ]),
  bug("stores: a first call that is never answered is waited for for ever", "test/placement/order.test.ts", [
    "placement/placed-store.ts",
    "this.connecting && nowMs < this.lostAtMs",
    "this.connecting",
  ]),
  bug("stores: an older copy of a placed store is not noticed", copies, [
    "placement/editions.ts",
    "< (note?.done ?? 0)",
    "< 0",
  ]),
  bug("stores: a home that is older than a placed store is not noticed", copies, [
    "placement/editions.ts",
    "(note?.begun ?? Infinity) <",
    "Infinity <",
  ]),
  bug("stores: an idle client does not check the edition again", copies, [
    "placement/compared-store.ts",
    "this.client.runtime.elapsedMs() - editions.checkedMs >= uncheckedMs",
    "editions.checkedMs === -Infinity",
  ]),
  bug("stores: a new edition covers up a home that has just gone back", copies, [
    "placement/editions.ts",
    "note && note.begun < edition - 1",
    "false",
  ]),
  bug("stores: an edition that could not be raised is forgotten", copies, [
    "placement/compared-store.ts",
    "this.hasWritten ||= !client.closing &&",
    "false &&",
  ]),
  bug("stores: a client's last writes get no edition as it closes", copies, [
    "api/database.ts",
    "raiseEditions(client);",
    "",
  ]),
  bug("a read with no timestamp of its own takes an older copy for the store", "test/hazards/resets.test.ts", [
    "io/batcher.ts",
    "judge?.(count)",
    "judge",
  ]),
];
