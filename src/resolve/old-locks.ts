import type { Cell } from "../encoding/cell.js";
import { encodeHead } from "../encoding/head-record.js";
import { acceptHead, getHead, swapHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Wait } from "../io/wait.js";
import { lockOf, type Timestamp } from "../protocol/head.js";

/**
 * On an unordered store a client of format 1 can still lock after the raise, and recovery can commit it. Another such
 * client would roll a secondary back once the primary is buried, so those are first put in a form that it cannot read.
 * False if a head has changed meanwhile.
 */
export async function raiseOldLocks(
  session: Session,
  secondaries: readonly Cell[],
  startTs: Timestamp,
  wait: Wait,
): Promise<boolean> {
  const raise = async (cell: Cell): Promise<boolean> => {
    const record = await session.call(getHead(cell));
    const found = await acceptHead(session, cell, record);
    if (!record || !lockOf(found.head, startTs)) return true;
    const raised = encodeHead(found.head, cell, session.client.control.latest.format);
    return (
      Buffer.compare(record.value, raised) === 0 || (await swapHead(session, found, found.head, wait)) !== undefined
    );
  };
  return (await Promise.all(secondaries.map(raise))).every(Boolean);
}
