import { bucketOf } from "../../base/hash.js";
import type { Atomic, Count, Get, Increment, Operation, Put, Remove, Scan, ScanRow, Swap } from "../contract.js";
import { undeclared } from "../undeclared.js";

export type Write = Put | Swap | Remove;

/** Operations of one kind that a bucket runs together. `positions` are theirs in the batch. */
export type Step = { readonly positions: number[] } & (
  | { readonly kind: "get"; readonly operations: (Get | Count)[] }
  | { readonly kind: "write"; readonly operations: Write[] }
  | { readonly kind: "atomic"; readonly operations: Atomic[] }
  | { readonly kind: "increment"; readonly operations: [Increment] }
  | { readonly kind: "scan"; readonly operations: [Scan | ScanRow] }
);

const stepKinds = {
  get: "get",
  count: "get",
  put: "write",
  swap: "write",
  remove: "write",
  atomic: "atomic",
  increment: "increment",
  scan: "scan",
  scanRow: "scan",
} as const;

/** Splits a batch into each bucket's steps, and leaves out `time`. With one bucket they keep the batch's order. */
export function plan(operations: readonly Operation[], buckets: number): Map<number, Step[]> {
  const stepsByBucket = new Map<number, Step[]>();
  function add(bucket: number, operation: Exclude<Operation, { kind: "time" }>, position: number): void {
    const kind = stepKinds[operation.kind];
    let steps = stepsByBucket.get(bucket);
    if (!steps) {
      steps = [];
      stepsByBucket.set(bucket, steps);
    }
    const open = buckets === 1 ? steps[steps.length - 1] : steps.find((step) => step.kind === kind);
    if (open?.kind === kind && kind !== "increment" && kind !== "scan") {
      open.positions.push(position);
      (open.operations as Operation[]).push(operation);
    } else {
      steps.push({ kind, positions: [position], operations: [operation] } as Step);
    }
  }
  operations.forEach((operation, position) => {
    if (operation.kind === "time") return;
    if (buckets === 1 || operation.kind === "increment" || operation.kind === "count") add(0, operation, position);
    else if (operation.kind === "atomic") throw undeclared("atomic");
    else if (operation.kind !== "scan") add(bucketOf(operation.row, buckets), operation, position);
    else for (let bucket = 0; bucket < buckets; bucket++) add(bucket, operation, position);
  });
  return stepsByBucket;
}
