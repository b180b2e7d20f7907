import type { Runtime } from "../base/runtime.js";
import type { Time } from "../store/contract.js";

/** A session, as the clock needs it. */
interface Asker {
  readonly client: { readonly hasClock: boolean; readonly lockTtlMs: number; readonly runtime: Runtime };
  share(operation: Time): Promise<number>;
}

/** A reading serves for this long. The client's steady clock counts from it. */
const readingMs = 60_000;

const readings = new WeakMap<Asker["client"], { storeMs: number; elapsedMs: number }>();

/**
 * The time by the store's clock, which all its clients share, and never ahead of it by more than the two clocks drift.
 * On a store with no clock, it is this client's own.
 */
export function storeTimeMs(session: Asker): number | Promise<number> {
  const { client } = session;
  const { runtime } = client;
  if (!client.hasClock) return runtime.wallMs();
  const reading = readings.get(client);
  const sinceMs = runtime.elapsedMs() - (reading?.elapsedMs ?? -Infinity);
  if (reading && sinceMs < readingMs) return reading.storeMs + sinceMs;
  const askedMs = runtime.elapsedMs();
  return session.share(readTime).then((storeMs) => {
    const elapsedMs = runtime.elapsedMs();
    // A reading lags by as much as its reply was late, and a lease that is dated by it would look lapsed. So ask again.
    if (elapsedMs - askedMs >= client.lockTtlMs) return session.share(readTime);
    readings.set(client, { storeMs, elapsedMs });
    return storeMs;
  });
}

const readTime = { kind: "time" } as const;
