// One cheap sign that something may have changed, which all of a client's idle workers and watches share.
// It is the counter, which every commit moves. Where to read the counter is to move it, listeners would wake each
// other. There they say in the control record that they listen, and commits then write a beacon for them to read.
import type { Control } from "../encoding/control-record.js";
import { beaconKey } from "../encoding/keys.js";
import { encodeRecord } from "../encoding/record.js";
import type { Put } from "../store/contract.js";
import { type Client, databaseClosed, perClient } from "./client.js";
import { raiseFormat, readControl, updateControl } from "./control.js";
import { backgroundSession, Session } from "./session.js";

/** Leaves a third of half a second for the reading, and for what the listener does next. */
const pollMs = 333;

export const beacon: Put = { kind: "put", ...beaconKey, value: encodeRecord(new Uint8Array(1)) };

class Changes {
  lastSign: unknown;
  private readonly listeners = new Set<{ readonly hear: () => void }>();
  private session: Session | undefined;

  constructor(private readonly client: Client) {}

  listen(hear: () => void): () => void {
    const listener = { hear };
    this.listeners.add(listener);
    if (!this.session) {
      this.session = new Session(this.client);
      void this.poll(this.session);
    }
    return () => {
      if (this.listeners.delete(listener) && this.listeners.size === 0) this.stop();
    };
  }

  private async poll(session: Session): Promise<void> {
    const { client } = this;
    this.lastSign = undefined;
    while (!session.isCancelled && !client.closing) {
      try {
        const sign = client.oracle.names ? await session.now() : await readBeacon(session);
        if (sign !== this.lastSign) for (const { hear } of this.listeners) hear();
        this.lastSign = sign;
      } catch (error) {
        client.report(error);
      }
      await session.sleep(pollMs).catch((error) => client.report(error));
    }
  }

  private stop(): void {
    const { client } = this;
    this.session?.cancel(databaseClosed);
    this.session = undefined;
    if (client.oracle.names || !client.control.latest.wantsBeacon) return;
    // Only once, since listeners elsewhere ask for it again.
    let tries = 0;
    const withdraw = ({ wantsBeacon }: Control): Partial<Control> | undefined =>
      wantsBeacon && tries++ === 0 ? { wantsBeacon: undefined } : undefined;
    void client.background(updateControl(backgroundSession(client), withdraw));
  }
}

/** The control record's version is part of the sign, since commits may have gone by while no beacon was wanted. */
async function readBeacon(session: Session): Promise<string> {
  let [record, control] = await Promise.all([session.call({ kind: "get", ...beaconKey }), readControl(session)]);
  if (!control.wantsBeacon) {
    await raiseFormat(session);
    control = await updateControl(session, ({ wantsBeacon }) => (wantsBeacon ? undefined : { wantsBeacon: true }));
  }
  return `${control.version} ${record?.revision}`;
}

const changesOf = perClient((client) => new Changes(client));

/**
 * Calls `hear`, which must not throw, soon after each commit of any client from now on, and at times for nothing. The
 * commit may still hold its locks then: a reader that passes them makes it take a new timestamp, and is called again.
 * Listening keeps the process alive. Gives a way to stop, which must be used before the client closes.
 */
export function listenForChanges(client: Client, hear: () => void): () => void {
  return changesOf(client).listen(hear);
}

/** Has the listeners called at the next look, whatever the sign is then. */
export function expectChange(client: Client): void {
  changesOf(client).lastSign = undefined;
}

/** Comes between each timestamp that a commit takes and its commit point. */
export function lightBeacon(session: Session, { wantsBeacon }: Control): Promise<unknown> | undefined {
  return wantsBeacon ? session.share(beacon) : undefined;
}

/**
 * Moves the sign for work that has just landed with no timestamp after it, as a notification does in two phases.
 * Whoever had looked in between would otherwise sleep on. Nobody waits for this, so a crash can lose it.
 */
export function signalChange(client: Client): void {
  const session = backgroundSession(client);
  void client.background(Promise.all([session.timestamp(), lightBeacon(session, client.control.latest)]));
}
