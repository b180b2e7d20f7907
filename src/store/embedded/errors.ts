import { constants } from "node:os";
import { type ErrorCode, PercolatorError, WriteRefused } from "../../base/errors.js";
import { makeRoom } from "../room.js";
import type { Failure } from "./writer-thread.js";

const damaged = ["CORRUPT", "it is damaged, or is no store of this library"] as const;
const forbidden = ["INVALID_ARGUMENT", "this process may not read and write it"] as const;
const notFolder = ["INVALID_ARGUMENT", "the path, or a part of it, is not a folder"] as const;
const full = ["STORE_UNAVAILABLE", "the disk is full, or a limit on file size was reached"] as const;

const causes: Record<string, readonly [ErrorCode, string]> = {
  EACCES: forbidden,
  EPERM: forbidden,
  EROFS: forbidden,
  EEXIST: notFolder,
  ENOTDIR: notFolder,
  EISDIR: damaged,
  ENAMETOOLONG: ["INVALID_ARGUMENT", "the path is too long"],
  ERR_INVALID_ARG_VALUE: ["INVALID_ARGUMENT", "the path is not valid"],
  ENOSPC: full,
  EDQUOT: full,
  EFBIG: full,
  // LMDB reports a short write so.
  EIO: ["STORE_UNAVAILABLE", "the disk is full or failing"],
  ERR_BUFFER_OUT_OF_BOUNDS: damaged,
  MDB_INVALID: damaged,
  MDB_CORRUPTED: damaged,
  MDB_PAGE_NOTFOUND: damaged,
  MDB_BAD_RSLOT: ["CORRUPT", "its lock file was written over while it was open"],
  MDB_VERSION_MISMATCH: ["FORMAT_UNSUPPORTED", "another version of LMDB wrote it"],
};

/** Node names a cause in `code`. LMDB gives the system's number there, or starts the message with its own name. */
export function causeName({ code, message }: Failure): string {
  if (typeof code === "string") return code;
  // This one comes with the number of `EINVAL`.
  if (message.includes("MDB_BAD_RSLOT")) return "MDB_BAD_RSLOT";
  const system = Object.entries(constants.errno).find(([, number]) => number === code);
  return system?.[0] ?? /^MDB_\w+/.exec(message)?.[0] ?? "";
}

/** Turns what the file system or LMDB threw into an error that names the folder and the cause. */
export function storeError(folder: string, thrown: unknown): PercolatorError {
  if (thrown instanceof PercolatorError) return thrown;
  const failure = thrown as Failure;
  const [code, cause] = causes[causeName(failure)] ?? ["STORE_UNAVAILABLE"];
  // LMDB appends its last remark, and joining a file that is already open leaves this one.
  const detail = failure.message.replace(": Attempting to setup locks after open", "");
  const why = cause ? `${cause} (${detail})` : detail;
  const fault = `Cannot use the store in ${folder}: ${why}.`;
  if (failure.isRefusal && cause === full[1])
    return new WriteRefused(`${fault} Free some of the disk, or ${makeRoom}.`, { cause: thrown });
  const cure = cause?.includes("full") ? " Free some of the disk." : "";
  return new PercolatorError(code, fault + cure, { cause: thrown });
}
