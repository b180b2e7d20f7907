import { cellNamed } from "../encoding/cell.js";
import { currentControl } from "../io/control.js";
import type { Notification } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { isOutcome, statusOf } from "../resolve/status.js";

/** What a weak notification asks for: a run whose snapshot is at `ts` or above, nothing, or to wait and see. */
export type Demand = { kind: "run"; ts: Timestamp } | { kind: "void" } | { kind: "undecided" };

/** It asks for a run once its transaction has committed, or may have. */
export async function demandOf(session: Session, weak: NonNullable<Notification["weak"]>): Promise<Demand> {
  if (!weak.primary) return { kind: "run", ts: weak.startTs };
  const status = await statusOf(session, { startTs: weak.startTs, primary: cellNamed(weak.primary), intent: "look" });
  if (!isOutcome(status)) return { kind: "undecided" };
  if (status.kind === "committed") return { kind: "run", ts: status.commitTs };
  const { pruneBelow } = await currentControl(session);
  return weak.startTs < pruneBelow ? { kind: "run", ts: pruneBelow } : { kind: "void" };
}
