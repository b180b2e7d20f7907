import type { Registration } from "../encoding/control-record.js";
import { perClient } from "../io/client.js";
import { updateControl } from "../io/control.js";
import type { Session } from "../io/session.js";

interface Milestone {
  isReached(observer: Registration): boolean;
  readonly change: Partial<Registration>;
}

/** Each change rewrites the whole catalogue, so one change marks all of a client's observers that are done by then. */
function marker({ isReached, change }: Milestone): (session: Session, observerId: string) => Promise<void> {
  // The ids that wait to be marked, and the end of the last turn at that.
  const queueOf = perClient((): { ids: Set<string>; turn: Promise<unknown> } => ({
    ids: new Set(),
    turn: Promise.resolve(),
  }));
  return async (session, observerId) => {
    const queue = queueOf(session.client);
    const { ids } = queue;
    const mark = async (): Promise<void> => {
      if (!ids.has(observerId)) return;
      const { observers: marked } = await updateControl(session, ({ observers }) => {
        if (!observers.some((each) => ids.has(each.id) && !isReached(each))) return undefined;
        return { observers: observers.map((each) => (ids.has(each.id) ? { ...each, ...change } : each)) };
      });
      ids.delete(observerId);
      for (const each of marked) if (isReached(each)) ids.delete(each.id);
    };
    ids.add(observerId);
    queue.turn = queue.turn.then(mark, mark);
    await queue.turn;
  };
}

export const markCleared = marker({ isReached: ({ clearing }) => !clearing, change: { clearing: undefined } });

export const markBackfilled = marker({ isReached: ({ backfilled }) => backfilled, change: { backfilled: true } });
