import type { Command } from "commander";
import { cellHistory, valueFromJson, valueToJson } from "../../admin/index.js";
import { describeCell, quote } from "../../encoding/cell.js";
import { table } from "../../index.js";
import { lifetimeMs, wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";
import { emptyTableHint, holdsData } from "../empty-table.js";
import { parseExactJson } from "../exact-json.js";
import { Absent } from "../failure.js";
import { counted } from "../output.js";

export function addCellVerbs(program: Command, context: Context): void {
  program
    .command("get <table> <row> [column]")
    .description("print a cell's value, or a whole row, as JSON")
    .action((name, row, column) => get(context, name, row, column));
  program
    .command("set <table> <row> <column> <value>")
    .description("write a cell; the value is JSON, or with --text a string")
    .option("--text", "store the value as the string that it is")
    .option("--ttl <duration>", "delete the cell after this long, as in 30s, 10m or 7d", lifetimeMs)
    .action((name, row, column, value, { text, ttl }) =>
      set(context, name, row, column, text ? value : parsed(value), ttl),
    );
  program
    .command("delete <table> <row> [column]")
    .description("delete a cell, or with --row a whole row")
    .option("--row", "delete every column of the row")
    .action((name, row, column, options, command: Command) => {
      // An unset shell variable must not turn the delete of a cell into that of its row.
      if ((column === undefined) !== (options.row === true)) command.error("give either a column or --row");
      return remove(context, name, row, column);
    });
  program
    .command("history <table> <row> <column>")
    .description("print a cell's lock and versions, newest first")
    .option("--limit <versions>", "stop after this many", wholeNumber)
    .action((name, row, column, { limit }) => history(context, { table: name, row, column }, limit ?? Infinity));
}

async function get(context: Context, name: string, row: string, column: string | undefined): Promise<void> {
  const db = await context.open("existing");
  const value = await (column === undefined ? db.getRow(table(name), row) : db.get(table(name), row, column));
  if (value === undefined) {
    const what =
      column === undefined ? `row ${quote(row)} in table ${quote(name)}` : describeCell({ table: name, row, column });
    const hint = (await holdsData(db, name)) ? "" : ` ${emptyTableHint}`;
    throw new Absent(`There is no ${what}.${hint}`);
  }
  const json = valueToJson(value);
  await context.output.line(json, JSON.stringify(json));
}

function parsed(text: string): unknown {
  return valueFromJson(parseExactJson(text, " To store it as a string, add --text."));
}

async function set(
  context: Context,
  name: string,
  row: string,
  column: string,
  value: unknown,
  ttlMs: number | undefined,
): Promise<void> {
  const target = table(name);
  const db = await context.open("create");
  await db.transaction((tx) => tx.set(target, row, column, value, { ttlMs }));
  if (context.wantsJson) await context.output.line({ table: name, row, column, value: valueToJson(value) });
}

async function remove(context: Context, name: string, row: string, column: string | undefined): Promise<void> {
  const target = table(name);
  const db = await context.open("existing");
  const deleted = await db.transaction(async (tx) => {
    let cells = 0;
    const bounds = column === undefined ? {} : { start: column, end: `${column}\0` };
    for await (const cell of tx.scanRow(target, row, bounds)) {
      tx.delete(target, row, cell.column);
      if (++cells % deletesAtOnce === 0) await tx.flush();
    }
    return cells;
  });
  await context.output.line({ deleted }, `Deleted ${counted(deleted, "cell")}.`);
}

const deletesAtOnce = 2000;

async function history(context: Context, cell: Parameters<typeof cellHistory>[1], limit: number): Promise<void> {
  const { output } = context;
  const { lock, versions } = await cellHistory(await context.open("existing"), cell);
  await output.heading("COMMIT", "START", "CHANGE", "VALUE");
  if (lock) await output.line({ lock }, "locked", String(lock.startTs), lock.change);
  let count = 0;
  for await (const { commitTs, startTs, change, value, deadlineMs } of versions) {
    if (count++ === limit) break;
    const json = change === "put" ? valueToJson(value) : undefined;
    const until = deadlineMs === undefined ? "" : ` until ${new Date(deadlineMs).toISOString()}`;
    const text = [String(commitTs), String(startTs), change + until, JSON.stringify(json) ?? ""];
    await output.line({ commitTs, startTs, change, value: json, deadlineMs }, ...text);
  }
  if (!lock && count === 0) throw new Absent(`There is no history of ${describeCell(cell)}.`);
}
