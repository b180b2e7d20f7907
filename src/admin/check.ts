import type { Database } from "../api/database.js";
import { hasCode } from "../base/errors.js";
import { describeCell, quote, space } from "../encoding/cell.js";
import { isWholeAt } from "../encoding/index-cells.js";
import { parsePartKey } from "../encoding/keys.js";
import { corrupt, recordReader, seedOf } from "../encoding/record.js";
import { verifyIndex } from "../indexes/verify.js";
import { storeFailure } from "../io/batcher.js";
import { currentControl, readControl } from "../io/control.js";
import { requireEveryPlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { View } from "../read/view.js";
import type { Key, Page, Scan, StoredRecord } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { checkOptions } from "../transaction/options.js";
import { CellChecker } from "./check-cell.js";
import { sessionOf } from "./session.js";

export interface CheckReport {
  /** How many records were verified. */
  records: number;
  /** How many faults were found. The store is sound if there are none. */
  faults: number;
  /** The first hundred different ones. */
  messages: string[];
  /** With `"trust"`, only the settings that could evict records were verified. */
  durability: "verify" | "trust";
}

export interface CheckOptions {
  /** Called with the number of records so far. */
  onProgress?: ((records: number) => void) | undefined;
}

const maxMessages = 100;

/**
 * Verifies the store's settings, every record's checksum and form, and that the history and values it names are there,
 * and that each index agrees with its table.
 * It changes no cell that is not overdue, and writers and the collector may run meanwhile.
 */
export async function check(db: Database, options: CheckOptions = {}): Promise<CheckReport> {
  checkOptions(options, ["onProgress"]);
  const session = sessionOf(db);
  const report: CheckReport = { records: 0, faults: 0, messages: [], durability: db.client.durability };
  const note = (error: unknown): void => {
    if (!hasCode(error, "CORRUPT", "STORE_UNSAFE")) throw error;
    if (report.messages.includes(error.message)) return;
    if (++report.faults <= maxMessages) report.messages.push(error.message);
  };
  for (const verify of db.client.verifiers) await verify().catch((error) => note(storeFailure(error)));
  // While it is open, the collector spares every value that is current now.
  const snapshot = await db.snapshot();
  try {
    const cells = new CellChecker(session, snapshot.ts);
    for await (const records of everything(session)) {
      const nowTs = await session.now();
      await Promise.all(records.map((record) => checkRecord(cells, record, nowTs).catch(note)));
      report.records += records.length;
      options.onProgress?.(report.records);
    }
    requireEveryPlace(session, await currentControl(session));
    for (const index of (await readControl(session)).indexes.filter((each) => isWholeAt(each, snapshot.ts)))
      await verifyIndex(new View(session, { kind: "snapshot", at: snapshot.ts }), index, note).catch(note);
    return report;
  } finally {
    await snapshot.close();
  }
}

/** From both ends in turn. A writer that adds keys in order could stay ahead of one cursor for ever, but the other passes it. */
async function* everything(session: Session): AsyncGenerator<Page["records"]> {
  const [start, end] = [
    { row: "", column: "" },
    { row: "\u{10ffff}", column: "" },
  ];
  let scan: Scan = { kind: "scan", start, end, reverse: false, limit: session.tuning.pageRecords, keysOnly: false };
  for (;;) {
    const { records, more }: Page = await session.call(scan);
    yield records;
    if (!more) return;
    scan = { ...scanAfter(scan, records.at(-1) as Key), reverse: !scan.reverse };
  }
}

async function checkRecord(cells: CellChecker, record: Key & StoredRecord, nowTs: Timestamp): Promise<void> {
  const name = (): string => `record (${quote(record.row)}, ${quote(record.column)})`;
  switch (record.row[0]) {
    case space.heads:
    case space.graves:
      return cells.head(record, nowTs);
    case space.history:
      return cells.segment(record);
    case space.data:
      return void recordReader(
        record.value,
        () => `value of ${describeCell(parsePartKey(record).cell)}`,
        seedOf(record),
      );
    case space.meta:
    case space.notifications:
    case space.reminders:
      return void recordReader(record.value, name);
    default:
      throw corrupt(`The ${name()} is not one of this library's`);
  }
}
