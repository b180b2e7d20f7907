// The argument of the script, whose comments say what each step takes.
import type { Atomic, Count, Get, Guard, Key, Put, Revision, Scan, ScanRow } from "../contract.js";
import { keyRange } from "../key-range.js";
import { Packer } from "./packer.js";
import type { Step, Write } from "./plan.js";
import { fieldOf, revisionSource } from "./record.js";
import { counterField } from "./script.js";

/** A reply shows only once it is whole, so on a slow link a longer one would pass for silence. */
const pageBytes = 512 * 1024;
const packer = new Packer();
const newRevision = revisionSource();

/** Also puts into `answers` what each write is to answer should it match. */
export function packRequest(steps: readonly Step[], buckets: number, answers: unknown[]): Buffer {
  return packer.pack(() => {
    for (const step of steps) {
      packer.string(step.kind);
      switch (step.kind) {
        case "get":
          packer.list(step.operations.length);
          for (const read of step.operations) packer.string(fieldRead(read));
          break;
        case "write":
          packer.list(3 * step.operations.length);
          step.operations.forEach((write, at) => {
            answers[step.positions[at] as number] = packWrite(write);
          });
          break;
        case "atomic":
          packAtomics(step.operations);
          break;
        case "increment":
          packer.list(1);
          packer.string(String(step.operations[0].amount));
          break;
        case "scan":
          packScan(step.operations[0], buckets);
      }
    }
  });
}

export function fieldRead(read: Get | Count): string {
  return read.kind === "get" ? fieldOf(read) : counterField;
}

function packWrite(write: Write): Revision | true {
  if (write.kind === "remove") {
    packUnwritten(write, write.expected);
    return true;
  }
  const revision = newRevision();
  packWritten(write, write.kind === "put" || write.expected, revision);
  return revision;
}

/** A revision, `undefined` for absent, or `true` for any. */
type Expected = Guard["expected"] | true;

function packCheck(key: Key, expected: Expected): void {
  packer.string(fieldOf(key));
  if (typeof expected === "string") packer.string(expected);
  else packer.flag(expected === true);
}

function packUnwritten(key: Key, expected: Expected): void {
  packCheck(key, expected);
  packer.flag(false);
}

function packWritten(write: Omit<Put, "kind">, expected: Expected, revision: Revision): void {
  packCheck(write, expected);
  packer.string(revision, write.value);
}

function packAtomics(atomics: readonly Atomic[]): void {
  let recordCount = 0;
  packer.list(2);
  packer.list(4 * atomics.length);
  for (const { counterAtLeast, amount, ranges, guards, swaps, puts } of atomics) {
    packer.number(counterAtLeast);
    packer.number(amount);
    if (ranges.length === 0) packer.flag(false);
    else packer.list(3 * ranges.length);
    for (const { start, end, records } of ranges) {
      for (const bound of boundsOf(start, end)) packer.string(bound);
      packer.number(records.length);
      recordCount += records.length;
    }
    recordCount += guards.length + swaps.length + puts.length;
    packer.number(3 * recordCount);
  }
  packer.list(3 * recordCount);
  for (const { ranges, guards, swaps, puts } of atomics) {
    // No key is written twice, so one revision serves them all.
    const revision = newRevision();
    for (const { records } of ranges) for (const record of records) packUnwritten(record, record.revision);
    for (const guard of guards) packUnwritten(guard, guard.expected);
    for (const swap of swaps) packWritten(swap, swap.expected, revision);
    for (const put of puts) packWritten(put, true, revision);
  }
}

function boundsOf(start: Key, end: Key): string[] {
  return [`[${fieldOf(start)}`, `(${fieldOf(end)}`];
}

function packScan(scan: Scan | ScanRow, buckets: number): void {
  const { start, end } = keyRange(scan);
  const bounds = boundsOf(start, end);
  // Rows spread evenly, so a little over its share from each bucket nearly always fills the page.
  const share = scan.kind === "scan" ? 1 / buckets : 1;
  const limit = Math.min(scan.limit, Math.ceil(1.5 * share * scan.limit) + 8);
  packer.list(6);
  for (const bound of scan.reverse ? bounds.reverse() : bounds) packer.string(bound);
  packer.flag(scan.reverse);
  packer.flag(scan.keysOnly);
  packer.string(String(limit));
  packer.string(String(Math.ceil(share * pageBytes)));
}
