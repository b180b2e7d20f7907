import { messageOf } from "../base/errors.js";
import { type ErrorCode, PercolatorError } from "../index.js";

export const exitCode = {
  ok: 0,
  absent: 1,
  refused: 2,
  tryAgain: 3,
  unsound: 4,
  unknown: 5,
  failed: 6,
  interrupted: 130,
};

export const exitCodeHelp = `
Exit codes:
  0    done
  1    what was asked for is not there
  2    bad usage or input; nothing was changed
  3    conflict, timeout or unreachable store; nothing was changed, try again
  4    the store is damaged, unsafe or of a newer format
  5    a commit's outcome is unknown; ask "percolator outcome"
  6    another failure, such as a full disk under the output
  130  interrupted; nothing was changed`;

const exitCodes: Record<ErrorCode, number> = {
  INVALID_ARGUMENT: exitCode.refused,
  LIMIT_EXCEEDED: exitCode.refused,
  CONFLICT: exitCode.tryAgain,
  TIMEOUT: exitCode.tryAgain,
  STORE_UNAVAILABLE: exitCode.tryAgain,
  SNAPSHOT_TOO_OLD: exitCode.tryAgain,
  STORE_UNSAFE: exitCode.unsound,
  FORMAT_UNSUPPORTED: exitCode.unsound,
  CORRUPT: exitCode.unsound,
  COMMIT_UNKNOWN: exitCode.unknown,
  CLOSED: exitCode.failed,
  OBSERVER_FAILED: exitCode.failed,
  ABORTED: exitCode.interrupted,
};

/** What was asked for is not there. */
export class Absent extends Error {}

export function interrupted(): PercolatorError {
  return new PercolatorError("ABORTED", "Interrupted. Nothing was changed.");
}

export interface Failure {
  readonly exitCode: number;
  readonly code: string;
  readonly message: string;
  readonly transaction?: string;
}

export function failureOf(error: unknown): Failure {
  const message = messageOf(error);
  if (error instanceof Absent) return { exitCode: exitCode.absent, code: "ABSENT", message };
  if (!(error instanceof PercolatorError)) return { exitCode: exitCode.failed, code: "FAILED", message };
  const { code, transaction } = error;
  if (transaction === undefined) return { exitCode: exitCodes[code], code, message };
  return {
    exitCode: exitCodes[code],
    code,
    message: `${message} Run, with the same --store, --namespace and --place: percolator outcome -- ${transaction}`,
    transaction,
  };
}

/** Hides the secrets of any URL or connection string among `inputs`. A message may quote one that was given in the wrong place. */
export function withoutSecrets(text: string, inputs: readonly string[]): string {
  const secrets = inputs.flatMap((input) => [
    ...(/:\/\/(.+@)/s.exec(input)?.slice(1) ?? /(?:^|=)([^:=]*:.+@)/s.exec(input)?.slice(1) ?? []),
    ...(input.match(/(?<=[?&;])[^=&;]*(?:pass|secret|token|authMechanismProperties)[^=&;]*=[^&]+/gi) ?? []),
    ...(input.match(/\bpassword\s*=.+/gis) ?? []),
  ]);
  const forms = secrets.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return forms.reduce((rest, secret) => rest.replaceAll(secret, secret.endsWith("@") ? "***@" : "***"), text);
}
