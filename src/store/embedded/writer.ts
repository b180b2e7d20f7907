import { Worker } from "node:worker_threads";
import { ignore } from "../../base/errors.js";
import { limitTimer, systemRuntime } from "../../base/runtime.js";
import {
  type Failure,
  type PackedWrites,
  type Reply,
  type ThreadSettings,
  writerThreadSource,
} from "./writer-thread.js";

/** Longer than any sync should take. */
export const stallMs = 5000;

export const stalled: Failure = {
  message: `no write has ended for ${stallMs / 1000} s; a stopped process may hold the write lock, or the disk is stalled`,
};

/**
 * The thread that takes LMDB's write lock. On the caller's thread, waiting for the lock would block the event loop,
 * and a busy event loop would keep the lock from other processes.
 */
export class Writer {
  private static readonly running = new Set<Writer>();
  private static readonly haltAll = (): void => {
    for (const writer of Writer.running) writer.halt();
  };

  /** Rejects with a `Failure` if the files cannot be opened. */
  readonly started: Promise<unknown>;
  private readonly worker: Worker;
  private readonly state = new Int32Array(new SharedArrayBuffer(8));
  private readonly waiting: ((reply: Reply) => void)[] = [];
  private lastReply: Promise<unknown> = Promise.resolve();
  private isStalled = false;
  private cancelStall: () => void = ignore;
  private ended: Failure | undefined;

  constructor(settings: Omit<ThreadSettings, "state">) {
    const workerData: ThreadSettings = { ...settings, state: this.state };
    this.worker = new Worker(writerThreadSource, { eval: true, workerData, execArgv: [] });
    this.worker.on("message", (reply: Reply) => this.deliver(reply));
    this.worker.on("error", (error) => this.end(error));
    this.worker.on("exit", () => this.end({ message: "the store is closed" }));
    if (Writer.running.size === 0) process.on("exit", Writer.haltAll);
    Writer.running.add(this);
    this.started = this.nextReply();
  }

  /** Resolves once the writes are on disk, or rejects with a `Failure`. */
  write(writes: PackedWrites): Promise<Float64Array> {
    if (this.ended) return Promise.reject(this.ended);
    // Retries must not pile up behind a write that does not end.
    if (this.isStalled) return Promise.reject(stalled);
    this.worker.postMessage(writes, [writes.numbers.buffer, writes.bytes.buffer]);
    return this.nextReply();
  }

  /** Lets the writes under way end. The thread's files close with it. */
  async close(): Promise<void> {
    this.ended ??= { message: "the store is closed" };
    await this.lastReply;
    this.worker.ref();
    await this.worker.terminate();
  }

  private nextReply(): Promise<Float64Array> {
    if (this.waiting.length === 0) {
      this.watchForStall();
      this.worker.ref();
    }
    const result = new Promise<Float64Array>((resolve, reject) => {
      this.waiting.push((reply) => ("message" in reply ? reject(reply) : resolve(reply)));
    });
    this.lastReply = result.catch(ignore);
    return result;
  }

  private deliver(reply: Reply): void {
    this.isStalled = false;
    this.cancelStall();
    this.waiting.shift()?.(reply);
    if (this.waiting.length > 0) this.watchForStall();
    else this.worker.unref();
  }

  private watchForStall(): void {
    this.cancelStall = limitTimer(systemRuntime, stallMs, "background", () => (this.isStalled = true));
  }

  private end(reason: Failure): void {
    this.ended ??= reason;
    while (this.waiting.length > 0) this.deliver(reason);
    Writer.running.delete(this);
    if (Writer.running.size === 0) process.off("exit", Writer.haltAll);
  }

  /** Blocks until the thread is outside LMDB, and keeps it out. */
  private halt(): void {
    Atomics.store(this.state, 1, 1);
    while (Atomics.load(this.state, 0) === 1) Atomics.wait(this.state, 0, 1);
  }
}
