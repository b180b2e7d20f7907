import type { Answer, Operation, Page, Scan, ScanRow } from "../contract.js";
import { keyOf } from "./layout.js";

/** The number is a revision, a reading of the counter or the time. A record's key and value are in hex. */
type Line = [op: string, number: string, key?: string, value?: string];

/** The procedure answers with a line for each record that it read and each other operation that succeeded. */
export function answersOf(namespace: string, operations: readonly Operation[], text: string): Answer[] {
  const lines = operations.map((): Line[] => []);
  for (const joined of text.split(" ")) {
    const line = joined.split(",") as Line;
    lines[Number(line[0]) - 1]?.push(line);
  }
  return operations.map((operation, place) => answerOf(namespace, operation, lines[place] as Line[]));
}

function answerOf(namespace: string, operation: Operation, lines: Line[]): Answer {
  const [line] = lines;
  switch (operation.kind) {
    case "get":
      return line && { revision: line[1], value: bytesOf(line[3]) };
    case "put":
    case "swap":
      return line?.[1];
    case "remove":
      return line !== undefined;
    case "scan":
    case "scanRow":
      return pageOf(namespace, operation, lines);
    case "increment":
    case "count":
    case "time":
    case "atomic":
      return line && Number(line[1]);
  }
}

/** Once a page is full, its lines come without values. */
function pageOf(namespace: string, { limit, keysOnly }: Scan | ScanRow, lines: Line[]): Page {
  const records = lines
    .filter(([, , , value], place) => place < limit && (keysOnly || value !== undefined))
    .map(([, revision, key, value]) => ({ ...keyOf(namespace, bytesOf(key)), revision, value: bytesOf(value) }));
  return { records, more: lines.length > records.length };
}

function bytesOf(hex = ""): Buffer {
  return Buffer.from(hex, "hex");
}
