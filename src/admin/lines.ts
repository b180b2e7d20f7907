import { invalid, PercolatorError } from "../base/errors.js";

/** A file or a stream. */
export type TextSource = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

export interface Line {
  /** From 1. */
  readonly number: number;
  /** With its line break, if it has one. */
  readonly text: string;
}

const lineFeed = 10;
const carriageReturn = 13;

/** Streams the lines of UTF-8 text. They are cut before they are decoded, so that a bad byte's line can be named. */
export async function* readLines(source: TextSource, maxLineBytes: number): AsyncGenerator<Line> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let number = 1;
  let parts: Uint8Array[] = [];
  let heldBytes = 0;
  let previous = 0;
  const hold = (part: Uint8Array): void => {
    parts.push(part);
    heldBytes += part.length;
    if (heldBytes <= maxLineBytes) return;
    throw new PercolatorError("LIMIT_EXCEEDED", `Line ${number}: it is longer than ${maxLineBytes / 2 ** 20} MiB.`);
  };
  const cut = (stream: boolean): Line => {
    const bytes = parts.length === 1 ? parts[0] : Buffer.concat(parts);
    parts = [];
    heldBytes = 0;
    try {
      return { text: decoder.decode(bytes, { stream }), number: number++ };
    } catch {
      throw faultAt(number, "its bytes are not UTF-8. Save the file as UTF-8");
    }
  };
  for await (const chunk of source) {
    const bytes = typeof chunk === "string" ? Buffer.from(chunk) : chunk;
    let start = 0;
    for (let at = 0; at < bytes.length; previous = bytes[at++] as number) {
      if (previous !== lineFeed && (previous !== carriageReturn || bytes[at] === lineFeed)) continue;
      hold(bytes.subarray(start, at));
      start = at;
      yield cut(true);
    }
    hold(bytes.subarray(start));
  }
  if (heldBytes > 0) yield cut(false);
}

export function faultAt(line: number, fault: string): PercolatorError {
  return invalid(`Line ${line}: ${fault}.`);
}

/** The same error, naming the line that led to it. */
export function atLine(line: number, error: unknown): unknown {
  if (!(error instanceof PercolatorError) || !["INVALID_ARGUMENT", "LIMIT_EXCEEDED"].includes(error.code)) return error;
  return new PercolatorError(error.code, `Line ${line}: ${error.message}`, { cause: error });
}
