import type { Database } from "percolator-kv";
import { concurrently } from "../concurrently.js";
import { listPages, type OnSkip, type PageFile, readPageFile } from "../pages/folder.js";
import { contents, files } from "./tables.js";

export type Changes = Record<"added" | "edited" | "deleted" | "unchanged", number>;

const concurrency = 16;

/** All that a crawler has to do. The observers do the rest. */
export function putPage(db: Database, { name, path, bytes, hash }: PageFile): Promise<void> {
  return db.transaction((tx) => {
    tx.set(files, name, "hash", hash);
    tx.set(contents, name, "file", { path, bytes });
  });
}

export function deletePage(db: Database, name: string): Promise<void> {
  return db.transaction((tx) => {
    tx.delete(files, name, "hash");
    tx.delete(contents, name, "file");
  });
}

/** Makes the stored pages those of the folder. It reads every file, and writes only what has changed. */
export async function loadFolder(db: Database, folder: string, onSkip: OnSkip): Promise<Changes> {
  const paths = await listPages(folder, onSkip);
  const unseen = await storedHashes(db);
  const changes: Changes = { added: 0, edited: 0, deleted: 0, unchanged: 0 };
  await concurrently(concurrency, paths, async (path) => {
    const file = await readPageFile(folder, path, onSkip);
    if (!file) return;
    const stored = unseen.get(file.name);
    unseen.delete(file.name);
    if (stored !== file.hash) await putPage(db, file);
    changes[stored === undefined ? "added" : stored === file.hash ? "unchanged" : "edited"]++;
  });
  await concurrently(concurrency, unseen.keys(), (name) => deletePage(db, name));
  return { ...changes, deleted: unseen.size };
}

async function storedHashes(db: Database): Promise<Map<string, string>> {
  await using snapshot = await db.snapshot();
  const hashes = new Map<string, string>();
  for await (const { row, value } of snapshot.scan(files)) hashes.set(row, value);
  return hashes;
}
