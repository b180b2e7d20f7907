import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import type { CellChange, Database, Transaction, Worker } from "../index.js";
import { observer, PercolatorError, table } from "../index.js";
import { capture } from "./capture.js";
import { inTurn } from "./in-turn.js";
import type { RecipeWorkerOptions } from "./worker-options.js";

export interface Delivery<Message> {
  readonly key: string;
  /** Counts the key's messages from 1, in commit order, with no gaps. */
  readonly sequence: number;
  /** Unique to the message, and the same each time that it is delivered. */
  readonly idempotencyKey: string;
  readonly message: Message;
  /** Aborts at the worker's `timeoutMs`, or its end. */
  readonly signal: AbortSignal;
}

/** Side effects that happen only if their transaction commits: at least once, and in order for each key. */
export interface Outbox<Message> {
  /** Transactions that enqueue under one key conflict, which is what puts them in order. */
  enqueue(tx: Transaction, key: string, message: Message): Promise<void>;
  /** Starts delivering. While `deliver` throws, its key waits; by default it is tried again without end. */
  startWorker(
    db: Database,
    deliver: (delivery: Delivery<Message>) => unknown,
    options?: RecipeWorkerOptions,
  ): Promise<Worker>;
}

/** Defines an outbox, stored in the tables `name` and `name.messages`. */
export function outbox<Message>(name: string): Outbox<Message> {
  const positions = table<{ enqueued: number; delivered: number }>(name);
  const messages = table<Record<string, { idempotencyKey: string; message: Message }>>(`${name}.messages`);
  const after = (key: string, position: unknown = 0): number => {
    if (Number.isSafeInteger(position)) return (position as number) + 1;
    const fault = `Outbox "${name}" keeps its positions in the table of that name, and row ${inspect(key)} holds other data`;
    throw new PercolatorError("INVALID_ARGUMENT", `${fault}. Give the outbox another name.`);
  };

  return {
    enqueue(tx, key, message) {
      const write = capture(tx, messages, key, "next", { idempotencyKey: randomUUID(), message });
      return inTurn(tx, async () => {
        const sequence = after(key, await tx.get(positions, key, "enqueued"));
        write(String(sequence));
        tx.set(positions, key, "enqueued", sequence);
      });
    },

    async startWorker(db, deliver, { version, ...options } = {}) {
      if (typeof deliver !== "function") {
        throw new PercolatorError("INVALID_ARGUMENT", `The worker of outbox "${name}" needs a function that delivers.`);
      }
      // One message a run, so that a failure or a crash repeats that one alone.
      const deliverNext = async (tx: Transaction, change: CellChange<{ enqueued: number }>): Promise<void> => {
        const { row: key, value = 0, signal } = change;
        // The lock keeps other live workers off this key during the call.
        const sequence = after(key, await tx.getForUpdate(positions, key, "delivered"));
        const next = await tx.get(messages, key, String(sequence));
        if (!next) return;
        // The signal is not enumerable, so that a delivery can be sent or stored as plain data.
        await deliver(Object.defineProperty({ key, sequence, ...next, signal }, "signal", { enumerable: false }));
        tx.delete(messages, key, String(sequence));
        tx.set(positions, key, "delivered", sequence);
        if (sequence < value) tx.notify(positions, key, "enqueued");
      };
      // The lock is enough. A serializable run would deliver again whenever a message was enqueued meanwhile.
      const delivering = observer(`${name}.deliver`, positions, "enqueued", deliverNext, {
        version,
        isolation: "snapshot",
      });
      return db.startWorker([delivering], { ...options, maxAttempts: options.maxAttempts ?? Infinity });
    },
  };
}
