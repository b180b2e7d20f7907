// The code of the thread that writes. It is started from the text of its functions, not from a file, so that it
// survives bundling. They may therefore use only each other, globals and their arguments, and hold no named closure.
import type * as ChildProcess from "node:child_process";
import type * as Fs from "node:fs";
import type * as Threads from "node:worker_threads";
import type * as Lmdb from "lmdb";

export type Tree = Lmdb.RootDatabase<Buffer, Uint8Array>;

export interface ThreadSettings {
  readonly lmdbPath: string;
  readonly treeOptions: Lmdb.RootDatabaseOptions & { path: string };
  /**
   * An empty database that serves as a lock, held for each commit and while the tree is opened. Opening publishes
   * the commit it has just read as the latest, which would undo one that came in between (OpenLDAP's ITS#9496).
   */
  readonly gateOptions: Lmdb.RootDatabaseOptionsWithPath;
  /** Holds the last revision given out, and marks the file as ours. */
  readonly revisionKey: Uint8Array;
  /** Two shared flags: that the thread is inside LMDB, and that it may not enter again. */
  readonly state: Int32Array;
}

/**
 * Writes, packed so that they cross threads without being cloned one by one. A record is its revision as a
 * little-endian double, then its value; the thread fills in the revision. A counter is such a double alone.
 */
export interface PackedWrites {
  /**
   * One letter an entry: `p`ut, `s`wap, `r`emove or `i`ncrement. An atomic operation is first its checks: `C` for the
   * counter, `G` for a record, and `R` for a range, whose value is its end and whose records follow. Then come an `i`,
   * `S` for each record that has room for the stamp, `P` for each other, and a full stop.
   */
  readonly kinds: string;
  /** Three numbers an entry: the expected revision (-1 for absent) or a count, and where its key and record end. */
  readonly numbers: Float64Array<ArrayBuffer>;
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** Some write is not essential. */
  readonly needsRoom: boolean;
}

/**
 * The thread replies once to being started, and then once to each batch, in order. The reply to a batch has
 * one number a write: the new revision, count or stamp, 1 for a removal, and 0 for a mismatch.
 */
export type Reply = Float64Array | Failure;

export interface Failure {
  readonly message: string;
  readonly code?: unknown;
  /** Nothing was tried. */
  readonly isRefusal?: boolean;
}

/** What the thread knows of the space in its file. */
interface Room {
  readonly fs: typeof Fs;
  /** The data file, opened for appending. It closes with the thread. */
  readonly file: number;
  /** How much may be written before it is measured again. */
  spareBytes: number;
  /** For how long after `failedMs` no commit is tried, unless the file can grow. */
  pauseMs: number;
  failedMs: number;
}

function serve(threads: typeof Threads, require: NodeJS.Require): void {
  const port = threads.parentPort as Threads.MessagePort;
  const settings = threads.workerData as ThreadSettings;
  const { revisionKey, state } = settings;
  const lmdb: typeof Lmdb = require(settings.lmdbPath);
  const fs: typeof Fs = require("node:fs");
  const opened = guarded(state, () => {
    const gate = openTree(lmdb, settings.gateOptions);
    return gate.transactionSync(() => {
      const tree = openTree(lmdb, settings.treeOptions);
      checkFile(tree, settings, require);
      return { gate, tree, file: fs.openSync(settings.treeOptions.path, "a") };
    });
  });
  if ("message" in opened) return void port.postMessage(opened);
  const { gate, tree } = opened;
  port.postMessage(new Float64Array());

  let readersCheckedMs = performance.now();
  let lastRevision = -1;
  const room: Room = { fs, file: opened.file, spareBytes: 0, pauseMs: 0, failedMs: 0 };
  const queue: PackedWrites[] = [];
  // What arrived during the last sync shares the next one. `receiveMessageOnPort` would throw on Deno, and on Bun
  // overtake the messages that are being delivered.
  port.on("message", (writes: PackedWrites) => {
    if (queue.push(writes) > 1) return;
    setImmediate(() => {
      // A reader that was killed would keep old pages from being reused.
      const checksReaders = performance.now() - readersCheckedMs > 1000;
      if (checksReaders) readersCheckedMs = performance.now();
      while (queue.length > 0) {
        const group = queue.splice(0, 64);
        const replies = guarded(state, () => {
          if (checksReaders) tree.readerCheck();
          return gate.transactionSync(() => {
            const refusals = refusalsFor(room, tree, group);
            const taken = group.filter((_, index) => !refusals[index]);
            const applied = tree.transactionSync(() => applyGroup(tree, revisionKey, taken, lastRevision));
            lastRevision = applied.lastRevision;
            if (taken.length > 0) room.pauseMs = 0;
            return refusals.map((refusal) => refusal ?? applied.replies.shift());
          });
        });
        // A number is what the system said.
        if ("message" in replies && typeof replies.code === "number" && replies.code > 0) pauseAfterFailure(room);
        for (const index of group.keys()) port.postMessage("message" in replies ? replies : replies[index]);
      }
    });
  });
}

