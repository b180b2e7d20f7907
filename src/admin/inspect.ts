import type { Database } from "../api/database.js";
import { decodeValue } from "../encoding/value.js";
import type { StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { type Change, writeAt } from "../protocol/head.js";
import { compareKeys, scanAfter } from "../store/key-range.js";
import { checkOptions, wholeAtLeast } from "../transaction/options.js";
import { tableRange } from "../transaction/range.js";
import { checkedCell, table } from "../transaction/table.js";
import { type Dated, shownDeadline } from "./deadline.js";
import { type StandingLock, standingLock } from "./locks.js";
import { sessionOf } from "./session.js";
import { type DamagedHead, surveyHeads } from "./tables.js";

export interface CellCursor {
  readonly row: string;
  readonly column: string;
}

/** A cell as it is stored. */
export interface StoredCell extends CellCursor, Dated {
  /** Of its newest put or delete. Absent if it has had none. */
  readonly commitTs: number | undefined;
  /** A `long` value is not loaded: `cellHistory` gives it. */
  readonly content:
    | { readonly kind: "value"; readonly value: unknown }
    | { readonly kind: "long"; readonly bytes: number }
    | { readonly kind: "damaged"; readonly error: string }
    | { readonly kind: "none" };
  readonly lock: StandingLock | undefined;
}

export interface InspectOptions {
  /** Only rows that start with this. */
  prefix?: string | undefined;
  /** The `next` of the page before. */
  after?: CellCursor | undefined;
  /** The most cells in the page. Default 100. */
  limit?: number | undefined;
}

/**
 * One page of a table's cells, deleted, locked and damaged ones too. It is no snapshot, waits for no lock and resolves none.
 * A page may be short; the table goes on as long as there is a `next`.
 */
export async function inspectCells(
  db: Database,
  tableName: string,
  options: InspectOptions = {},
): Promise<{ cells: StoredCell[]; next: CellCursor | undefined }> {
  checkOptions(options, ["prefix", "after", "limit"]);
  const session = sessionOf(db);
  const { maxKeyBytes, tuning } = session.client;
  const { prefix, after } = options;
  const limit = Math.min(wholeAtLeast("limit", options.limit ?? 100, 1), tuning.pageRecords);
  const range = tableRange(table(tableName), { prefix, limit }, maxKeyBytes);
  const last = after && checkedCell(table(tableName), after.row, after.column, maxKeyBytes).key;
  const scan = last && compareKeys(last, range.start) >= 0 ? scanAfter(range, last) : range;
  const { heads, edge } = await surveyHeads(session, scan);
  const end = edge && heads.at(-1)?.cell;
  const shown = heads.filter((found) => "damage" in found || found.head.lock || writeAt(found.head.writes, Infinity));
  return { cells: shown.map((found) => storedCell(session, found)), next: end && { row: end.row, column: end.column } };
}

function storedCell(session: Session, found: StoredHead | DamagedHead): StoredCell {
  const { row, column } = found.cell;
  if ("damage" in found)
    return { row, column, commitTs: undefined, content: { kind: "damaged", error: found.damage }, lock: undefined };
  const write = writeAt(found.head.writes, Infinity);
  return {
    row,
    column,
    commitTs: write?.commitTs,
    content: contentOf(write?.change),
    ...shownDeadline(write?.change),
    lock: standingLock(session, found),
  };
}

export function contentOf(change: Change | undefined): StoredCell["content"] {
  if (change?.kind === "put") return { kind: "value", value: decodeValue(change.value) };
  return change?.kind === "put-long" ? { kind: "long", bytes: change.bytes } : { kind: "none" };
}
