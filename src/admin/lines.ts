import { invalid, PercolatorError } from "../base/errors.js";

/** A file or a stream. */
export type TextSource = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

/** A line, or from `readLineParts` a part of one. */
export interface Line {
  /** From 1. */
  readonly number: number;
  /** With its line break, if it has one. */
  readonly text: string;
}

/** Streams text in parts that each lie within one line, so that a line of any length can be read. */
export async function* readLineParts(source: TextSource, encoding = "utf-8"): AsyncGenerator<Line> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  let number = 1;
  let previous = "";
  const decode = (bytes?: Uint8Array): string => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      const cure = "Name the file's encoding with --encoding, such as windows-1252 or utf-16";
      throw faultAt(number + Number(endsLine(previous)), `its bytes are not ${encoding.toUpperCase()}. ${cure}`);
    }
  };
  for await (const chunk of source) {
    for (const bytes of cutAfterBreaks(typeof chunk === "string" ? Buffer.from(chunk) : chunk)) {
      for (const text of decode(bytes).match(/[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n/g) ?? []) {
        if (endsLine(previous) && !(text === "\n" && previous.endsWith("\r"))) number++;
        previous = text;
        yield { number, text };
      }
    }
  }
  // This throws if the last character is cut short.
  decode();
}

function endsLine(text: string): boolean {
  return text.endsWith("\n") || text.endsWith("\r");
}

const lineFeed = 10;
const carriageReturn = 13;

/** The decoder does not say where a bad byte is, so it gets one line at a time. In UTF-16 a break ends in a zero. */
function* cutAfterBreaks(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    while (end < bytes.length && bytes[end] !== lineFeed && bytes[end] !== carriageReturn) end++;
    end += bytes[end + 1] === lineFeed || bytes[end + 1] === 0 ? 2 : 1;
    yield bytes.subarray(start, end);
  }
}

/** Joins the parts of each line. */
export async function* wholeLines(parts: AsyncIterable<Line>, maxLength: number): AsyncGenerator<Line> {
  let line: Line | undefined;
  for await (const part of parts) {
    if (line && line.number !== part.number) yield line;
    line = line?.number === part.number ? { number: part.number, text: line.text + part.text } : part;
    if (line.text.length > maxLength)
      throw new PercolatorError("LIMIT_EXCEEDED", `Line ${line.number}: it is longer than ${maxLength / 2 ** 20} MiB.`);
  }
  if (line) yield line;
}

/** A line's number, or words that go on from one, such as "1, item 7". */
export type LineName = number | string;

export function faultAt(line: LineName, fault: string): PercolatorError {
  return invalid(`Line ${line}: ${fault}.`);
}

/** The same error, naming the line that led to it. */
export function atLine(line: LineName, error: unknown): unknown {
  if (!(error instanceof PercolatorError) || !["INVALID_ARGUMENT", "LIMIT_EXCEEDED"].includes(error.code)) return error;
  return new PercolatorError(error.code, `Line ${line}: ${error.message}`, { cause: error });
}