/** A thread that is ended inside a transaction deadlocks in LMDB's clean-up, so `state` shows when it is in one. */
function guarded<T>(state: Int32Array, work: () => T): T | Failure {
  Atomics.store(state, 0, 1);
  try {
    return Atomics.load(state, 1) === 1 ? { message: "the process is exiting" } : work();
  } catch (error) {
    const { message, code } = error as Failure;
    return { message, code };
  } finally {
    Atomics.store(state, 0, 0);
    Atomics.notify(state, 0);
  }
}

/**
 * The last process to close a file destroys its mutexes, and one that opens it just then inherits them. A read
 * reports that as an error, whereas the write with which `open` begins would crash.
 */
function openTree(lmdb: typeof Lmdb, options: Lmdb.RootDatabaseOptionsWithPath): Tree {
  lmdb.openAsClass({ ...options });
  const reader = lmdb.open({ ...options, readOnly: true });
  const tree: Tree = lmdb.open(options);
  void reader.close();
  return tree;
}

/** Refuses a file that was cut short, or that another program wrote. */
function checkFile(tree: Tree, { lmdbPath, treeOptions, revisionKey }: ThreadSettings, require: NodeJS.Require): void {
  const fs: typeof Fs = require("node:fs");
  const stats = tree.getStats() as { lastPageNumber: number; pageSize: number; entryCount: number };
  const wholeBytes = (stats.lastPageNumber + 1) * stats.pageSize;
  if (fs.statSync(treeOptions.path).size < wholeBytes) {
    // A sound file may end early too, when its last pages are free. To touch a missing page is fatal, so a child looks.
    const { spawnSync }: typeof ChildProcess = require("node:child_process");
    const walk = "for (const _ of require(process.argv.at(-2)).open(JSON.parse(process.argv.at(-1))).getRange());";
    const { status, error } = spawnSync(process.execPath, ["-e", walk, lmdbPath, JSON.stringify(treeOptions)]);
    if (error) throw error;
    if (status !== 0) throw new Error("MDB_CORRUPTED: the file was cut short");
    fs.truncateSync(treeOptions.path, wholeBytes);
  }
  if (stats.entryCount > 0 && !tree.doesExist(revisionKey)) throw new Error("MDB_INVALID: another program wrote it");
  tree.resetReadTxn();
}

/** LMDB prints a line for each write that fails, so a lack of room is found before it is asked. */
function refusalsFor(room: Room, tree: Tree, group: PackedWrites[]): (Failure | undefined)[] {
  const ofAll = performance.now() < room.failedMs + room.pauseMs ? extend(room, 64 * 1024) : undefined;
  let bytes = 0;
  // Pages are split when they fill, and so may be half empty.
  for (const batch of group) if (batch.needsRoom) bytes += 2 * batch.bytes.length;
  const ofGrowth = ofAll ?? (bytes > room.spareBytes ? makeRoom(room, tree, bytes) : undefined);
  if (!ofGrowth) room.spareBytes -= bytes;
  return group.map((batch) => (batch.needsRoom ? ofGrowth : ofAll));
}

/** Even a removal copies pages, so the file is kept longer than its data, and only essential writes may use the rest. */
function makeRoom(room: Room, tree: Tree, bytes: number): Failure | undefined {
  type Stats = Record<"pageSize" | "treeBranchPageCount" | "treeLeafPageCount" | "overflowPages", number>;
  const stats = tree.getStats() as Stats;
  tree.resetReadTxn();
  const usedBytes = stats.pageSize * (stats.treeBranchPageCount + stats.treeLeafPageCount + stats.overflowPages);
  const reserveBytes = Math.min(Math.max(usedBytes / 4, 256 * 1024), 16 * 1024 * 1024);
  const neededBytes = usedBytes + reserveBytes + bytes;
  const lackingBytes = neededBytes - room.fs.fstatSync(room.file).size;
  const failure = lackingBytes > 0 ? extend(room, Math.ceil(lackingBytes + reserveBytes / 8)) : undefined;
  const overBytes = room.fs.fstatSync(room.file).size - neededBytes;
  // Other processes draw on the same room.
  room.spareBytes = overBytes < 0 ? 0 : bytes + Math.min(overBytes, reserveBytes / 8);
  return overBytes < 0 ? failure : undefined;
}

