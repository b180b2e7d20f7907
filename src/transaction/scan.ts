import { successor } from "../base/text-order.js";
import type { Cell } from "../encoding/cell.js";
import { decodeValue } from "../encoding/value.js";
import type { Session } from "../io/session.js";
import type { Source, ViewPage } from "../read/view.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { keyId, keyRange, scanAfter, scanThrough } from "../store/key-range.js";
import type { Buffered, WriteBuffer } from "./buffer.js";
import type { Calls } from "./calls.js";

/** Small at first, for callers who stop early. */
const firstPageRecords = 128;

/** What a scan reads from. */
export interface ScanSource {
  readonly session: Session;
  readonly view: Source;
  readonly calls?: Calls;
  readonly buffer?: WriteBuffer | undefined;
  checkNotLeftOver?(): void;
}

export type Found = ViewPage["cells"][number];

/**
 * Streams the cells of a range of heads, up to `range.limit` of them. A transaction's own writes show as they are
 * when the cursor reaches each cell, whatever the page size and whenever it flushes.
 */
export async function* scanCells<Item>(
  source: ScanSource,
  range: Scan | ScanRow,
  withValues: boolean,
  present: (found: Found) => Item,
  firstRecords = firstPageRecords,
): AsyncGenerator<Item, void, undefined> {
  const { session, view, buffer, calls } = source;
  const { telemetry, tuning } = session.client;
  let left = range.limit;
  let rest = range;
  for (let size = Math.min(left, firstRecords); left > 0; size *= 2) {
    source.checkNotLeftOver?.();
    const flushes = buffer?.flushes;
    size = Math.min(size, tuning.pageRecords);
    const reading = telemetry.time("read", view.page({ ...rest, limit: size }, withValues));
    const page = await (calls?.count(reading) ?? reading);
    const next = merged(page, rest, buffer);
    let last: Key | undefined;
    // After a flush, writes that the page is too old to show are no longer in the buffer either.
    while (buffer?.flushes === flushes && left > 0) {
      session.check();
      const found = next();
      if (!found && !page.edge) return;
      last = found?.cell.key ?? page.edge;
      if (!found) break;
      left--;
      yield present(found);
    }
    if (last) rest = scanAfter(rest, last);
  }
}

/** The page as it is with these writes. */
export function withWrites(page: ViewPage, scan: Scan | ScanRow, buffer: WriteBuffer): ViewPage {
  const cells: Found[] = [];
  const next = merged(page, scan, buffer);
  for (let found = next(); found; found = next()) cells.push(found);
  return { cells, edge: page.edge, ts: page.ts };
}

/** Steps through a page and the buffered writes in the stretch that it covers. */
function merged(page: ViewPage, scan: Scan | ScanRow, buffer: WriteBuffer | undefined): () => Found | undefined {
  let index = 0;
  if (!buffer)
    return () => {
      page.onStep?.();
      return page.cells[index++];
    };
  const { start, end } = keyRange(page.edge ? scanThrough(scan, page.edge) : scan);
  const [low, high] = [keyId(start), keyId(end)];
  let last: Cell | undefined;
  const nextOwn = (): Buffered | undefined =>
    scan.reverse
      ? buffer.first(low, last?.id ?? high, true)
      : buffer.first(last ? successor(last.id) : low, high, false);
  return () => {
    for (;;) {
      const stored = page.cells[index];
      const own = buffer.size > 0 ? nextOwn() : undefined;
      const ownFirst =
        own && (!stored || (scan.reverse ? own.cell.id >= stored.cell.id : own.cell.id <= stored.cell.id));
      const found = ownFirst ? own : stored;
      if (!found) return undefined;
      if (found.cell.is(stored?.cell)) index++;
      last = found.cell;
      if (ownFirst ? buffer.read(own).value : !buffer.hidesStored(found.cell)) return found;
    }
  };
}

/** The columns of one row as the transaction has them now. Writes that it makes before this ends do not show. */
export async function readRow({ session, view, buffer }: ScanSource, row: ScanRow): Promise<Found[]> {
  const own = buffer?.within(row).map((write) => buffer.read(write)) ?? [];
  const cells: Found[] = [];
  if (!buffer?.hidesStored({ headRow: row.row })) {
    for await (const found of scanCells({ session, view }, row, true, (found) => found)) cells.push(found);
  }
  if (own.length === 0) return cells;
  const byId = new Map([...cells, ...own].map((found) => [found.cell.id, found]));
  return [...byId.values()].filter(({ value }) => value).sort((a, b) => (a.cell.id < b.cell.id ? -1 : 1));
}

/** A row's cells as an object. */
export function columnsOf(cells: readonly Found[]): Record<string, unknown> {
  return Object.fromEntries(cells.map(({ cell, value }) => [cell.column, decodeValue(value as Uint8Array)]));
}
