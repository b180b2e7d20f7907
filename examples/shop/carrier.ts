import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export type Booking = { tracking: string } | { retryAfterMs: number };

/** Books a parcel. Asked again with the same key, it gives the same parcel. */
export type Carrier = (idempotencyKey: string, signal: AbortSignal) => Promise<Booking>;

/** Stands in for a carrier's service on a bad day: of every eight calls, the first three go wrong. A fourth try always works. */
export function unreliableCarrier(log: (line: string) => void): { book: Carrier; parcels: Map<string, string> } {
  const parcels = new Map<string, string>();
  const tries = new Map<string, number>();
  let calls = 0;
  const book: Carrier = async (idempotencyKey, signal) => {
    const tried = tries.get(idempotencyKey) ?? 0;
    tries.set(idempotencyKey, tried + 1);
    const turn = tried < 3 ? calls++ % 8 : undefined;
    if (turn === 0) {
      log("too many requests");
      return { retryAfterMs: 100 };
    }
    if (turn === 1) {
      log("internal error");
      throw new Error("The carrier had an internal error.");
    }
    const tracking = parcels.get(idempotencyKey) ?? randomUUID().slice(0, 8);
    parcels.set(idempotencyKey, tracking);
    log(turn === 2 ? `books ${tracking}, but does not answer` : `confirms ${tracking}`);
    if (turn === 2) await sleep(60_000, undefined, { signal });
    return { tracking };
  };
  return { book, parcels };
}
