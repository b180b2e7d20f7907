import { PercolatorError } from "../base/errors.js";
import { encodeJson } from "../encoding/bytes.js";
import { controlKey } from "../encoding/keys.js";
import type { Timestamp } from "../protocol/head.js";
import { requestTimeoutMs, unanswered } from "../store/batcher.js";
import type { Answers, Key, Operation, Page, Revision, Scan, ScanRow } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { aborted, onAbort } from "./abort.js";
import type { Client } from "./client.js";
import { type Control, decodeControl, getControl } from "./control.js";
import { Wait } from "./wait.js";

export const defaultTimeoutMs = 30_000;
/** However short the timeout, a store that answers within this is making progress. */
const minCallMs = 1000;

export interface Patience {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
  /** Nobody awaits the work, so its pauses must not keep the process alive. */
  readonly background?: boolean;
}

export function backgroundSession(client: Client): Session {
  return new Session(client, { timeoutMs: Math.max(client.lockTtlMs, minCallMs), background: true });
}

/** One task's way to the store. It retries calls, bounds every wait, and can be cancelled. */
export class Session {
  readonly timeoutMs: number;
  private readonly timers: "foreground" | "background";
  /** Calls are left to the batcher's own limit, unless ours is shorter or a signal may cut them off. */
  private readonly guardsCalls: boolean;
  private readonly stopWatching: (() => void) | undefined;
  private reason: (() => unknown) | undefined;
  private guarded: Set<(error: unknown) => void> | undefined;

  constructor(
    readonly client: Client,
    { timeoutMs, signal, background }: Patience = { timeoutMs: defaultTimeoutMs },
  ) {
    this.timeoutMs = timeoutMs;
    this.timers = background ? "background" : "foreground";
    this.guardsCalls = signal !== undefined || (timeoutMs < requestTimeoutMs && !background);
    if (signal?.aborted) this.reason = () => aborted(signal);
    else if (signal) this.stopWatching = onAbort(signal, () => this.onAborted(aborted(signal)));
  }

  /** The owner of the session may have more to do than cancel it. */
  onAborted = (error: PercolatorError): void => this.cancel(() => error);

  /** From now on, calls and waits throw. The error is made only if someone needs it, since most sessions just end. */
  cancel(reason: () => unknown): void {
    if (this.reason) return;
    this.reason = reason;
    this.stopWatching?.();
    for (const reject of this.guarded ?? []) reject(reason());
  }

  check(): void {
    if (this.reason) throw this.reason();
  }

  /** Gives up on `work` when the session is cancelled, or with `late()` after `limitMs`. */
  guard<T>(work: Promise<T>, limit?: { limitMs: number; late(): unknown }): Promise<T> {
    return new Promise((resolve, reject) => {
      this.guarded ??= new Set();
      const end = (): void => {
        cancelTimer?.();
        this.guarded?.delete(fail);
      };
      const fail = (error: unknown): void => {
        end();
        reject(error);
      };
      const cancelTimer = limit && this.client.runtime.timer(limit.limitMs, this.timers, () => fail(limit.late()));
      this.guarded.add(fail);
      work.then((value) => {
        end();
        resolve(value);
      }, fail);
      if (this.reason) fail(this.reason());
    });
  }

  sleep(delayMs: number): Promise<void> {
    return this.guard(new Promise((resolve) => this.client.runtime.timer(delayMs, this.timers, resolve)));
  }

  /** One try of a call. It joins the batch that is open now. */
  once<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    const { batcher } = this.client;
    return this.reason || this.guardsCalls ? this.attempt(() => batcher.send(operation)) : batcher.send(operation);
  }

  /** Tries a call until it is answered. It must be harmless to repeat. */
  call<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.persist(() => this.client.batcher.send(operation));
  }

  /** As `call`, for an operation that many tasks send alike. */
  share<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.persist(() => this.client.batcher.share(operation));
  }

  /** Removes a record unless it has changed since it was read. */
  remove({ row, column, revision }: Key & { revision: Revision }): Promise<boolean> {
    return this.call({ kind: "remove", row, column, expected: revision });
  }

  async *pages(first: Scan | ScanRow): AsyncGenerator<Page["records"]> {
    for (let scan = first; ; ) {
      const { records, more } = await this.call(scan);
      yield records;
      if (!more) return;
      scan = scanAfter(scan, records.at(-1) as Key);
    }
  }

  timestamp(onRetry?: () => void): Promise<Timestamp> {
    let tries = 0;
    return this.persist(() => {
      if (tries++ > 0) onRetry?.();
      return this.client.oracle.next();
    });
  }

  /** The control record as of some moment after every answer so far. An ordered store sends it with each batch. */
  control(): Control | Promise<Control> {
    return this.client.batcher.ordered ? this.client.control.latest : this.readControl();
  }

  async readControl(): Promise<Control> {
    return this.client.control.accept(await this.share(getControl));
  }

  /** Applies `change` until it has nothing left to do, which also covers a swap whose answer was lost. */
  async updateControl(change: (control: Control) => Partial<Control> | undefined): Promise<Control> {
    for (const wait = new Wait(this); ; wait.lostRace(() => "the control record")) {
      const record = await this.call(getControl);
      this.client.control.accept(record);
      const control = decodeControl(record);
      const changes = change(control);
      if (!changes) return control;
      const value = encodeJson({ ...control, ...changes, version: control.version + 1 });
      await this.call({ kind: "swap", ...controlKey, expected: record?.revision, value });
    }
  }

  /** Throws unless everything that was read so far at `ts` is known to have been safe from collection. */
  async checkSafePoint(ts: Timestamp, what: () => string): Promise<Control> {
    const control = await this.control();
    if (ts >= control.safePoint) return control;
    this.client.telemetry.count("tooOld");
    const fault = `Cannot ${what()}: timestamp ${ts} is below the collector's safe point ${control.safePoint}`;
    throw new PercolatorError("SNAPSHOT_TOO_OLD", `${fault}. Start again, or raise retentionMs.`);
  }

  /** One try of anything that the store answers. */
  attempt<T>(send: () => Promise<T>): Promise<T> {
    if (this.reason) return Promise.reject(this.reason());
    if (!this.guardsCalls) return send();
    const limitMs = Math.max(this.timeoutMs, minCallMs);
    return this.guard(send(), { limitMs, late: () => unanswered(limitMs) });
  }

  private persist<T>(send: () => Promise<T>): Promise<T> {
    const wait = new Wait(this);
    const retry = (error: unknown): Promise<T> => wait.afterFailure(error).then(() => this.attempt(send).catch(retry));
    return this.attempt(send).catch(retry);
  }
}
