// A time that is counted on from an earlier reading goes wrong when the process is paused or its host sleeps, so only a
// fresh reading sets a deadline or finds one overdue. On some stores that is a write. So an earlier reading serves to
// tell that a deadline is still far off.
import { type Client, perClient } from "./client.js";
import type { Session } from "./session.js";

const readTime = { kind: "time" } as const;
const readingMs = 60_000;
/** For a clock that counts in whole seconds, and for drift. */
const marginMs = 1500;

/** With this client's two clocks as they were before it was asked for. */
const lastOf = perClient((): { reading?: { storeMs: number; elapsedMs: number; wallMs: number } } => ({}));

/** The time by the store's clock or, if it has none, by this client's own. */
export async function deadlineClockMs(session: Session): Promise<number> {
  const { client, runtime } = session;
  const [elapsedMs, wallMs] = [runtime.elapsedMs(), runtime.wallMs()];
  if (!client.hasClock) return wallMs;
  const storeMs = await session.share(readTime);
  lastOf(client).reading = { storeMs, elapsedMs, wallMs };
  return storeMs;
}

/** A time that this clock has not passed yet. `Infinity` if there is no telling without a call. */
export function deadlineClockBoundMs(client: Client): number {
  const { runtime } = client;
  if (!client.hasClock) return runtime.wallMs();
  const { reading } = lastOf(client);
  if (!reading) return Infinity;
  // The steady clock stands while the host sleeps, and the wall clock may be put back.
  const sinceMs = Math.max(runtime.elapsedMs() - reading.elapsedMs, runtime.wallMs() - reading.wallMs);
  return sinceMs < readingMs ? reading.storeMs + sinceMs + marginMs : Infinity;
}
