import { once, setMaxListeners } from "node:events";
import { isError, messageOf, PercolatorError } from "../../base/errors.js";
import { atMost, systemRuntime } from "../../base/runtime.js";
import type { Answer, Answers, Get, Operation, Page, Put, Remove, Scan, ScanRow, Swap } from "../contract.js";
import { undeclared } from "../undeclared.js";

export type Write = Put | Swap | Remove;

/** What the requests of one batch have in common. */
export interface Batch {
  readonly namespace: string;
  /** Aborts when nobody waits for the answers any longer. */
  readonly signal: AbortSignal;
}

/** The requests that a database has to serve. Lists are answered in their own order. */
export interface Requests {
  readonly maxGets: number;
  readonly maxWrites: number;
  get(gets: Get[], batch: Batch): Promise<Answers["get"][]>;
  write(writes: Write[], batch: Batch): Promise<(Answers[Write["kind"]] | Error)[]>;
  scan(scan: Scan | ScanRow, batch: Batch): Promise<Page>;
  increment(amount: number, batch: Batch): Promise<number>;
  count(batch: Batch): Promise<number>;
  time(batch: Batch): Promise<number>;
}

/** A little under the library's own limit, so that a slow batch still hands over the answers that it has. */
export const batchTimeoutMs = 9000;

/** A page ends once its values pass this size, so that it crosses a slow link in time. */
export const maxPageBytes = 1024 * 1024;

/** Counted for each batch, so that a timestamp never queues behind another batch's thousand writes. */
const maxRequestsAtOnce = 64;

interface Request {
  /** Where its operations stand in the batch. */
  readonly places: number[];
  send(): Promise<(Answer | Error)[]>;
}

/**
 * Runs a batch as requests in parallel, until its time is up or `stop` aborts.
 * A request that fails or is late fails only its own operations.
 */
export async function runBatch(
  requests: Requests,
  namespace: string,
  operations: readonly Operation[],
  stop: AbortController,
): Promise<(Answer | Error)[]> {
  const { signal } = stop;
  setMaxListeners(0, signal);
  const answers = new Map<number, Answer | Error>();
  const planned = plan(requests, operations, { namespace, signal });
  const queue = planned.values();
  const drain = async (): Promise<void> => {
    for (const { places, send } of queue) {
      if (signal.aborted) return;
      const results = await send().catch((error: unknown) => places.map(() => asError(error)));
      for (const [at, place] of places.entries()) answers.set(place, results[at]);
    }
  };
  const drained = Promise.all(planned.slice(0, maxRequestsAtOnce).map(drain));
  await atMost(systemRuntime, batchTimeoutMs, Promise.race([drained, once(signal, "abort")]));
  if (answers.size < operations.length) {
    stop.abort(new PercolatorError("STORE_UNAVAILABLE", `The store did not answer within ${batchTimeoutMs} ms`));
  }
  // One that failed in part, as a scan of several partitions can, may have left calls under way.
  if ([...answers.values()].some(isError)) stop.abort();
  return operations.map((_, place) => (answers.has(place) ? answers.get(place) : signal.reason));
}

function plan(requests: Requests, operations: readonly Operation[], batch: Batch): Request[] {
  const singles: Request[] = [];
  const gets: [number, Get][] = [];
  const writes: [number, Write][] = [];
  for (const [place, operation] of operations.entries()) {
    switch (operation.kind) {
      case "increment":
        singles.push({ places: [place], send: async () => [await requests.increment(operation.amount, batch)] });
        break;
      case "count":
      case "time":
        singles.push({ places: [place], send: async () => [await requests[operation.kind](batch)] });
        break;
      case "atomic":
        singles.push({ places: [place], send: async () => [undeclared("atomic")] });
        break;
      case "scan":
      case "scanRow":
        singles.push({ places: [place], send: async () => [await requests.scan(operation, batch)] });
        break;
      case "get":
        gets.push([place, operation]);
        break;
      default:
        writes.push([place, operation]);
    }
  }
  return [
    ...singles,
    ...grouped(gets, requests.maxGets, (group) => requests.get(group, batch)),
    ...grouped(writes, requests.maxWrites, (group) => requests.write(group, batch)),
  ];
}

function grouped<O>(placed: [number, O][], size: number, send: (group: O[]) => Promise<(Answer | Error)[]>): Request[] {
  return Array.from({ length: Math.ceil(placed.length / size) }, (_, index) => {
    const group = placed.slice(index * size, (index + 1) * size);
    return { places: group.map(([place]) => place), send: () => send(group.map(([, operation]) => operation)) };
  });
}

/** Anything but an `Error` would pass for an answer. */
function asError(error: unknown): Error {
  return error instanceof Error ? error : new Error(messageOf(error));
}
