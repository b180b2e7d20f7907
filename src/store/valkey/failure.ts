import { invalid, messageOf, PercolatorError, WriteRefused } from "../../base/errors.js";
import { makeRoom } from "../room.js";

/** The first word of an error reply, such as `MOVED`. */
export function replyCode(error: unknown): string {
  return messageOf(error).split(" ", 1)[0] as string;
}

/** Turns what a server or the driver said into an error of the library. */
export function explain(error: unknown, address: string): PercolatorError {
  if (error instanceof PercolatorError) return error;
  // A server that does not know a command repeats its arguments, and those of AUTH are secret. So there is no cause.
  const said = messageOf(error).replace(/, with args beginning with.*/s, "");
  const server = `The Valkey or Redis server at ${address}`;
  // A server gives these three only before a script's first write.
  if (said.startsWith("OOM"))
    return new WriteRefused(`${server} is full. Raise its maxmemory, or ${makeRoom}: ${said}`);
  if (said.startsWith("MISCONF")) return new WriteRefused(`${server} cannot save. Free or mend its disk: ${said}`);
  if (said.startsWith("NOREPLICAS")) {
    return new WriteRefused(
      `${server} takes no writes. Bring its replicas back, or lower min-replicas-to-write: ${said}`,
    );
  }
  if (/^(WRONGTYPE|DAMAGED|ERR hash value is not an integer)/.test(said)) return damaged(`${address} says ${said}`);
  if (/^NOPERM|^ERR (ACL failure|The user executing)/.test(said)) {
    return invalid(`${server} denies this user something that the library needs: ${said}`);
  }
  if (/^(NOAUTH|WRONGPASS)/.test(said)) {
    return new PercolatorError("STORE_UNAVAILABLE", `${server} needs the right user and password: ${said}`);
  }
  return new PercolatorError("STORE_UNAVAILABLE", `${server} is not available: ${said}`, { cause: new Error(said) });
}

/** Whether the server is there and expects to serve soon. */
export function isStarting(error: unknown): boolean {
  return (
    error instanceof PercolatorError && /^(LOADING|CLUSTERDOWN|TRYAGAIN|BUSY|REWRITING)$/.test(replyCode(error.cause))
  );
}

export function unsafe(address: string, reason: string, cause?: Error): PercolatorError {
  return new PercolatorError("STORE_UNSAFE", `The Valkey or Redis server at ${address} ${reason}.`, { cause });
}

export function fileUnwritten(address: string): PercolatorError {
  const fix = "Wait until INFO shows aof_rewrite_in_progress:0 and aof_rewrite_scheduled:0";
  const reason = `can lose acknowledged writes: its first append-only file is not written yet. ${fix}`;
  return unsafe(address, reason, new Error("REWRITING"));
}

export function damaged(what: string): PercolatorError {
  return new PercolatorError("CORRUPT", `The server has lost data, or something else has changed our keys: ${what}`);
}

export function closed(): PercolatorError {
  return new PercolatorError("CLOSED", "The Valkey store is closed.");
}
