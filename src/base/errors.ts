import { inspect, types } from "node:util";

/** The stable part of an error. After every code but `COMMIT_UNKNOWN`, nothing was or ever will be written. */
export type ErrorCode =
  | "CONFLICT"
  | "TIMEOUT"
  | "ABORTED"
  | "STORE_UNAVAILABLE"
  | "COMMIT_UNKNOWN"
  | "SNAPSHOT_TOO_OLD"
  | "INVALID_ARGUMENT"
  | "LIMIT_EXCEEDED"
  | "CLOSED"
  | "STORE_UNSAFE"
  | "FORMAT_UNSUPPORTED"
  | "CORRUPT"
  | "OBSERVER_FAILED";

/** Every error of the library. */
export class PercolatorError extends Error {
  override readonly name = "PercolatorError";
  readonly code: ErrorCode;
  /** With `COMMIT_UNKNOWN`: what to pass to `db.outcome`. */
  declare readonly transaction?: string;

  constructor(code: ErrorCode, message: string, details: { cause?: unknown; transaction?: string } = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    if (details.transaction !== undefined) this.transaction = details.transaction;
  }
}

/**
 * What a store answers when it takes no writes for now, as when it is full. Unlike any other failure, it promises that
 * the operation was not applied and never will be. Its message names the cure.
 */
export class WriteRefused extends PercolatorError {
  constructor(message: string, details: { cause?: unknown } = {}) {
    super("STORE_UNAVAILABLE", message, details);
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is PercolatorError {
  return error instanceof PercolatorError && codes.includes(error.code);
}

/** Under Jest, an error that Node made is no instance of the `Error` that we see. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

export function messageOf(error: unknown): string {
  if (!isError(error)) return inspect(error);
  return typeof error.message === "string" ? error.message || error.name : inspect(error.message);
}

export function invalid(message: string): PercolatorError {
  return new PercolatorError("INVALID_ARGUMENT", message);
}

/** For a rejection that is reported elsewhere, or whose work someone else will redo. */
export function ignore(): undefined {
  return undefined;
}
