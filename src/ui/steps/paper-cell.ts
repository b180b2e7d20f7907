import { cellHistory } from "../../admin/index.js";
import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import type { Cell } from "../../encoding/cell.js";
import { decodeValue } from "../../encoding/value.js";
import { readHead } from "../../io/heads.js";
import type { PaperCell } from "../wire.js";

const shownVersions = 5;

/** Unpacks a cell into the paper's data, lock and write columns. */
export async function paperCell(db: Database, cell: Cell): Promise<PaperCell> {
  const { lock, versions: committed } = await cellHistory(db, cell);
  const versions: PaperCell["versions"] = [];
  // The history leaves out the value that a lock holds.
  const pending = (await readHead(sessionOf(db), cell)).head.lock;
  if (pending?.change.kind === "put")
    versions.push({ startTs: pending.startTs, commitTs: null, value: decodeValue(pending.change.value) as number });
  for await (const { startTs, commitTs, value } of committed) {
    if (versions.push({ startTs, commitTs, value: value as number }) === shownVersions) break;
  }
  const shown = lock && {
    startTs: lock.startTs,
    primary: lock.primary?.row ?? null,
    expired: lock.ageMs >= lock.ttlMs,
  };
  return { row: cell.row, versions, lock: shown ?? null };
}
