import type { Command } from "commander";
import { listIndexes, valueFromJson, valueToJson } from "../../admin/index.js";
import { describeIndex } from "../../encoding/index-cells.js";
import { type ListOptions, table } from "../../index.js";
import { wholeNumber } from "../arguments.js";
import type { Context } from "../context.js";
import { parseExactJson } from "../exact-json.js";
import { Absent } from "../failure.js";
import { shown } from "../output.js";

export function addIndexVerbs(program: Command, context: Context): void {
  program
    .command("list <table>")
    .description("print a page of whole rows, in the order of their names or of an index")
    .option("--index <name>", "through this index; the bounds are then JSON arrays of key parts")
    .option("--prefix <bound>", "only those that start with this")
    .option("--start <bound>", "from this on")
    .option("--end <bound>", "up to this, and without it")
    .option("--reverse", "last first")
    .option("--limit <rows>", "the size of the page (default: 100)", wholeNumber)
    .option("--cursor <cursor>", "go on after the page that printed this")
    .action((name, options) => list(context, name, options));
  program
    .command("indexes [table]")
    .description("print the indexes, and whether they are built")
    .action((name) => indexes(context, name));
  program
    .command("drop-index <table> <index>")
    .description("remove an index and its entries")
    .action(async (name, index) => {
      const what = describeIndex({ table: name, name: index });
      if (!(await (await context.open("existing")).dropIndex(table(name), index)))
        throw new Absent(`There is no ${what}.`);
      await context.output.line({ table: name, dropped: index }, `Dropped ${what}.`);
    });
}

async function list(context: Context, name: string, options: Record<string, unknown>): Promise<void> {
  const query = { ...options };
  for (const bound of options.index === undefined ? [] : ["prefix", "start", "end"]) {
    const text = options[bound];
    if (typeof text === "string")
      query[bound] = valueFromJson(
        parseExactJson(text, ` Give --${bound} an array, quoted for the shell: --${bound} '["wang"]'`),
      );
  }
  const { rows, cursor } = await (await context.open("existing")).list(table(name), query as ListOptions);
  for (const { row, value } of rows) {
    const json = valueToJson(value);
    await context.output.line({ row, value: json }, shown(row), JSON.stringify(json));
  }
  if (cursor !== undefined) await context.output.line({ cursor }, `There are more: add --cursor=${cursor}`);
}

async function indexes(context: Context, name: string | undefined): Promise<void> {
  const all = await listIndexes(await context.open("existing"), name);
  await context.output.heading("TABLE", "INDEX", "COLUMNS", "UNIQUE", "STATE");
  for (const index of all) {
    const [columns, unique] = [index.columns.map(shown).join(", "), index.unique ? "yes" : "no"];
    await context.output.line(index, shown(index.table), shown(index.name), columns, unique, index.state);
  }
}
