import { ignore } from "../base/errors.js";
import type { Client } from "../client/client.js";
import { readHead, swapHead } from "../client/heads.js";
import { backgroundSession } from "../client/session.js";
import { Wait } from "../client/wait.js";
import type { Cell } from "../encoding/cell.js";
import { lockOf, type Timestamp } from "../protocol/head.js";
import { renew } from "../protocol/push.js";

const beatsPerTtl = 3;

/** Keeps a primary lock from expiring until the returned function is called. Calls `onLost` if the lock is gone. */
export function startHeartbeat(client: Client, primary: Cell, startTs: Timestamp, onLost: () => void): () => void {
  let stopped = false;
  const beat = async (): Promise<void> => {
    const session = backgroundSession(client);
    for (const wait = new Wait(session); ; ) {
      const found = await readHead(session, primary);
      const lock = lockOf(found.head, startTs);
      if (stopped) return;
      if (!lock) return onLost();
      if (await swapHead(session, found, renew(found.head, lock, client.runtime.wallMs()), wait)) break;
    }
    client.telemetry.count("heartbeats");
  };
  const schedule = (): (() => void) =>
    client.runtime.timer(client.lockTtlMs / beatsPerTtl, "background", async () => {
      await beat().catch(ignore);
      if (!stopped) cancel = schedule();
    });
  let cancel = schedule();
  return () => {
    stopped = true;
    cancel();
  };
}
