import { perClient } from "./client.js";
import type { Session } from "./session.js";

/** A reading serves for this long. The client's steady clock counts from it. */
const readingMs = 60_000;

const clockOf = perClient((): { reading?: { storeMs: number; elapsedMs: number } } => ({}));

/**
 * The time by the store's clock, which all its clients share, and never ahead of it by more than the two clocks drift.
 * On a store with no clock, it is this client's own.
 */
export function storeTimeMs(session: Session): number | Promise<number> {
  const { client, runtime } = session;
  if (!client.hasClock) return runtime.wallMs();
  const clock = clockOf(client);
  const sinceMs = runtime.elapsedMs() - (clock.reading?.elapsedMs ?? -Infinity);
  if (clock.reading && sinceMs < readingMs) return clock.reading.storeMs + sinceMs;
  return session.share(readTime).then((storeMs) => {
    clock.reading = { storeMs, elapsedMs: runtime.elapsedMs() };
    return storeMs;
  });
}

const readTime = { kind: "time" } as const;
