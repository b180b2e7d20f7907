import type { Readable, Writable } from "node:stream";

/** What the command uses of its process. */
export interface Host {
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly stdin: Readable;
  readonly stdout: Writable;
  readonly stderr: Writable & { readonly isTTY?: boolean };
  /** From now on, Ctrl-C aborts the signal instead of ending the process. */
  catchInterrupt(): AbortSignal;
}
