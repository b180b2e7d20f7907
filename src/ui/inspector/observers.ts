import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { versionOf } from "../../encoding/control-record.js";
import { workersRow } from "../../encoding/keys.js";
import { readPresent } from "../../io/presence.js";
import { registrations } from "../../observers/registry.js";
import type { WorkerReport } from "../../observers/worker-report.js";
import type { Listing, ObserverDetail } from "../wire.js";

/** From the catalogue and what the workers say of themselves. Unlike `db.observers`, it reads no notification. */
export async function observerDetails(db: Database): Promise<Listing<ObserverDetail>> {
  const session = sessionOf(db);
  const [all, present] = await Promise.all([registrations(session), readPresent<WorkerReport>(session, workersRow)]);
  const reports = [...present.values()].map(({ body }) => body);
  const troubles = new Map(reports.flatMap((report) => report.troubles ?? []));
  const items = all.map((observer) => ({
    name: observer.name,
    table: observer.table,
    version: versionOf(observer),
    backfilled: observer.backfilled,
    workers: reports.filter(({ observers }) => observers?.includes(observer.id)).length,
    pausedWorkers: reports.filter(({ paused }) => paused?.includes(observer.id)).length,
    trouble: troubles.get(observer.id),
  }));
  return { items, next: undefined };
}
