import { currentControl } from "../io/control.js";
import { buriedSince } from "../io/graves.js";
import type { StoredHead } from "../io/heads.js";
import { findWrite } from "../io/history.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";

/** Whether the transaction may have had its outcome already, and a late call put its primary lock back once the head had gone. */
export async function mayBePutBack(session: Session, primary: StoredHead, startTs: Timestamp): Promise<boolean> {
  const grave = await buriedSince(session, primary, startTs);
  if (grave.fence >= startTs || (grave.oldest !== 0 && (await findWrite(session, primary, startTs)))) return true;
  return startTs < (await currentControl(session)).pruneBelow;
}
