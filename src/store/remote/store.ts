import { ignore, messageOf, PercolatorError } from "../../base/errors.js";
import { atMost, systemRuntime } from "../../base/runtime.js";
import type { ConnectOptions, ServerAddress, Store } from "../contract.js";
import { type Requests, runBatch } from "./batch.js";

/** A driver's client, aimed at one table or collection. */
export interface Connection extends Requests {
  /** Checks the server's settings, and creates the table or collection. Gives where it was reached. */
  prepare(options: ConnectOptions): Promise<ServerAddress | undefined>;
  /** Whether the error is a missing right, which no retry cures. */
  isDenied(error: Error): boolean;
  close(): Promise<void>;
}

/** A store on a database that spreads a batch over many servers, in no order. */
export function remoteStore(name: string, maxKeyBytes: number, open: () => Promise<Connection>): Store {
  let connection: Promise<Connection> | undefined;
  const running = new Set<AbortController>();
  const closed = (): Error => new PercolatorError("CLOSED", `The ${name} store is closed, or was never connected`);
  return {
    async connect(options) {
      try {
        connection ??= open().catch((error: unknown) => {
          connection = undefined;
          throw error;
        });
        const server = await (await connection).prepare(options);
        return { maxKeyBytes, ordered: false, optional: ["count", "time"], server };
      } catch (cause) {
        if (cause instanceof PercolatorError) throw cause;
        throw new PercolatorError("STORE_UNAVAILABLE", `Cannot connect to ${name}: ${messageOf(cause)}`, { cause });
      }
    },
    async run(namespace, operations) {
      if (!connection) throw closed();
      const stop = new AbortController();
      running.add(stop);
      try {
        const opened = await connection;
        const answers = await runBatch(opened, namespace, operations, stop);
        return answers.map((answer) =>
          answer instanceof Error && opened.isDenied(answer) ? denied(name, answer) : answer,
        );
      } finally {
        running.delete(stop);
      }
    },
    async close() {
      for (const stop of running) stop.abort(closed());
      const closing = connection;
      connection = undefined;
      await (await closing?.catch(ignore))?.close();
    },
  };
}

export function denied(name: string, cause: unknown): PercolatorError {
  const cure = `Grant the rights in docs/stores/${name.toLowerCase()}.md`;
  const message = `${name} denies this account something that the library needs. ${cure}: ${messageOf(cause)}`;
  return new PercolatorError("INVALID_ARGUMENT", message, { cause });
}

/** How long `connect` waits for a server's first answer. */
export const reachTimeoutMs = 4500;

/** Bounds a first request as a whole: drivers' own timeouts leave out name and credential look-ups. */
export async function reach<T>(request: Promise<T>): Promise<T> {
  await atMost(systemRuntime, reachTimeoutMs, request);
  return Promise.race([request, Promise.reject(new Error(`no answer within ${reachTimeoutMs} ms`))]);
}
