import { inspect } from "node:util";
import { invalid } from "../base/errors.js";
import type { Expiry } from "../commit/work.js";
import { defaultTimeoutMs } from "../io/session.js";

export interface TransactionOptions {
  /** `"serializable"`, the default, commits only if all that was read still holds. `"snapshot"` allows write skew. */
  isolation?: "snapshot" | "serializable" | undefined;
  /**
   * `"auto"`, the default, commits in one phase where the store and the transaction allow it, or else in two.
   * `"async"` acknowledges one round trip sooner than `"two-phase"`, and gives no `commitTs`.
   */
  commit?: "auto" | "two-phase" | "async" | undefined;
  /** Bounds retries and waits on others, never a transaction that is making progress. Default 30,000. */
  timeoutMs?: number | undefined;
  /** How often `db.transaction` may run its function. By default, only `timeoutMs` limits that. */
  maxAttempts?: number | undefined;
  /** Cancels with `ABORTED`, unless the commit point has been passed. */
  signal?: AbortSignal | undefined;
}

export interface WriteOptions {
  /** The cell is deleted this long after the write is committed or flushed, unless it has been written again. */
  ttlMs?: number | undefined;
}

export interface TransactionSettings {
  readonly isolation: "snapshot" | "serializable";
  readonly commit: "auto" | "two-phase" | "async";
  readonly timeoutMs: number;
  readonly maxAttempts: number;
  readonly signal: AbortSignal | undefined;
}

export const defaultSettings: TransactionSettings = {
  isolation: "serializable",
  commit: "auto",
  timeoutMs: defaultTimeoutMs,
  maxAttempts: Infinity,
  signal: undefined,
};

export function withOptions(
  defaults: TransactionSettings,
  options: TransactionOptions | undefined,
): TransactionSettings {
  if (options === undefined) return defaults;
  checkOptions(options, Object.keys(defaultSettings));
  const signal = options.signal ?? defaults.signal;
  if (signal !== undefined && typeof signal.addEventListener !== "function")
    throw invalid("signal must be an AbortSignal.");
  return {
    isolation: oneOf("isolation", options.isolation ?? defaults.isolation, ["snapshot", "serializable"]),
    commit: oneOf("commit", options.commit ?? defaults.commit, ["auto", "two-phase", "async"]),
    timeoutMs: atLeast("timeoutMs", options.timeoutMs ?? defaults.timeoutMs, 0),
    maxAttempts: wholeAtLeast("maxAttempts", options.maxAttempts ?? defaults.maxAttempts, 1),
    signal,
  };
}

export function expiryOf(options: WriteOptions | undefined): Expiry | undefined {
  if (options === undefined) return undefined;
  checkOptions(options, ["ttlMs"]);
  const { ttlMs } = options;
  if (ttlMs === undefined) return undefined;
  if (Number.isFinite(ttlMs) && ttlMs > 0) return { ttlMs };
  throw invalid(`ttlMs must be a finite number above 0, not ${inspect(ttlMs)}. Leave it out for a cell that stays.`);
}

/** A misspelt option would otherwise leave its default silently in force. */
export function checkOptions(options: object, known: readonly string[], internal: readonly string[] = []): void {
  if (typeof options !== "object" || options === null) throw invalid("The options must be an object.");
  const unknown = Object.keys(options).find((name) => !known.includes(name) && !internal.includes(name));
  if (unknown !== undefined) throw invalid(`There is no option "${unknown}" here. Known are: ${known.join(", ")}.`);
}

export function oneOf<const Choice>(name: string, value: unknown, choices: readonly Choice[]): Choice {
  if (choices.includes(value as Choice)) return value as Choice;
  throw invalid(
    `${name} must be ${choices.map((choice) => JSON.stringify(choice)).join(" or ")}, not ${inspect(value)}.`,
  );
}

export function atLeast(name: string, value: number, least: number): number {
  if (typeof value === "number" && value >= least) return value;
  throw invalid(`${name} must be a number of at least ${least}, not ${inspect(value)}.`);
}

export function wholeAtLeast(name: string, value: number, least: number): number {
  if (Math.floor(atLeast(name, value, least)) === value) return value;
  throw invalid(`${name} must be a whole number, not ${value}.`);
}
