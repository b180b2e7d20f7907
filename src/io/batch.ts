import { type Listener, tell } from "../base/listener.js";
import {
  type Answer,
  type Atomic,
  type Get,
  maxBatchBytes,
  maxBatchOperations,
  type Operation,
} from "../store/contract.js";
import { withUrgency } from "./refusals.js";

/** In an ordered store, a batch's timestamps follow its writes and precede its reads. */
function phaseOf({ kind }: Operation): number {
  if (kind === "swap" || kind === "put" || kind === "remove" || kind === "atomic") return 0;
  return kind === "increment" || kind === "count" ? stampPhase : 2;
}

export const stampPhase = 1;

/** It leaves room for a reading of the counter, and for the trailer. */
const maxRecords = maxBatchOperations - 2;

/** What an atomic operation adds to its batch. */
export function sizeOf({ guards, ranges, swaps, puts }: Atomic): { records: number; bytes: number } {
  const size = { records: guards.length + swaps.length + puts.length, bytes: 0 };
  for (const { records } of ranges) size.records += 1 + records.length;
  for (const { value } of swaps) size.bytes += value.length;
  for (const { value } of puts) size.bytes += value.length;
  return size;
}

export class Call {
  readonly phase: number;

  /** `position` counts the calls of its batch that were made before it. */
  constructor(
    readonly operation: Operation,
    public listener: Listener<Answer>,
    readonly position: number,
  ) {
    this.phase = phaseOf(operation);
  }

  join(listener: Listener<Answer>): void {
    if (this.listener instanceof Audience) this.listener.listeners.push(listener);
    else this.listener = new Audience([this.listener, listener]);
  }
}

/** The callers who share one call. */
class Audience implements Listener<Answer> {
  constructor(readonly listeners: Listener<Answer>[]) {}

  resolve(answer: Answer): void {
    for (const listener of this.listeners) tell(listener, answer);
  }

  reject(error: unknown): void {
    for (const listener of this.listeners) listener.reject(error);
  }
}

/** The calls of one request. */
export class Batch {
  calls: Call[] = [];
  cancelTimer: (() => void) | undefined;
  /** Among those in flight. */
  slot = -1;
  private records = 0;
  private bytes = 0;
  private inOrder = true;
  private shared: Map<Operation | string, Call> | undefined;

  get isFull(): boolean {
    return this.records >= maxRecords || this.bytes > maxBatchBytes;
  }

  hasRoomFor(operation: Atomic): boolean {
    return this.records + sizeOf(operation).records <= maxRecords;
  }

  add(operation: Operation, listener: Listener<Answer>): Call {
    const { calls } = this;
    const call = new Call(operation, listener, calls.length);
    if (calls.length > 0 && (calls[calls.length - 1] as Call).phase > call.phase) this.inOrder = false;
    calls.push(call);
    const size = operation.kind === "atomic" ? sizeOf(operation) : undefined;
    this.records += size?.records ?? 1;
    if (size) this.bytes += size.bytes;
    else if (operation.kind === "swap" || operation.kind === "put") this.bytes += operation.value.length;
    else if (operation.kind === "get") this.bytes += operation.expectedBytes ?? 0;
    return call;
  }

  share(operation: Operation, listener: Listener<Answer>): void {
    this.shared ??= new Map();
    const key = operation.kind === "get" && this.isFirstOfRow(operation) ? operation.row : operation;
    const call = this.shared.get(key);
    if (call) call.join(listener);
    else this.shared.set(key, this.add(operation, listener));
  }

  /** Puts the calls in the order in which they are sent. */
  operations(): Operation[] {
    const { calls } = this;
    if (!this.inOrder) {
      this.calls = [];
      for (let phase = 0; phase < 3; phase++) for (const call of calls) if (call.phase === phase) this.calls.push(call);
    }
    const operations: Operation[] = [];
    for (const call of this.calls) operations.push(withUrgency(call.operation));
    return operations;
  }

  reject(error: unknown): void {
    for (const call of this.calls) call.listener.reject(error);
  }

  /** The first record that is read of each row is known by that row, since an id would cost half of what sharing saves. */
  private isFirstOfRow({ row, column }: Get): boolean {
    const first = this.shared?.get(row)?.operation as Get | undefined;
    return !first || first.column === column;
  }
}
