import type { Operation } from "../contract.js";
import { keyRange } from "../key-range.js";
import { maxPageBytes } from "../remote/batch.js";
import { storedKey } from "./layout.js";
import type { Program } from "./steps.js";
import { type Change, Wave } from "./wave.js";

type Read = Exclude<Operation, Change>;

/**
 * The steps that run a batch in its order. From its first change to its last it holds the namespace's lock, in one
 * transaction. Reads before and after take no lock: a commit shows all at once, and only when it is on disk.
 */
export function programOf(namespace: string, operations: readonly Operation[]): Program {
  const [first, last] = [operations.findIndex(isChange), operations.findLastIndex(isChange)];
  // The whole answer is one string, so the scans share the room of one page.
  const pageBytes = Math.ceil(maxPageBytes / operations.filter((operation) => "limit" in operation).length);
  const program: Program = [["begin", []]];
  let wave: Wave | undefined;
  const endWave = (): void => {
    program.push(...(wave?.steps() ?? []));
    wave = undefined;
  };
  for (const [place, operation] of operations.entries()) {
    const op = place + 1;
    if (place === first) program.push(["lock", [{ op, number: last + 1 }]]);
    if (isChange(operation)) {
      if (!wave?.admits(operation)) endWave();
      wave ??= new Wave(namespace);
      wave.add(op, operation);
    } else {
      endWave();
      addRead(program, namespace, op, operation, pageBytes);
    }
    if (place !== last) continue;
    endWave();
    program.push(["commit", []]);
    if (op < operations.length) program.push(["begin", []]);
  }
  return program;
}

export function isChange(operation: Operation): operation is Change {
  const { kind } = operation;
  return kind === "atomic" || kind === "swap" || kind === "put" || kind === "remove" || kind === "increment";
}

function addRead(program: Program, namespace: string, op: number, read: Read, pageBytes: number): void {
  switch (read.kind) {
    case "get": {
      const item = { op, key: storedKey(namespace, read) };
      const previous = program.at(-1);
      if (previous?.[0] === "get") previous[1].push(item);
      else program.push(["get", [item]]);
      break;
    }
    case "scan":
    case "scanRow": {
      const { start, end } = keyRange(read);
      const range = { op, key: storedKey(namespace, start), payload: storedKey(namespace, end) };
      // One record more tells whether the range goes on.
      const item = { ...range, number: read.limit + 1, bound: read.keysOnly ? -1 : pageBytes };
      program.push([read.reverse ? "reverse" : "scan", [item]]);
      break;
    }
    case "count":
    case "time":
      program.push([read.kind, [{ op }]]);
  }
}
