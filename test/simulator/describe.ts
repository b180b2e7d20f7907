import { type Cell, cellOfKey, space } from "../../src/encoding/cell.js";
import { decodeHead } from "../../src/encoding/head-record.js";
import { clientsRow, controlKey, observerOfAckTable, parsePartKey } from "../../src/encoding/keys.js";
import type { Head, Lock } from "../../src/protocol/head.js";
import type { Answer, Atomic, Key, Operation, Page, StoredRecord } from "../../src/store/contract.js";
import { withStamp } from "../../src/store/stamp.js";
import type { Operation as Seen } from "../checker/history.js";
import { show } from "../checker/history.js";

/** A store call as the trace shows it, and as a fault's `on` matches it: `swap head r0001/a {lock 7 put}`. */
export function describeCall(operation: Operation): string {
  switch (operation.kind) {
    case "increment":
    case "count":
    case "time":
      return operation.kind;
    case "atomic":
      return describeAtomic(operation);
    case "scan":
      return `scan ${describeKey(operation.start, true)}`;
    case "scanRow":
      return `scan ${describeKey({ row: operation.row, column: operation.start }, true)}`;
    case "get":
    case "remove":
      return `${operation.kind} ${describeKey(operation)}`;
    case "put":
    case "swap":
      return `${verbOf(operation)} ${describeKey(operation)} ${describeValue(operation, operation.value)}`.trimEnd();
  }
}

/** Stands for the commitTs that the store has yet to give. */
const unstamped = 2 ** 40;

function describeAtomic({ swaps, puts, guards, ranges }: Atomic): string {
  const heads = swaps.map((swap) => `${describeKey(swap)} ${describeValue(swap, withStamp(swap.value, unstamped))}`);
  const writes = [...heads, ...puts.map((put) => describeKey(put))].join(", ").replaceAll(`→${unstamped}`, "→?");
  const checks = [
    ...guards.map((guard) => describeKey(guard)),
    ...ranges.map(({ records }) => `a range of ${records.length}`),
  ];
  return `atomic ${writes} if ${checks.join(", ")}`;
}

/** A call that faults are matched against. It is described at most once, and only for a pattern with its verb. */
export class Described {
  private text: string | undefined;

  constructor(private readonly operation: Operation) {}

  matches(pattern: RegExp): boolean {
    if (!verbsOf(pattern).includes(verbOf(this.operation))) return false;
    this.text ??= describeCall(this.operation);
    return pattern.test(this.text);
  }
}

const verbs = ["increment", "count", "time", "atomic", "scan", "get", "remove", "put", "swap", "create"];
const verbsByPattern = new WeakMap<RegExp, string[]>();

/** A pattern that starts with one verb or a choice of verbs can match no other. */
function verbsOf(pattern: RegExp): string[] {
  let named = verbsByPattern.get(pattern);
  if (!named) {
    named = /^\^\(?([a-z|]+)\)? [^|]*$/.exec(pattern.source)?.[1].split("|") ?? verbs;
    verbsByPattern.set(pattern, named);
  }
  return named;
}

function verbOf(operation: Operation): string {
  if (operation.kind === "scanRow") return "scan";
  return operation.kind === "swap" && operation.expected === undefined ? "create" : operation.kind;
}

/** The kind of a call, whichever cell it is for: `head write swap cell`. */
export function siteOf(operation: Operation): string {
  if (operation.kind === "increment" || operation.kind === "count" || operation.kind === "time") return operation.kind;
  if (operation.kind === "atomic") return "head write atomic";
  const { row } = operation.kind === "scan" ? operation.start : operation;
  const verb = verbOf(operation);
  if (row[0] === space.meta) return `meta ${verb} ${row}`;
  const access = verb === "get" || verb === "scan" ? "read" : "write";
  if (row[0] !== space.heads) return `other ${access} ${verb} ${row[0]}`;
  const table = observerOfAckTable(row.slice(1)) === undefined ? "cell" : "ack";
  const lock = operation.kind === "swap" && decodeHead(operation.value, cellOfKey(operation)).lock;
  if (!lock) return `head ${access} ${verb} ${table}`;
  return `head lock ${verb} ${table} ${lock.primary ? "secondary" : "primary"} ${lock.pushed || lock.seals > 0}`;
}

/** Leases, presence and the like, which are written all the time. */
export function isRoutine({ row }: Key): boolean {
  return row[0] === space.meta;
}

export function readsLeases(operation: Operation): boolean {
  return operation.kind === "scanRow" && operation.row === clientsRow;
}

export function describeAnswer(operation: Operation, answer: Answer | Error): string {
  switch (operation.kind) {
    case "increment":
    case "count":
    case "time":
      return String(answer);
    case "atomic":
      return String(answer ?? "mismatch");
    case "get":
      return answer ? describeValue(operation, (answer as StoredRecord).value) || "found" : "absent";
    case "scan":
    case "scanRow": {
      const { records, more } = answer as Page;
      const found = records.map((record) => `${describeKey(record)} ${describeValue(record, record.value)}`.trimEnd());
      return `[${found.join(", ")}${more ? ", …" : ""}]`;
    }
    default:
      return answer ? "ok" : "mismatch";
  }
}

const spaceOf = new Map(Object.entries(space).map(([name, letter]) => [letter as string, name]));

export function describeKey(key: Key, isBound = false): string {
  const kind = spaceOf.get(key.row[0]);
  if (kind === "heads") return `head ${describeCell(cellOfKey(key))}`;
  if (kind === "graves") return `grave ${describeCell(cellOfKey(key))}`;
  if (kind === "meta") return `${key.row.slice(1)} ${key.column}`.trimEnd();
  if (isBound || kind === "notifications" || kind === "reminders")
    return `${kind} ${printable(`${key.row.slice(1)}/${key.column}`)}`;
  const { cell, ts } = parsePartKey(key);
  return `${kind} ${describeCell(cell)}@${ts}`;
}

function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, "·");
}

export function describeCell({ table, row, column }: Omit<Cell, "key" | "id">): string {
  return printable(`${table === "lists" ? "" : `${table}/`}${row}/${column}`);
}

function describeValue(key: Key, value: Uint8Array): string {
  if (key.row === controlKey.row)
    return String(
      Buffer.from(value)
        .toString()
        .match(/"(safePoint|pruneBelow|buryBelow)":\d+/g) ?? "",
    );
  return key.row[0] === space.heads || key.row[0] === space.graves
    ? describeHead(decodeHead(value, cellOfKey(key)))
    : "";
}

function describeHead({ lock, writes, fence }: Head): string {
  const written = writes.map(({ change, startTs, commitTs, recovered }) => {
    return `${change.kind} ${startTs}→${commitTs}${recovered ? " recovered" : ""}`;
  });
  return `{${[...(lock ? [describeLock(lock)] : []), ...written, ...(fence ? [`fence ${fence}`] : [])].join("; ")}}`;
}

function describeLock({ startTs, change, primary, secondaries, pushed, seals }: Lock): string {
  const notes = [
    primary && `of ${describeCell(primary)}`,
    secondaries && "async",
    pushed && "pushed",
    seals && "sealed",
  ];
  return [`LOCKED ${startTs}`, change.kind, ...notes.filter(Boolean)].join(" ");
}

export function describeSeen(operation: Seen): string {
  if (operation.kind === "scan") {
    const found = operation.found.map(([cell, list]) => `${cell}=${show(list)}`);
    return `scan ${operation.start}..${operation.end} (${found.join(" ")})`;
  }
  return `${operation.kind === "read" && operation.locking ? "lock" : operation.kind} ${operation.cell}=${show(operation.list)}`;
}
