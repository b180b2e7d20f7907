import { type Command, Option } from "commander";
import { table } from "../../index.js";
import { delimiter, each, encodingName, lifetimeMs, wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";
import { type LoadOptions, loadRows } from "../import/load.js";
import type { Row, RowOptions } from "../import/row.js";
import { readRows } from "../import/rows.js";
import { openInput } from "../input.js";
import { counted, shown } from "../output.js";

export function addImportVerb(program: Command, context: Context): void {
  program
    .command("import <table> <file>")
    .description('load CSV, TSV, JSON Lines or a JSON array, all or nothing; "-" is standard input')
    .option(
      "--key <column>",
      "the column or dotted path whose value names each row; repeat it for a compound key (default: number the rows)",
      each,
    )
    .option("--encoding <name>", "of the file, such as windows-1252 or utf-16 (default: utf-8)", encodingName)
    .option(
      "--delimiter <character>",
      "of CSV (default: the comma, semicolon, tab or | that the header has)",
      delimiter,
    )
    .addOption(
      new Option("--quote <marks>", "whether double quotes enclose fields, or are ordinary text").choices([
        "double",
        "none",
      ]),
    )
    .option("--skip-lines <count>", "leave out the first lines, such as a title above the header", wholeNumber)
    .option("--ttl <duration>", "delete the cells after this long, as in 30s, 10m or 7d", lifetimeMs)
    .option("--no-overwrite", "refuse the file if it would change a value that is there")
    .action((name, path, { key = [], ...options }) => importFile(context, name, path, { ...options, keys: key }));
}

async function importFile(
  context: Context,
  name: string,
  path: string,
  options: RowOptions & LoadOptions,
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
  const counts = await db.transaction((tx) => loadRows(tx, target, rowsFor("Importing"), options), {
    // Two imports that number their rows must not draw the same numbers. With keys, no reads need to be kept.
    isolation: options.keys.length === 0 ? "serializable" : "snapshot",
    maxAttempts: input.isFile ? undefined : 1,
  });
  const replaced = counts.replaced > 0 ? `, replacing ${counted(counts.replaced, "value")}` : "";
  const text = `Imported ${counted(counts.rows, "row")} (${counted(counts.cells, "cell")}) into ${shown(name)}${replaced}.`;
  await context.output.line(counts, text);
}
