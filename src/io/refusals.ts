import { isError, WriteRefused } from "../base/errors.js";
import type { Listener } from "../base/listener.js";
import { space } from "../encoding/cell.js";
import type { Answer, Key, Operation } from "../store/contract.js";
import { isRead, needsRoom } from "../store/room.js";

/** The library's own records are few and small, and nobody could collect without them. */
export function withUrgency(operation: Operation): Operation {
  const isOwn = (operation.kind === "put" || operation.kind === "swap") && operation.row[0] === space.meta;
  return isOwn ? { ...operation, essential: true } : operation;
}

/** A store that refuses a batch is taken to mean the operations that ask the most of it. */
function demandOf(operation: Operation): number {
  if (isRead(operation)) return 0;
  return needsRoom(operation) ? 2 : 1;
}

/**
 * Says which operations of a batch deserve another try at once, having been refused only for their company.
 * In an ordered batch no write may have been applied, and all the rest go again, so that they keep their order.
 */
export function bystanders(
  operations: readonly Operation[],
  answers: readonly (Answer | Error)[],
  ordered: boolean,
): boolean[] {
  const demands = operations.map(demandOf);
  const isRefused = (at: number): boolean => answers[at] instanceof WriteRefused;
  if (ordered && demands.some((demand, at) => demand > 0 && !isRefused(at))) throw answers.find(isError);
  const most = demands.reduce((most, demand, at) => (isRefused(at) ? Math.max(most, demand) : most), 0);
  if (ordered && most === 0) throw answers.find(isError);
  return demands.map((demand, at) => demand < most && (ordered || isRefused(at)));
}

/** A refusal's promise holds for the operation that it answers, not for a whole batch. */
export function inDoubt(error: unknown): unknown {
  return error instanceof WriteRefused ? new Error(error.message, { cause: error }) : error;
}

/** Tells the records that a task's swaps may have changed from those at which the store refused every one. */
export class SentSwaps {
  private readonly unrefused: Key[] = [];

  mayHaveChanged(key: Key): boolean {
    return this.unrefused.some(({ row, column }) => row === key.row && column === key.column);
  }

  /** An atomic operation counts for its first swap. */
  watch<T>(operation: Operation, listener: Listener<T>): Listener<T> {
    const swap = operation.kind === "atomic" ? operation.swaps[0] : operation;
    if (swap?.kind !== "swap") return listener;
    this.unrefused.push(swap);
    return {
      resolve: (answer) => listener.resolve(answer),
      reject: (error) => {
        if (error instanceof WriteRefused) this.unrefused.splice(this.unrefused.indexOf(swap), 1);
        listener.reject(error);
      },
    };
  }
}
