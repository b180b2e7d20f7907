import type { Command } from "commander";
import { listTables, valueToJson } from "../../admin/index.js";
import { hasCode } from "../../base/errors.js";
import { type Database, type ScanOptions, table } from "../../index.js";
import { wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";
import { emptyTableHint, holdsData } from "../empty-table.js";
import { shown } from "../output.js";

export function addTableVerbs(program: Command, context: Context): void {
  program
    .command("scan <table>")
    .description("print a table's cells from one snapshot, by row and column")
    .option("--row <row>", "only this row; the bounds are then on the column")
    .option("--prefix <text>", "only rows that start with this")
    .option("--start <row>", "from this row on")
    .option("--end <row>", "up to this row, and without it")
    .option("--reverse", "last first")
    .option("--limit <cells>", "stop after this many", wholeNumber)
    .action(async (name, { row, ...options }) => scan(context, await context.open("existing"), name, row, options));
  program
    .command("tables")
    .description("print the tables that hold data")
    .action(() => tables(context));
}

async function scan(
  { output, host, wantsJson }: Context,
  db: Database,
  name: string,
  onlyRow: string | undefined,
  options: ScanOptions,
): Promise<void> {
  let hasPrinted = false;
  // After a crash under async commit, a read may have to start again. That is safe until something is printed.
  const failure = await db.transaction(async (tx) => {
    try {
      const cells = onlyRow === undefined ? tx.scan(table(name), options) : tx.scanRow(table(name), onlyRow, options);
      for await (const { row, column, value } of cells) {
        hasPrinted = true;
        const json = valueToJson(value);
        await output.line({ row, column, value: json }, shown(row), shown(column), JSON.stringify(json));
      }
      return undefined;
    } catch (error) {
      if (hasPrinted && hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD")) return error;
      throw error;
    }
  });
  if (failure) throw failure;
  if (!hasPrinted && !wantsJson && !(await holdsData(db, name))) host.stderr.write(`percolator: ${emptyTableHint}\n`);
}

/** A table may be listed only for the locks of a transaction that never commits, so each is asked for a cell. */
async function tables(context: Context): Promise<void> {
  const db = await context.open("existing");
  for (const name of await listTables(db)) {
    if (await holdsData(db, name)) await context.output.line({ table: name }, shown(name));
  }
}
