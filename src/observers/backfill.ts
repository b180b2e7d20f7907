import { headRow } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { backfillKey, observerPrefix, scanRows } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import { currentControl } from "../io/control.js";
import { passOn } from "../io/inheritance.js";
import { notify } from "../io/notifications.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { holdsValue } from "../protocol/head.js";
import type { Key, Page } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { markBackfilled } from "./milestones.js";
import { readSoundHeads } from "./sound-heads.js";

/** Notifies a new observer of one page of the cells that were there before it. Any worker can do the next. */
export async function backfillPage(session: Session, observer: Registration): Promise<void> {
  const key = backfillKey(observer.id);
  const cursor = await session.call({ kind: "get", ...key });
  const table = scanRows(headRow(observer.table, ""), session.tuning.pageRecords);
  const after = cursor && decodeHint<Key>(cursor.value);
  const scan = after ? scanAfter(table, after) : table;
  const { heads, damaged, edge } = await readSoundHeads(session, scan);
  requirePlace(session, await currentControl(session), observer);
  // Raw heads, not a snapshot: the owner of a lock may have read the registry before we were in it.
  const cells = heads.filter(({ head }) => head.lock || holdsValue(head)).map(({ cell }) => cell);
  // The run for a damaged cell fails, and so shows the damage.
  await notify(session, [observer], [...cells, ...damaged]);
  if (edge)
    return void (await session.call({ kind: "swap", ...key, expected: cursor?.revision, value: encodeJson(edge) }));

  await inherit(session, observer);
  await markBackfilled(session, observer.id);
  if (cursor) await session.remove({ ...key, revision: cursor.revision });
}

async function inherit(session: Session, observer: Registration): Promise<void> {
  const move = (record: Page["records"][number]): Promise<unknown> =>
    passOn(session, [observer], record).then(() => session.remove(record));
  for (const id of observer.predecessors ?? [])
    for await (const records of session.pages(scanRows(observerPrefix(id), session.tuning.pageRecords, true)))
      await Promise.all(records.map(move));
}
