import { invalid, WriteRefused } from "../base/errors.js";
import { randomName } from "../base/runtime.js";
import { space } from "../encoding/cell.js";
import { firstControl } from "../encoding/control-record.js";
import { controlKey, scanRows } from "../encoding/keys.js";
import { corrupt, encodeJson } from "../encoding/record.js";
import { getControl } from "../io/known-control.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";

/** Checks the format before anything is written, and marks a new store with ours. */
export async function join(session: Session, namespace: string, create: boolean): Promise<void> {
  const { batcher, control, runtime } = session.client;
  let record = await session.call(getControl);
  if (!record) {
    // Whoever wrote a head had marked the store before, so the second look finds that mark unless it was lost.
    const { records } = await session.call(scanRows(space.heads, 1, true));
    if (records.length === 0) {
      if (!create) throw invalid(`There is no database in namespace "${namespace}" of this store.`);
      const value = encodeJson(firstControl(randomName(runtime)));
      await session.call({ kind: "swap", ...controlKey, expected: undefined, value });
    }
    record = await session.call(getControl);
  }
  control.accept(record, 0);
  const { safePoint } = control.latest;
  if (batcher.ordered) batcher.trailer = control;
  // This also brings the names for the first transactions.
  const now = await nextTimestamp(session);
  if (now <= safePoint)
    throw corrupt(`The counter is at ${now}, below the safe point ${safePoint}: the store has lost writes`);
}

/** A store that takes no writes can still be read, so there it is enough to know what the next one would be. */
async function nextTimestamp(session: Session): Promise<number> {
  for (const wait = new Wait(session); ; ) {
    try {
      return await session.askOnce<number>((listener) => session.client.oracle.next(listener));
    } catch (error) {
      if (error instanceof WriteRefused) return (await session.now()) + 1;
      await wait.afterFailure(error);
    }
  }
}
