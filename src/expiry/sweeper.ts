import { hasCode, ignore } from "../base/errors.js";
import type { Listener } from "../base/listener.js";
import { atMost } from "../base/runtime.js";
import { type Client, databaseClosed, perClient } from "../io/client.js";
import { getControl } from "../io/known-control.js";
import { backgroundSession, type Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Timestamp } from "../protocol/head.js";
import { damage, type Swept, sweep } from "./sweep.js";

/** Between sweeps, give or take half. */
const restMs = 1000;
/** A client hears of the store's first deadline within this, which leaves time for a rest and a sweep in five seconds. */
const newsMs = 3000;
/** A dead client's lock has been rolled back by then. */
const holdTtls = 1.5;
/** `close` gives a client's only sweep this long. */
const partingMs = 1000;
const keepAliveMs = 2 ** 30;

/** Deletes overdue cells for one client: in the background, and for readers that cannot start again. */
class Sweeper {
  private session: Session | undefined;
  private cancelTimer: (() => void) | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private next: Promise<Swept> | undefined;
  private owesSweep = false;
  /** Transactions that a reader has waited for in vain. */
  private stubborn = new Set<Timestamp>();

  constructor(private readonly client: Client) {}

  /** It sweeps only once the client learns that the store has had a deadline. */
  start(doesUpkeep: boolean): void {
    const { control } = this.client;
    this.owesSweep = doesUpkeep;
    const begin = (): void => {
      if (!control.latest.hasDeadlines || !control.onChange.delete(begin)) return;
      this.cancelTimer?.();
      this.rest();
    };
    this.awaitNews(control.seenAtMs);
    control.onChange.add(begin);
    begin();
  }

  /** A client that has not lived long enough for a sweep makes one as it leaves, since there may be no other kind. */
  part(): Promise<void> | undefined {
    const { client } = this;
    if (!this.owesSweep || !client.control.latest.hasDeadlines) return undefined;
    return atMost(client.runtime, partingMs, this.sweepUnasked());
  }

  /** What is left is for other clients. */
  stop(): void {
    this.cancelTimer?.();
    this.session?.cancel(databaseClosed);
  }

  /**
   * Deletes all that is overdue now, and gives the time by which a snapshot that is taken next must still judge
   * deadlines. That is none at all, unless a long transaction has an overdue cell locked.
   */
  async clear(session: Session): Promise<number> {
    const first = await this.awaitSweep(session);
    const limitMs = Math.min(holdTtls * this.client.lockTtlMs, session.timeoutMs);
    const wait = new Wait(session);
    for (let { holds } = first; ; { holds } = await this.awaitSweep(session)) {
      const holders = holds.filter(({ deadlineMs }) => deadlineMs <= first.nowMs).map(({ startTs }) => startTs);
      if (holders.length === 0) return -Infinity;
      if (wait.waitedMs >= limitMs) this.stubborn = new Set(holders);
      if (holders.every((startTs) => startTs === damage.startTs || this.stubborn.has(startTs))) return first.nowMs;
      await session.sleep(1 + wait.waitedMs / 4);
    }
  }

  private async awaitSweep(session: Session): Promise<Swept> {
    // The sweep's own pauses would let the process end.
    const letGo = session.runtime.timer(keepAliveMs, "foreground", ignore);
    const once = (listener: Listener<Swept>): unknown =>
      session.guard(this.nextSweep()).then(
        (swept) => listener.resolve(swept),
        (error) => listener.reject(error),
      );
    try {
      for (const wait = new Wait(session); ; ) {
        try {
          return await session.ask(once);
        } catch (error) {
          // A sweep has the short timeout of work in the background.
          session.check();
          if (!hasCode(error, "TIMEOUT") || wait.waitedMs >= session.timeoutMs) throw error;
        }
      }
    } finally {
      letGo();
    }
  }

  /** One at a time. All who ask while one is under way share the next. */
  private nextSweep(): Promise<Swept> {
    if (this.next) return this.next;
    this.next = this.last.then(() => {
      this.next = undefined;
      this.client.checkOpen();
      this.session = backgroundSession(this.client);
      return sweep(this.session);
    });
    this.last = this.next.then(() => (this.owesSweep = false), ignore);
    return this.next;
  }

  private sweepUnasked(): Promise<unknown> {
    const { client } = this;
    return this.nextSweep().catch((error) => client.closing || client.report(error));
  }

  /** Reads the control record whenever the client's other work has not brought it for a while. */
  private awaitNews(sinceMs: number): void {
    const { client } = this;
    const { control, runtime } = client;
    if (client.closing || control.latest.hasDeadlines) return;
    this.cancelTimer = runtime.timer(Math.max(0, sinceMs + newsMs - runtime.elapsedMs()), "background", () => {
      if (control.seenAtMs > sinceMs) return this.awaitNews(control.seenAtMs);
      const { version } = control;
      void backgroundSession(client)
        .callOnce(getControl)
        .then((record) => control.accept(record, version))
        // An outage is no news to a client that wants nothing of the store.
        .catch((error) => client.closing || hasCode(error, "STORE_UNAVAILABLE") || client.report(error))
        .then(() => this.awaitNews(runtime.elapsedMs()));
    });
  }

  private rest(): void {
    const { client } = this;
    if (client.closing) return;
    this.cancelTimer = client.runtime.timer(restMs * (0.5 + client.runtime.random()), "background", () => {
      void this.sweepUnasked().then(() => this.rest());
    });
  }
}

export const sweeperOf = perClient((client) => new Sweeper(client));

/** For a reader that cannot start again. */
export function clearOverdue(session: Session): Promise<number> {
  return sweeperOf(session.client).clear(session);
}
