import { headRow } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { backfillKey, observerPrefix, scanRows } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import { perClient } from "../io/client.js";
import { currentControl, updateControl } from "../io/control.js";
import { passOn } from "../io/inheritance.js";
import { notify } from "../io/notifications.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { holdsValue } from "../protocol/head.js";
import type { Key, Page } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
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

/** The ids that wait to be marked, and the end of the last turn at that. */
const marking = perClient((): { ids: Set<string>; turn: Promise<unknown> } => ({
  ids: new Set(),
  turn: Promise.resolve(),
}));

/** Each change rewrites the whole catalogue, so one change marks all of a client's observers that are done by then. */
async function markBackfilled(session: Session, observerId: string): Promise<void> {
  const queue = marking(session.client);
  const { ids } = queue;
  const mark = async (): Promise<void> => {
    if (!ids.has(observerId)) return;
    const { observers: marked } = await updateControl(session, ({ observers }) => {
      if (!observers.some(({ id, backfilled }) => ids.has(id) && !backfilled)) return undefined;
      return { observers: observers.map((each) => (ids.has(each.id) ? { ...each, backfilled: true } : each)) };
    });
    ids.delete(observerId);
    for (const { id, backfilled } of marked) if (backfilled) ids.delete(id);
  };
  ids.add(observerId);
  queue.turn = queue.turn.then(mark, mark);
  await queue.turn;
}
