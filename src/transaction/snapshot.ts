import { PercolatorError } from "../base/errors.js";
import { type Client, databaseClosed } from "../io/client.js";
import { checkSafePoint } from "../io/control.js";
import type { Holder } from "../io/lease.js";
import { type Patience, Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { type HorizonSource, View } from "../read/view.js";
import { Calls } from "./calls.js";
import { Reads } from "./reads.js";

/** A consistent view of all tables. Close it, or it keeps its history from being collected. */
export class Snapshot extends Reads implements AsyncDisposable, Disposable {
  /** It holds every commit at or below this timestamp. */
  readonly ts: number;
  readonly #close: () => void;

  /** @internal */
  constructor(session: Session, view: View, ts: Timestamp, close: () => void) {
    super({ session, view, calls: new Calls(), checkOpen: () => session.check() });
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
  const holder: Holder = {
    get oldestTs() {
      return view.reader?.ts ?? floorTs;
    },
    interrupt: () => end(databaseClosed),
  };
  session.belongTo({ doom: (error) => end(() => error) });
  const slot = client.lease.hold(holder);
  try {
    const announcement = client.lease.announcement();
    const { ts } = await view.ready;
    if (announcement) await announcement;
    if (at !== undefined) await checkSafePoint(session, at, () => "open this snapshot");
    return new Snapshot(session, view, ts, () => end(() => new PercolatorError("CLOSED", "The snapshot is closed.")));
  } catch (error) {
    end(() => error);
    throw error;
  }
}
