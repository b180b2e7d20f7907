import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { addAbortSignal } from "node:stream";
import { setTimeout } from "node:timers/promises";
import { invalid, messageOf } from "../base/errors.js";
import { interrupted } from "./failure.js";
import type { Host } from "./host.js";

const signalLagMs = 50;

/** A file, or with `-` standard input. Ctrl-C makes reading fail, so that the transaction on it rolls back. */
export interface Input {
  /** A pipe can be read only once. A file is checked in full before the store is touched. */
  readonly isFile: boolean;
  read(): AsyncIterable<Uint8Array>;
}

export async function openInput(path: string, host: Host): Promise<Input> {
  const signal = host.catchInterrupt();
  const refuse = (error: unknown): never => {
    if (signal.aborted) throw interrupted();
    throw invalid(`Cannot read the input: ${messageOf(error)}`);
  };
  const stats = path === "-" ? undefined : await stat(path).catch(refuse);
  if (stats?.isDirectory()) refuse(new Error(`${path} is a folder.`));
  return {
    isFile: stats?.isFile() === true,
    async *read() {
      try {
        yield* addAbortSignal(signal, stats ? createReadStream(path) : host.stdin);
        // Ctrl-C also ends the program that feeds a pipe, and we may hear of that first.
        if (!stats?.isFile()) await setTimeout(signalLagMs, undefined, { signal });
      } catch (error) {
        refuse(error);
      }
    },
  };
}
