import { hasCode, ignore } from "../base/errors.js";
import { unanswered } from "../io/batcher.js";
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
const maxTimerMs = 2 ** 30;

/** Deletes overdue cells for one client: in the background, and for readers that cannot start again. */
class Sweeper {
  private session: Session | undefined;
  private cancelTimer: (() => void) | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private next: Promise<Swept> | undefined;
  private isNextAwaited = false;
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

  /** What is left is for other clients. One that has not lived long enough for a sweep begins one, since all may be like it. */
  stop(): void {
    const { client } = this;
    this.cancelTimer?.();
    this.session?.cancel(databaseClosed);
    if (!this.owesSweep || !client.control.latest.hasDeadlines) return;
    const session = backgroundSession(client);
    const cancelTimer = client.runtime.timer(partingMs, "background", () => session.cancel(databaseClosed));
    const sweeping = sweep(session, false).catch((error) => session.isCancelled || Promise.reject(error));
    void client.background(sweeping.finally(cancelTimer));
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

  /** A sweep may take any time while the store answers. It has the short timeout of work in the background, so one that fails is made again. */
  private async awaitSweep(session: Session): Promise<Swept> {
    // That timer also keeps the process alive, which the sweep's own pauses do not.
    const silenceMs = Math.min(Math.max(session.timeoutMs, restMs), maxTimerMs);
    for (const wait = new Wait(session); ; ) {
      session.check();
      this.isNextAwaited = true;
      const sweeping = session.guard(this.nextSweep());
      if (!(await this.client.whileAnswering(sweeping, silenceMs, Infinity))) throw unanswered(silenceMs);
      try {
        return await sweeping;
      } catch (error) {
        if (!hasCode(error, "TIMEOUT")) await wait.afterFailure(error);
        else if (wait.waitedMs >= session.timeoutMs) throw error;
      }
    }
  }

  /** One at a time. All who ask while one is under way share the next. */
  private nextSweep(): Promise<Swept> {
    if (this.next) return this.next;
    this.next = this.last.then(() => {
      const { isNextAwaited } = this;
      this.next = undefined;
      this.isNextAwaited = false;
      this.client.checkOpen();
      this.session = backgroundSession(this.client);
      return sweep(this.session, isNextAwaited);
    });
    this.last = this.next.then(() => (this.owesSweep = false), ignore);
    return this.next;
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
      void this.nextSweep()
        .catch((error) => client.closing || client.report(error))
        .then(() => this.rest());
    });
  }
}

export const sweeperOf = perClient((client) => new Sweeper(client));

/** For a reader that cannot start again. */
export function clearOverdue(session: Session): Promise<number> {
  return sweeperOf(session.client).clear(session);
}
