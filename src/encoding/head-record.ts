import { withWrite } from "../protocol/commit.js";
import {
  type CellName,
  type Change,
  deadlineOf,
  Head,
  InlinePut,
  type Lock,
  newestTs,
  Write,
} from "../protocol/head.js";
import type { Key, StoredRecord } from "../store/contract.js";
import { stampBytes, stampOf } from "../store/stamp.js";
import { ByteReader } from "./byte-reader.js";
import { ByteWriter } from "./byte-writer.js";
import { type Cell, describeCell } from "./cell.js";
import { corrupt, recordReader, seedOf } from "./record.js";

/** Stored: the numbers never change. */
const changeTag = { put: 0, "put-long": 1, delete: 2, lock: 3, deadline: 4 } as const;
const lockFlag = { present: 1, secondary: 2, async: 4, pushed: 8 } as const;

/** In place of a lock's flags: the head's newest write has the record's stamp as its commitTs. */
const stampedFlag = 16;

/** A client of format 1 would take a buried primary for one that never committed, so it must not read a secondary lock. */
export function encodeHead(head: Head, cell: Cell, format = 1): Uint8Array {
  const writer = new ByteWriter();
  writeHead(writer, head);
  if (format > 1 && head.lock?.primary) return writer.finishRecord(~cell.seed);
  return writer.finishRecord(seedFor(cell.seed, head.writes, head.lock?.change));
}

/** The lock that a damaged head seems to hold. It is good only for deciding to keep something. */
export function legibleLock(record: Uint8Array): Lock | undefined {
  try {
    return (record[0] ?? 0) & lockFlag.present ? readLock(new ByteReader(record)) : undefined;
  } catch {
    return undefined;
  }
}

/** A record with a deadline has its seed inverted, so that it fails the checksum of releases that know of none. */
function seedFor(seed: number, writes: readonly Write[], other?: Change): number {
  for (const { change } of writes) if (deadlineOf(change) < Infinity) return ~seed;
  return deadlineOf(other) < Infinity ? ~seed : seed;
}

/** The head with one more write, whose commitTs the store will add. Whoever rewrites the head spells it out. */
export function encodeStampedHead(head: Head, write: Pick<Write, "startTs" | "change">, cell: Cell): Uint8Array {
  const writer = new ByteWriter();
  writer.byte(stampedFlag);
  writer.uint(write.startTs);
  writeChange(writer, write.change);
  writeHead(writer, head);
  return writer.finishRecord(cell.seed);
}

export function decodeHead(record: Uint8Array, cell: Cell): Head {
  const what = (): string => `head of ${describeCell(cell)}`;
  if (record[0] !== stampedFlag) return readHead(recordReader(record, what, cell.seed, ~cell.seed));
  const reader = recordReader(
    new Uint8Array(record.buffer, record.byteOffset, Math.max(0, record.length - stampBytes)),
    what,
    cell.seed,
  );
  reader.skip(1);
  const write = new Write(stampOf(record) ?? 0, false, reader.uint(), readChange(reader));
  const head = readHead(reader);
  if (write.commitTs > Math.max(write.startTs, newestTs(head))) return withWrite(head, write);
  throw corrupt(`The stored ${what()} is damaged: its stamp is wrong`);
}

function writeHead(writer: ByteWriter, head: Head): void {
  writeLock(writer, head.lock);
  writeWrites(writer, head.writes);
  writer.uint(head.fence);
  writer.uint(head.oldest);
  writer.uint(head.spilled);
  writer.uint(head.recovered);
}

function readHead(reader: ByteReader): Head {
  return new Head(readLock(reader), reader.list(readWrite), reader.uint(), reader.uint(), reader.uint(), reader.uint());
}

export function encodeHistory(writes: readonly Write[], key: Key): Uint8Array {
  const writer = new ByteWriter();
  writeWrites(writer, writes);
  return writer.finishRecord(seedFor(seedOf(key), writes));
}

export function decodeHistory(record: Key & StoredRecord, cell: CellName): Write[] {
  const seed = seedOf(record);
  return recordReader(record.value, () => `history of ${describeCell(cell)}`, seed, ~seed).list(readWrite);
}

export function writeCellName(writer: ByteWriter, cell: CellName): void {
  writer.text(cell.table);
  writer.text(cell.row);
  writer.text(cell.column);
}

export function readCellName(reader: ByteReader): CellName {
  return { table: reader.text(), row: reader.text(), column: reader.text() };
}

function writeLock(writer: ByteWriter, lock: Lock | undefined): void {
  if (!lock) {
    writer.byte(0);
    return;
  }
  const role = (lock.primary ? lockFlag.secondary : 0) | (lock.secondaries ? lockFlag.async : 0);
  writer.byte(lockFlag.present | role | (lock.pushed ? lockFlag.pushed : 0));
  writer.uint(lock.startTs);
  writer.uint(lock.startTs - lock.firstTs);
  if (lock.primary) writeCellName(writer, lock.primary);
  if (lock.secondaries) {
    writer.uint(lock.secondaries.length);
    for (const cell of lock.secondaries) writeCellName(writer, cell);
  }
  writeChange(writer, lock.change);
  writer.uint(lock.sequence);
  writer.float(lock.wallMs);
  writer.uint(lock.ttlMs);
  writer.uint(lock.seals);
}

function readLock(reader: ByteReader): Lock | undefined {
  const flags = reader.byte();
  if (flags === 0) return undefined;
  const startTs = reader.uint();
  return {
    startTs,
    firstTs: startTs - reader.uint(),
    primary: flags & lockFlag.secondary ? readCellName(reader) : undefined,
    secondaries: flags & lockFlag.async ? reader.list(readCellName) : undefined,
    change: readChange(reader),
    sequence: reader.uint(),
    wallMs: reader.float(),
    ttlMs: reader.uint(),
    pushed: (flags & lockFlag.pushed) !== 0,
    seals: reader.uint(),
  };
}

function writeWrites(writer: ByteWriter, writes: readonly Write[]): void {
  writer.uint(writes.length);
  for (const write of writes) {
    writer.uint(write.commitTs);
    writer.byte(write.recovered ? 1 : 0);
    writer.uint(write.commitTs - write.startTs);
    writeChange(writer, write.change);
  }
}

function readWrite(reader: ByteReader): Write {
  const commitTs = reader.uint();
  return new Write(commitTs, reader.byte() === 1, commitTs - reader.uint(), readChange(reader));
}

function writeChange(writer: ByteWriter, change: Change): void {
  const deadlineMs = deadlineOf(change);
  if (deadlineMs < Infinity) {
    writer.byte(changeTag.deadline);
    writer.uint(deadlineMs);
  }
  writer.byte(changeTag[change.kind]);
  if (change.kind === "put") writer.bytes(change.source, change.start, change.end);
  if (change.kind === "put-long") for (const n of [change.sequence, change.bytes, change.chunks]) writer.uint(n);
}

function readChange(reader: ByteReader, deadlineMs?: number): Change {
  const tag = reader.byte();
  switch (tag) {
    case changeTag.deadline:
      return readChange(reader, reader.uint());
    case changeTag.put:
      return new InlinePut(reader.source, reader.skip(reader.uint()), reader.at, deadlineMs);
    case changeTag["put-long"]:
      return { kind: "put-long", sequence: reader.uint(), bytes: reader.uint(), chunks: reader.uint(), deadlineMs };
    case changeTag.delete:
      return { kind: "delete" };
    case changeTag.lock:
      return { kind: "lock" };
    default:
      throw corrupt(`A stored change has the unknown kind ${tag}`);
  }
}
