import { backoffMs, sleep, systemRuntime } from "../../base/runtime.js";
import { causeName } from "./errors.js";
import { filesIn, locksIn } from "./folder.js";
import { identityOf } from "./identity.js";
import { revisionKey } from "./layout.js";
import { loadLmdb } from "./lmdb.js";
import { Writer } from "./writer.js";
import type { Failure, Tree } from "./writer-thread.js";

/** A folder's open files: a view to read on this thread, and the thread that writes. */
export interface Environment {
  readonly tree: Tree;
  readonly writer: Writer;
  /** The identities of the data file and of the lock files, in the order of `locksIn`. */
  readonly identities: readonly (string | undefined)[];
}

/** One store's hold on an environment. */
export interface Share {
  readonly environment: Promise<Environment>;
  release(): Promise<void>;
}

const shared = new Map<string, { environment: Promise<Environment>; users: number }>();

/** The stores of one process share an environment for each data file, and so their syncs. */
export function shareEnvironment(folder: string, fileId: string): Share {
  const entry = shared.get(fileId) ?? { environment: openEnvironment(folder, fileId), users: 0 };
  shared.set(fileId, entry);
  entry.users++;
  return {
    environment: entry.environment,
    async release() {
      // An open that is stalled stays listed, so that further tries wait for it and start no more threads.
      const [opened] = await Promise.allSettled([entry.environment]);
      if (--entry.users > 0) return;
      shared.delete(fileId);
      if (opened.status === "rejected") return;
      await opened.value.tree.close();
      await opened.value.writer.close();
    },
  };
}

const commonOptions = {
  noSubdir: true,
  encoding: "binary",
  keyEncoding: "binary",
  // Otherwise a commit is answered, and shown to readers, before it is on disk.
  overlappingSync: false,
  maxReaders: 2048,
} as const;

const maxOpenTries = 5;

async function openEnvironment(folder: string, fileId: string, tries = 1): Promise<Environment> {
  const files = filesIn(folder);
  // Address space only. The map grows when it must, but each growth leaves the old one mapped.
  const treeOptions = { ...commonOptions, path: files.tree, mapSize: 2 ** 33 };
  const gateOptions = { ...commonOptions, path: files.gate };
  const { lmdb, lmdbPath } = await loadLmdb();
  const writer = new Writer({ lmdbPath, treeOptions, gateOptions, revisionKey });
  try {
    await writer.started;
    const identities = [fileId, ...locksIn(folder).map(identityOf)];
    // This joins the files that the thread has opened. A writable view would wait for the write lock.
    const tree: Tree = lmdb.open({ ...treeOptions, readOnly: true });
    return { tree, writer, identities };
  } catch (error) {
    await writer.close();
    if (tries === maxOpenTries || !metBrokenLocks(error as Failure)) throw error;
    await sleep(systemRuntime, backoffMs(systemRuntime, tries, 20, 500));
    return openEnvironment(folder, fileId, tries + 1);
  }
}

/** The only other user was just closing, or was killed while opening. Whoever next opens alone renews the locks. */
function metBrokenLocks(failure: Failure): boolean {
  const cause = causeName(failure);
  return cause === "EINVAL" || cause === "MDB_BAD_RSLOT" || (cause === "MDB_INVALID" && /locks$/.test(failure.message));
}
