import { type Command, Option } from "commander";
import { quote } from "../../encoding/cell.js";
import type { Database } from "../../index.js";
import type { Context } from "../context.js";
import { Absent } from "../failure.js";
import { counted, shown } from "../output.js";

export function addObserversVerb(program: Command, context: Context): void {
  program
    .command("observers [name]")
    .description("print the registered observers, with their backlog")
    .addOption(new Option("--failures", "print the changes that were set aside").conflicts(["retry", "remove"]))
    .addOption(new Option("--retry", "put the changes that were set aside back in the backlog").conflicts("remove"))
    .option("--remove", "remove the named observer, which then starts again only with a higher version")
    .action(async (name: string | undefined, options, command: Command) => {
      if (options.remove && name === undefined) command.error("--remove needs the observer's name");
      const db = await context.open("existing");
      context.progress.show(() => "Reading notifications");
      if (options.failures) return failures(context, db, name);
      if (options.retry) return retry(context, db, name);
      return options.remove ? remove(context, db, name as string) : list(context, db, name);
    });
}

async function list({ output }: Context, db: Database, only: string | undefined): Promise<void> {
  const observers = (await db.observers()).filter(({ name }) => only === undefined || name === only);
  if (only !== undefined && observers.length === 0) throw noObserver(only);
  await output.heading("NAME", "TABLE", "COLUMN", "BACKLOG", "FAILED", "LAG_MS", "BACKFILLED", "VERSION", "ERROR");
  for (const status of observers) {
    const { name, table, column, backlog, failed, lagMs, backfilled, version, error } = status;
    const watched = [shown(name), shown(table), column === null ? "(every)" : shown(column)];
    const state = [backlog, failed, lagMs, backfilled ? "yes" : "no", version].map(String);
    await output.line(status, ...watched, ...state, error ?? "-");
  }
}

async function failures({ output }: Context, db: Database, name: string | undefined): Promise<void> {
  await output.heading("OBSERVER", "TABLE", "ROW", "COLUMN", "ATTEMPTS", "AT", "ERROR");
  for await (const failure of db.failures(name)) {
    const { observer, table, row, column, attempts, at, error } = failure;
    await output.line(failure, ...[observer, table, row, column].map(shown), String(attempts), at.toISOString(), error);
  }
}

async function retry({ output }: Context, db: Database, name: string | undefined): Promise<void> {
  const retried = await db.retryFailures(name);
  await output.line({ retried }, `Put ${counted(retried, "change")} back in the backlog.`);
}

async function remove({ output }: Context, db: Database, name: string): Promise<void> {
  if (!(await db.removeObserver(name))) throw noObserver(name);
  await output.line({ removed: name }, `Removed observer ${shown(name)}.`);
}

function noObserver(name: string): Absent {
  return new Absent(`There is no observer named ${quote(name)}.`);
}
