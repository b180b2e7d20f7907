import { createHash } from "node:crypto";
import { invalid, PercolatorError } from "../base/errors.js";
import { printable } from "../base/printable.js";
import type { Registration, Removal } from "../encoding/control-record.js";
import type { Definition } from "../entries/registry.js";
import { faultAt, type Line, readLineParts, type TextSource, wholeLines } from "./lines.js";
import { isJsonObject } from "./value-json.js";

/** Format 1 has no deadlines and no typed arrays, and its readers would pass over both in silence. */
const backupFormat = 2;
/** The longest value takes twenty times its 16 MiB as JSON. */
const maxLineBytes = 384 * 1024 * 1024;

const checksumFault =
  "the backup is damaged: its checksum does not match. PowerShell's > can do that, which export --output avoids";

interface Place {
  readonly row: string;
  readonly column: string;
}

/** How the cell stands to what its observer last processed. An ack with no value stands for a delete, or for nothing. */
type AckState = "processed" | "changed" | "deleted";

/** A line between the header and the trailer. Values are as `valueToJson` gives them. */
export type BackupEntry =
  | ({
      readonly kind: "cell";
      readonly table: string;
      readonly value: unknown;
      readonly deadlineMs?: number | undefined;
    } & Place)
  | ({ readonly kind: "index" } & Definition)
  | ({ readonly kind: "computed index" } & Definition)
  | ({ readonly kind: "observer" } & Pick<
      Registration,
      "name" | "table" | "column" | "version" | "outputs" | "clearing"
    >)
  | ({ readonly kind: "removed observer" } & Removal)
  | ({ readonly kind: "ack"; readonly observer: string; readonly state: AckState; readonly value?: unknown } & Place)
  | ({ readonly kind: "notification"; readonly observer: string } & Place);

/** The first line. It has a retention only if the store's was set. */
export interface BackupHeader {
  readonly format: number;
  readonly retentionMs?: number | undefined;
}

export interface BackupCounts {
  cells: number;
  observers: number;
}

const isText = (field: unknown): boolean => typeof field === "string";
const isGiven = (field: unknown): boolean => field !== undefined;
const isDeadline = (field: unknown): boolean =>
  field === undefined || (Number.isSafeInteger(field) && (field as number) >= 0);
const isState = (field: unknown): boolean => field === "processed" || field === "changed" || field === "deleted";
const isVersion = (field: unknown): boolean => Number.isSafeInteger(field) && (field as number) >= 1;
const isOneColumn = (field: unknown): boolean => Array.isArray(field) && field.length === 1 && isText(field[0]);
const mayBeTables = (field: unknown): boolean => field === undefined || (Array.isArray(field) && field.every(isText));
const shapes = new Map(
  Object.entries({
    cell: { table: isText, row: isText, column: isText, value: isGiven, deadlineMs: isDeadline },
    index: { table: isText, name: isText, columns: Array.isArray, unique: isGiven },
    "computed index": { table: isText, name: isText, columns: isOneColumn, unique: isGiven },
    observer: {
      name: isText,
      table: isText,
      column: (field: unknown) => field === null || isText(field),
      version: (field: unknown) => field === undefined || isVersion(field),
      outputs: mayBeTables,
      clearing: mayBeTables,
    },
    "removed observer": { name: isText, version: isVersion, outputs: mayBeTables },
    ack: { observer: isText, row: isText, column: isText, state: isState },
    notification: { observer: isText, row: isText, column: isText },
  }).map(([kind, fields]) => [kind, Object.entries(fields)]),
);

/** Counts and hashes the lines before the trailer. Line breaks are left out, since tools change them. */
class Tally {
  readonly counts: BackupCounts = { cells: 0, observers: 0 };
  private readonly hash = createHash("sha256");

  add(kind: unknown, line: string): void {
    if (kind === "cell") this.counts.cells++;
    if (kind === "observer") this.counts.observers++;
    this.hash.update(`${line}\n`);
  }

  trailer(): string {
    return JSON.stringify({ kind: "end", ...this.counts, sha256: this.hash.digest("hex") });
  }
}

/** The header, a line for each entry, and a trailer that is written only if `entries` ends well. */
export async function* writeBackup(
  retentionMs: number | undefined,
  entries: AsyncIterable<BackupEntry>,
): AsyncGenerator<string> {
  const tally = new Tally();
  const lineOf = (entry: BackupEntry | ({ kind: "percolator-kv backup" } & BackupHeader)): string => {
    const line = printable(JSON.stringify(entry));
    tally.add(entry.kind, line);
    return `${line}\n`;
  };
  yield lineOf({ kind: "percolator-kv backup", format: backupFormat, retentionMs });
  for await (const entry of entries) yield lineOf(entry);
  yield `${tally.trailer()}\n`;
}

/** Hands over each entry. They can be trusted only once this has resolved. */
export async function readBackup(
  source: TextSource,
  take: (entry: BackupEntry, line: number, counts: BackupCounts, format: number) => Promise<void> | void,
): Promise<{ header: BackupHeader; counts: BackupCounts }> {
  const tally = new Tally();
  let stage: "header" | "entries" | "ended" = "header";
  let lastLine = 0;
  let header: BackupHeader = { format: backupFormat };
  for await (const line of wholeLines(readLineParts(source), maxLineBytes)) {
    const text = line.text.trim();
    if (text === "") continue;
    lastLine = line.number;
    if (stage === "ended") throw faultAt(line.number, "the backup goes on after its last line");
    const entry = parsed(text);
    if (stage === "entries" && entry?.kind === "end") {
      if (text !== tally.trailer()) throw faultAt(line.number, checksumFault);
      stage = "ended";
      continue;
    }
    tally.add(entry?.kind, text);
    if (stage === "header") header = checkHeader(entry, line);
    else await take(checkedEntry(entry, line), line.number, tally.counts, header.format);
    stage = "entries";
  }
  if (stage === "ended") return { header, counts: tally.counts };
  throw invalid(stage === "header" ? "The backup is empty." : `The backup is truncated: it ends at line ${lastLine}.`);
}

function parsed(text: string): Record<string, unknown> | undefined {
  try {
    const json: unknown = JSON.parse(text);
    return isJsonObject(json) ? json : undefined;
  } catch {
    return undefined;
  }
}

function checkHeader(header: Record<string, unknown> | undefined, { number }: Line): BackupHeader {
  if (header?.kind !== "percolator-kv backup") throw faultAt(number, "this is not the header of a backup");
  if (header.format === 1 || header.format === backupFormat) {
    const { format, retentionMs } = header;
    if (retentionMs === undefined || (Number.isFinite(retentionMs) && (retentionMs as number) >= 0))
      return { format, retentionMs: retentionMs as number | undefined };
    throw faultAt(number, "the backup is damaged here");
  }
  const fault = `The backup has format ${JSON.stringify(header.format)}, and this release reads formats up to ${backupFormat}`;
  throw new PercolatorError("FORMAT_UNSUPPORTED", `${fault}. Upgrade percolator-kv.`);
}

function checkedEntry(entry: Record<string, unknown> | undefined, { number, text }: Line): BackupEntry {
  const shape = shapes.get(entry?.kind as string);
  if (shape?.every(([name, fits]) => fits(entry?.[name]))) return entry as unknown as BackupEntry;
  throw faultAt(number, /[\r\n]$/.test(text) ? "the backup is damaged here" : "the backup is truncated here");
}
