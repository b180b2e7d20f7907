import { headRow } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { backfillKey, scanRows } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import { currentControl, updateControl } from "../io/control.js";
import { readHeads } from "../io/heads.js";
import { notify } from "../io/notifications.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { holdsValue } from "../protocol/head.js";
import type { Key } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";

/** Notifies a new observer of one page of the cells that were there before it. Any worker can do the next. */
export async function backfillPage(session: Session, observer: Registration): Promise<void> {
  const key = backfillKey(observer.id);
  const cursor = await session.call({ kind: "get", ...key });
  const table = scanRows(headRow(observer.table, ""), session.tuning.pageRecords);
  const after = cursor && decodeHint<Key>(cursor.value);
  const scan = after ? scanAfter(table, after) : table;
  const { heads, edge } = await readHeads(session, scan);
  requirePlace(session, await currentControl(session), observer);
  // Raw heads, not a snapshot: the owner of a lock may have read the registry before we were in it.
  const cells = heads.filter(({ head }) => head.lock || holdsValue(head)).map(({ cell }) => cell);
  await notify(session, [observer], cells);
  if (edge)
    return void (await session.call({ kind: "swap", ...key, expected: cursor?.revision, value: encodeJson(edge) }));

  await updateControl(session, ({ observers }) => {
    if (!observers.some(({ id, backfilled }) => id === observer.id && !backfilled)) return undefined;
    return { observers: observers.map((each) => (each.id === observer.id ? { ...each, backfilled: true } : each)) };
  });
  if (cursor) await session.remove({ ...key, revision: cursor.revision });
}
