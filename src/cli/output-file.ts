import { randomUUID } from "node:crypto";
import { chmod, open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ignore, invalid, messageOf } from "../base/errors.js";
import { syncFolder } from "../base/sync-folder.js";
import { isStoreFile } from "../store/embedded/folder.js";
import { interrupted } from "./failure.js";

/** Writes a draft beside the file and then renames it, so that a failure leaves the old file as it was. */
export async function replaceFile(name: string, lines: AsyncIterable<string>, signal: AbortSignal): Promise<void> {
  const path = await realpath(name).catch(() => name);
  const old = await stat(path).catch(ignore);
  if (old && !old.isFile()) throw invalid(`Cannot write ${name}: it is a folder, a pipe or a device.`);
  if (isStoreFile(path)) throw invalid(`Cannot write ${name}: a store keeps its data there. Choose another name.`);
  const draft = join(dirname(path), `percolator-${randomUUID()}.partial`);
  const file = await open(draft, "wx", old?.mode ?? 0o600).catch((error) => {
    throw invalid(`Cannot write ${name}: ${messageOf(error)}`);
  });
  try {
    await pipeline(lines, file.createWriteStream({ flush: true }), { signal });
    if (old) await chmod(draft, old.mode);
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw signal.aborted ? interrupted() : error;
  }
  await syncFolder(dirname(path));
}
