import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, open, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join, normalize } from "node:path";
import { invalid } from "../../base/errors.js";
import { syncFolder } from "../../base/sync-folder.js";
import { identityOf } from "./identity.js";

/** The names are our own, so whatever else the folder holds is left alone. LMDB adds `-lock` files. */
export function filesIn(folder: string): { tree: string; gate: string } {
  return { tree: join(folder, "percolator.mdb"), gate: join(folder, "percolator.gate") };
}

/** The files by which the processes of one folder take turns. */
export function locksIn(folder: string): string[] {
  const { tree, gate } = filesIn(folder);
  return [`${tree}-lock`, `${gate}-lock`];
}

export function isStoreFile(path: string): boolean {
  const folder = dirname(path);
  return [...Object.values(filesIn(folder)), ...locksIn(folder)].includes(normalize(path));
}

/** Makes sure that the data file exists, if only empty, and returns what identifies it whatever the path. */
export async function prepareFolder(folder: string, create: boolean): Promise<string> {
  const path = filesIn(folder).tree;
  if (!create && !existsSync(path)) throw invalid(`There is no store in ${folder}.`);
  const firstCreated = await mkdir(folder, { recursive: true });
  const file = await open(path, "a+", await modeIn(folder));
  const { size } = await file.stat().finally(() => file.close());
  if (size === 0) {
    await checkRoom(folder);
    await syncFolders(folder, firstCreated ? dirname(firstCreated) : folder);
  }
  const identity = identityOf(path);
  if (identity === undefined) throw new Error("it was deleted while it was being opened");
  return identity;
}

/** The data is its owner's alone, unless the folder is one that a group, and not everyone, may write. */
async function modeIn(folder: string): Promise<number> {
  return ((await stat(folder)).mode & 0o022) === 0o020 ? 0o660 : 0o600;
}

/** LMDB fills its new lock files through a mapping, where a full disk is a fatal signal instead of an error. */
async function checkRoom(folder: string): Promise<void> {
  const path = join(folder, `percolator.${randomUUID()}`);
  await writeFile(path, Buffer.alloc(64 * 1024)).finally(() => rm(path, { force: true }));
}

async function syncFolders(folder: string, last: string): Promise<void> {
  await syncFolder(folder);
  if (folder.length > last.length) await syncFolders(dirname(folder), last);
}
