import { faultAt, type Line } from "../../admin/lines.js";
import { PercolatorError } from "../../base/errors.js";
import { lineOf, maxRecordBytes, type Place } from "./row.js";

export interface JsonRecord extends Place {
  readonly text: string;
}

/** Where the text stands between records. With no array around them, they only follow each other. */
type Gap = "start" | "noArray" | "arrayOpened" | "afterItem" | "afterComma" | "arrayClosed";

const notObject = "this is not an object. The file must hold an array of objects, or one object after another";

/** What may come in each gap and the gap that it leads to, and what to say of anything else. */
const grammar: Record<Gap, { readonly next: Readonly<Record<string, Gap>>; readonly fault: string }> = {
  start: { next: { "{": "noArray", "[": "arrayOpened" }, fault: notObject },
  noArray: { next: { "{": "noArray" }, fault: notObject },
  arrayOpened: { next: { "{": "afterItem", "]": "arrayClosed" }, fault: notObject },
  afterItem: { next: { ",": "afterComma", "]": "arrayClosed" }, fault: "a comma is missing between two items" },
  afterComma: { next: { "{": "afterItem" }, fault: "an object must follow each comma of the array" },
  arrayClosed: { next: {}, fault: "the text goes on after the end of the array" },
};

/** Cuts the text into its outermost objects, holding one at a time. `JSON.parse` judges what is inside them. */
export async function* jsonRecords(parts: AsyncIterable<Line>): AsyncGenerator<JsonRecord> {
  let gap: Gap = "start";
  let record: OpenRecord | undefined;
  let items = 0;
  let lastLine = 1;
  for await (const { number, text } of parts) {
    lastLine = number;
    for (let at = 0; at < text.length; ) {
      if (record) {
        at = record.take(text, at);
        if (record.isOpen) continue;
        yield record;
        record = undefined;
      } else if (/\s/.test(text.charAt(at))) at++;
      else {
        const next: Gap | undefined = grammar[gap].next[text.charAt(at)];
        if (!next) throw faultAt(items > 0 ? `${number}, after item ${items}` : number, grammar[gap].fault);
        gap = next;
        if (text[at] === "{") record = new OpenRecord(number, gap === "afterItem" ? ++items : undefined);
        else at++;
      }
    }
  }
  if (record) throw faultAt(lineOf(record), "this is not valid JSON: the object is never closed");
  if (gap !== "noArray" && gap !== "arrayClosed") throw faultAt(lastLine, "the array is never closed");
}

/** An object whose closing brace is being looked for. */
class OpenRecord implements JsonRecord {
  text = "";
  isOpen = true;
  private depth = 0;
  private within: "structure" | "string" | "escape" = "structure";

  constructor(
    readonly line: number,
    readonly item: number | undefined,
  ) {}

  /** Takes what belongs to it from `start` on, and gives where it stopped. */
  take(text: string, start: number): number {
    let end = start;
    while (this.isOpen && end < text.length) this.step(text.charAt(end++));
    this.text += text.slice(start, end);
    if (this.text.length <= maxRecordBytes) return end;
    const fault = `the object is longer than ${maxRecordBytes / 2 ** 20} MiB. Is a brace left open?`;
    throw new PercolatorError("LIMIT_EXCEEDED", `Line ${lineOf(this)}: ${fault}`);
  }

  private step(mark: string): void {
    if (this.within === "escape") this.within = "string";
    else if (this.within === "string") this.within = mark === "\\" ? "escape" : mark === '"' ? "structure" : "string";
    else if (mark === '"') this.within = "string";
    else if (mark === "{") this.depth++;
    else if (mark === "}") this.isOpen = --this.depth > 0;
  }
}
