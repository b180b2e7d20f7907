import type { Command } from "commander";
import { table } from "../../index.js";
import { delimiter, wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";
import { loadRows } from "../import/load.js";
import type { Row, RowOptions } from "../import/row.js";
import { readRows } from "../import/rows.js";
import { openInput } from "../input.js";
import { counted, shown } from "../output.js";

export function addImportVerb(program: Command, context: Context): void {
  program
    .command("import <table> <file>")
    .description('load CSV or JSON Lines, all or nothing; "-" is standard input')
    .requiredOption("--key <column>", "the column whose value names each row")
    .option(
      "--delimiter <character>",
      "of CSV (default: the comma, semicolon, tab or | that the header has)",
      delimiter,
    )
    .option("--skip-lines <count>", "leave out the first lines, such as a title above the header", wholeNumber)
    .option("--no-overwrite", "refuse the file if it would change a value that is there")
    .action((name, path, options) => importFile(context, name, path, options));
}

async function importFile(
  context: Context,
  name: string,
  path: string,
  options: RowOptions & { overwrite: boolean },
): Promise<void> {
  const target = table(name);
  const input = await openInput(path, context.host);
  async function* rowsFor(stage: string): AsyncGenerator<Row> {
    let count = 0;
    context.progress.show(() => `${stage}: ${counted(count, "row")}`);
    for await (const row of readRows(input.read(), options)) {
      count++;
      yield row;
    }
    context.progress.show(() => `Committing: ${counted(count, "row")}`);
  }
  if (input.isFile) for await (const _ of rowsFor("Checking the file"));
  const db = await context.open("create");
  const counts = await db.transaction((tx) => loadRows(tx, target, rowsFor("Importing"), options.overwrite), {
    maxAttempts: input.isFile ? undefined : 1,
  });
  const replaced = counts.replaced > 0 ? `, replacing ${counted(counts.replaced, "value")}` : "";
  const text = `Imported ${counted(counts.rows, "row")} (${counted(counts.cells, "cell")}) into ${shown(name)}${replaced}.`;
  await context.output.line(counts, text);
}