/** With real zeros, since a hole takes no space. Only the holder of the gate may call it. */
function extend({ fs, file }: Room, bytes: number): Failure | undefined {
  try {
    fs.appendFileSync(file, Buffer.alloc(bytes));
    return undefined;
  } catch (error) {
    const { message, code } = error as Failure;
    return { message, code, isRefusal: true };
  }
}

function pauseAfterFailure(room: Room): void {
  room.pauseMs = Math.min(Math.max(2 * room.pauseMs, 250), 10_000);
  room.failedMs = performance.now();
  room.spareBytes = 0;
}

function applyGroup(tree: Tree, revisionKey: Uint8Array, group: PackedWrites[], lastSeen: number) {
  const before = numberAt(tree, revisionKey);
  // `cp` keeps the file that it overwrites, so the file's identity does not show this.
  if (before < lastSeen) throw new Error("MDB_CORRUPTED: an older copy was written over it while it was open");
  const revisions = { last: Math.max(0, before) };
  const replies = group.map((batch) => applyBatch(tree, batch, revisions));
  if (revisions.last > before) putNumber(tree, revisionKey, revisions.last);
  return { replies, lastRevision: revisions.last };
}

function applyBatch(tree: Tree, batch: PackedWrites, revisions: { last: number }): Float64Array {
  const { kinds, numbers, bytes } = batch;
  const results: number[] = [];
  const view = new DataView(bytes.buffer);
  let count = 0;
  for (let index = 0; index < kinds.length; index++) {
    const kind = kinds[index];
    const argument = numbers[3 * index] as number;
    if (kind === "C" || kind === "G" || kind === "R") {
      if (holds(tree, batch, index)) continue;
      results.push(0);
      index = kinds.indexOf(".", index);
    } else if (kind === "i") {
      const key = keyAt(batch, index);
      count = putNumber(tree, key, Math.max(0, numberAt(tree, key)) + argument);
      results.push(count);
    } else if (kind === "r") {
      results.push(holds(tree, batch, index) && tree.removeSync(keyAt(batch, index)) ? 1 : 0);
    } else if (kind === "s" && !holds(tree, batch, index)) {
      results.push(0);
    } else if (kind !== ".") {
      const start = numbers[3 * index + 1] as number;
      const end = numbers[3 * index + 2] as number;
      view.setFloat64(start, ++revisions.last, true);
      if (kind === "S") {
        view.setFloat64(end - 16, count, true);
        view.setFloat64(end - 8, -count, true);
      }
      tree.putSync(keyAt(batch, index), bytes.subarray(start, end) as Buffer);
      if (kind === "p" || kind === "s") results.push(revisions.last);
    }
  }
  return new Float64Array(results);
}

/** Whether the tree has what the entry expects. */
function holds(tree: Tree, batch: PackedWrites, index: number): boolean {
  const { kinds, numbers, bytes } = batch;
  const argument = numbers[3 * index] as number;
  const key = keyAt(batch, index);
  if (kinds[index] === "C") return numberAt(tree, key) >= argument;
  if (kinds[index] !== "R") return numberAt(tree, key) === argument;
  const end = bytes.subarray((numbers[3 * index + 1] as number) + 8, numbers[3 * index + 2]);
  let found = 0;
  for (const stored of tree.getKeys({ start: key, end })) {
    if (++found > argument || Buffer.compare(stored, keyAt(batch, index + found)) !== 0) return false;
  }
  return found === argument;
}

function keyAt({ numbers, bytes }: PackedWrites, index: number): Uint8Array {
  return bytes.subarray(index === 0 ? 0 : numbers[3 * index - 1], numbers[3 * index + 1]);
}

function numberAt(tree: Tree, key: Uint8Array): number {
  const bytes = tree.getBinaryFast(key);
  return bytes ? bytes.readDoubleLE(0) : -1;
}

function putNumber(tree: Tree, key: Uint8Array, number: number): number {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeDoubleLE(number);
  tree.putSync(key, bytes);
  return number;
}

export const writerThreadSource = `
${[guarded, openTree, checkFile, applyGroup, applyBatch, holds, keyAt, numberAt, putNumber, refusalsFor, makeRoom, extend, pauseAfterFailure].join("\n")}
(${serve})(require("node:worker_threads"), require);`;
