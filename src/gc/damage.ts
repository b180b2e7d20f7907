import { hasCode } from "../base/errors.js";
import type { Session } from "../io/session.js";

/** Work on one cell. If it meets a damaged record, that is reported and it gives `undefined`, so that the rest goes on. */
export async function unlessDamaged<T>(session: Session, work: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!hasCode(error, "CORRUPT")) throw error;
    session.client.report(error);
    return undefined;
  }
}
