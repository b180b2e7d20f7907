import type { Line } from "../../admin/lines.js";

/** The format and a CSV file's header are looked for in this much of the text. */
const openingLength = 256 * 1024;

/** Reads ahead from the first line that `starts` accepts. `all` gives the opening again, and then the rest. */
export async function readOpening(
  lines: AsyncGenerator<Line>,
  starts: (line: Line) => boolean,
): Promise<{ opening: readonly Line[]; all: AsyncGenerator<Line> }> {
  const opening: Line[] = [];
  for (let length = 0; length < openingLength; ) {
    const { done, value: line } = await lines.next();
    if (done) break;
    if (length === 0 && !starts(line)) continue;
    opening.push(line);
    length += line.text.length;
  }
  async function* all(): AsyncGenerator<Line> {
    yield* opening;
    yield* lines;
  }
  return { opening, all: all() };
}

export function textOf(lines: readonly Line[]): string {
  return lines.map(({ text }) => text).join("");
}
