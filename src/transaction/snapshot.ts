import { PercolatorError } from "../base/errors.js";
import type { Forgettable } from "../base/runtime.js";
import { type Client, databaseClosed } from "../io/client.js";
import { checkSafePoint } from "../io/control.js";
import type { Holder } from "../io/lease.js";
import { type Patience, Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { type HorizonSource, View } from "../read/view.js";
import { Calls } from "./calls.js";
import { Reads } from "./reads.js";

/** A consistent view of all tables. It keeps its history from being collected until it is closed, or nothing refers to it. */
export class Snapshot extends Reads implements AsyncDisposable, Disposable {
  /** It holds every commit at or below this timestamp. */
  readonly ts: number;
  readonly #close: () => void;

  /** @internal */
  constructor(session: Session, view: View, calls: Calls, ts: Timestamp, close: () => void) {
    super({ session, view, calls, checkOpen: session.check.bind(session) });
    this.ts = ts;
    this.#close = close;
  }

  /** Harmless to repeat. */
  async close(): Promise<void> {
    this.#close();
  }

  [Symbol.dispose](): void {
    this.#close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** @internal */
export async function openSnapshot(
  client: Client,
  patience: Patience,
  at: Timestamp | undefined,
  horizon: HorizonSource,
): Promise<Snapshot> {
  const session = new Session(client, patience);
  const view = new View(session, { kind: "snapshot", at }, horizon);
  const floorTs = at ?? client.oracle.highest;
  const end = (reason: () => unknown): void => {
    session.cancel(reason);
    client.lease.holders.remove(holder, slot);
  };
  const calls = new Calls();
  const close = (): void => end(() => new PercolatorError("CLOSED", "The snapshot is closed."));
  const holder: Holder & Forgettable = {
    get oldestTs() {
      return view.reader?.ts ?? floorTs;
    },
    interrupt: () => end(databaseClosed),
    forgotten: () => calls.afterLast(close),
  };
  session.belongTo({ doom: (error) => end(() => error) });
  const slot = client.lease.hold(holder);
  try {
    const announcement = client.lease.announcement();
    const { ts } = await view.ready;
    if (announcement) await session.guard(announcement);
    if (at !== undefined) await checkSafePoint(session, at, () => "open this snapshot");
    const snapshot = new Snapshot(session, view, calls, ts, close);
    client.runtime.whenForgotten?.(snapshot, holder);
    return snapshot;
  } catch (error) {
    end(() => error);
    throw error;
  }
}
