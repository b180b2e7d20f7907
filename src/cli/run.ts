import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { ignore } from "../base/errors.js";
import { printable } from "../base/printable.js";
import { placement } from "./arguments.js";
import { Context, defaultStore } from "./context.js";
import { exitCode, exitCodeHelp, type Failure, failureOf, withoutSecrets } from "./failure.js";
import type { Host } from "./host.js";
import { addBackupVerbs } from "./verbs/backup.js";
import { addCellVerbs } from "./verbs/cells.js";
import { addImportVerb } from "./verbs/import.js";
import { addIndexVerbs } from "./verbs/indexes.js";
import { addObserversVerb } from "./verbs/observers.js";
import { addTableVerbs } from "./verbs/tables.js";
import { addUiVerb } from "./verbs/ui.js";
import { addUpkeepVerbs } from "./verbs/upkeep.js";

const verbs = [
  addCellVerbs,
  addTableVerbs,
  addIndexVerbs,
  addImportVerb,
  addBackupVerbs,
  addUpkeepVerbs,
  addObserversVerb,
  addUiVerb,
];

/** Runs the `percolator` command, and gives its exit code. */
export async function run(args: readonly string[], host: Host): Promise<number> {
  host.stderr.on("error", ignore);
  const program = new Command("percolator");
  const context = new Context(host, program);
  define(program, context);
  try {
    try {
      await program.parseAsync(args, { from: "user" }).catch(unlessHelp);
    } finally {
      await context.close();
    }
    await context.output.flush();
    return context.exitCode;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return context.exitCode;
    if (error instanceof CommanderError && error.code === "commander.help") return exitCode.refused;
    const failure = error instanceof CommanderError ? usageFailure(error) : failureOf(error);
    const inputs = [...args, context.target ?? "", ...(host.env.PERCOLATOR_PLACE?.split('"') ?? [])];
    report(context, { ...failure, message: withoutSecrets(failure.message, inputs) });
    return failure.exitCode;
  }
}

function define(program: Command, context: Context): void {
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  program
    .description("Read, write, load, back up and look after a percolator-kv store.")
    .option("--store <target>", `a folder or URL (default: $PERCOLATOR_STORE, or ${defaultStore})`)
    .option("--namespace <name>", 'the database within the store (default: "percolator")')
    .option(
      "--place <table=target>",
      'the store of a table, or with "*" of all others; once for each (default: $PERCOLATOR_PLACE, as JSON)',
      placement,
    )
    .option("--json", "print JSON, one result a line")
    .version(version)
    .addHelpText("after", exitCodeHelp)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => context.output.hold(text),
      writeErr: (text) => context.host.stderr.write(text),
      outputError: ignore,
    })
    .exitOverride();
  for (const add of verbs) add(program, context);
}

/** Commander ends `--help` and `--version` by throwing. */
function unlessHelp(error: unknown): void {
  if (!(error instanceof CommanderError && error.exitCode === 0)) throw error;
}

function usageFailure(error: CommanderError): Failure {
  const message = `${error.message.replace(/^error: |\.$/g, "").replace("\n(Did", " (did")}. See percolator --help.`;
  return { exitCode: exitCode.refused, code: "INVALID_ARGUMENT", message };
}

function report({ host, wantsJson }: Context, { code, message, transaction }: Failure): void {
  const text = wantsJson ? JSON.stringify({ error: { code, message, transaction } }) : `percolator: ${message}`;
  host.stderr.write(`${printable(text)}\n`);
}
