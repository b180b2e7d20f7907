import { ignore } from "../base/errors.js";
import { lostLock } from "../contention/conflict.js";
import { readHead, swapHead } from "../io/heads.js";
import { backgroundSession, type Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lockOf } from "../protocol/head.js";
import { renew } from "../protocol/push.js";
import type { TransactionName } from "../resolve/transaction-name.js";

const beatsPerTtl = 3;

/** Keeps a primary lock from expiring until it is stopped. Dooms the transaction if the lock is gone. */
export class Heartbeat {
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly transaction: Session,
    private readonly name: TransactionName,
  ) {
    this.schedule();
  }

  stop(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
  }

  private schedule(): void {
    const { runtime, lockTtlMs } = this.transaction.client;
    this.cancelTimer = runtime.timer(lockTtlMs / beatsPerTtl, "background", async () => {
      await this.beat().catch(ignore);
      if (this.cancelTimer) this.schedule();
    });
  }

  private async beat(): Promise<void> {
    const { client } = this.transaction;
    const { startTs, primary } = this.name;
    const session = backgroundSession(client);
    for (const wait = new Wait(session); ; ) {
      const found = await readHead(session, primary);
      const lock = lockOf(found.head, startTs);
      if (!this.cancelTimer) return;
      if (!lock) return this.transaction.doom(lostLock(primary));
      if (await swapHead(session, found, renew(found.head, lock, client.runtime.wallMs()), wait)) break;
    }
    client.telemetry.count("heartbeats");
  }
}
