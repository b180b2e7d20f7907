import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Attempt } from "../checker/history.js";

/** Nanoseconds on the monotonic clock, which all processes of a machine share. */
export const now = () => Number(process.hrtime.bigint());

/** Writes one process's part of the history. A line is out of SIGKILL's reach once the call returns. */
export function journal(folder: string, name: string) {
  return (attempt: Attempt) => appendFileSync(join(folder, `${name}.jsonl`), `${JSON.stringify(attempt)}\n`);
}

/** The last record of each attempt. Files count in the order of their names, so "judge" overrides "client". */
export function readHistory(folder: string): Attempt[] {
  const attempts = new Map<string, Attempt>();
  const files = readdirSync(folder).filter((name) => name.endsWith(".jsonl"));
  for (const file of files.sort()) {
    // What follows the last newline was cut off by a kill, before its process could act on it.
    for (const line of readFileSync(join(folder, file), "utf8").split("\n").slice(0, -1)) {
      const attempt: Attempt = JSON.parse(line);
      attempts.set(attempt.id, attempt);
    }
  }
  return [...attempts.values()];
}
