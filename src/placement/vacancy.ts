import { invalid, type PercolatorError } from "../base/errors.js";
import { cellOfKey, quote, space, tableEnd } from "../encoding/cell.js";
import { scanRows } from "../encoding/keys.js";
import { differences, otherTables, type Placement, storeOfTable, tableSpaces } from "../encoding/placement.js";
import { acceptHeads, readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { Resolver } from "../resolve/resolver.js";
import type { Page, Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";

/** Where the tables are, and where they are wanted. */
export interface Move {
  readonly from: readonly Placement[];
  readonly to: readonly Placement[];
}

/**
 * The refusal of a table that would move and holds something: a value, a past one that a snapshot may ask for, or the
 * record of a commit. With `"force"`, each lock in those tables is first made to end.
 */
export async function obstacleTo(
  session: Session,
  move: Move,
  locks: "force" | "leave",
): Promise<PercolatorError | undefined> {
  const resolver = new Resolver(session, "force");
  const unlocked = async (found: StoredHead): Promise<StoredHead> => {
    if (!found.head.lock || locks === "leave") return found;
    await resolver.clear(found, found.head.lock);
    return readHead(session, found.cell);
  };
  for await (const records of movingRecords(session, move, space.heads)) {
    const { heads } = await acceptHeads(session, { records, more: false });
    const used = (await Promise.all(heads.map(unlocked))).find(({ head }) => head.writes.length + head.spilled > 0);
    if (used) return holdsData(used.cell.table);
  }
  // After the heads, since that is the way that versions go. A long value counts only if a version names it.
  for (const keySpace of tableSpaces.filter((each) => each !== space.heads && each !== space.data)) {
    for await (const [first] of movingRecords(session, move, keySpace))
      if (first) return holdsData(cellOfKey(first).table);
  }
  return undefined;
}

async function* movingRecords(session: Session, { from, to }: Move, keySpace: string): AsyncGenerator<Page["records"]> {
  const { pageRecords } = session.tuning;
  const whole = (table: string): Scan => scanRows(keySpace + table + tableEnd, pageRecords);
  const moves = (table: string): boolean => storeOfTable(from, table) !== storeOfTable(to, table);
  const moved = differences(from, to);
  const ranges = moved.includes(otherTables) ? [scanRows(keySpace, pageRecords)] : moved.map(whole);
  for (let scan of ranges) {
    for (;;) {
      const { records, more } = await session.call(scan);
      yield records.filter((record) => moves(cellOfKey(record).table));
      const last = records.at(-1);
      if (!more || !last) break;
      const { table } = cellOfKey(last);
      scan = moves(table) ? scanAfter(scan, last) : { ...scan, start: whole(table).end };
    }
  }
}

function holdsData(table: string): PercolatorError {
  const move =
    "To move it, export the database, and restore it into a new namespace that is opened with the new `place`";
  const others = "To leave it, name its present store in `place`. If all its cells are deleted, collect them first";
  return invalid(`Table ${quote(table)} holds data on another store than \`place\` gives it. ${move}. ${others}.`);
}
