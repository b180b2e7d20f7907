import type { Command } from "commander";
import { type BackupCounts, exportBackup, restoreBackup, type TextSource, verifyBackup } from "../../admin/index.js";
import { readLineParts } from "../../admin/lines.js";
import { refuseUsedTarget } from "../../admin/restore.js";
import { encodingName } from "../arguments.js";
import type { Context } from "../context.js";
import { openInput } from "../input.js";
import { counted } from "../output.js";
import { replaceFile } from "../output-file.js";

export function addBackupVerbs(program: Command, context: Context): void {
  program
    .command("export")
    .description("write a backup of one snapshot, as JSON Lines")
    .option("--output <file>", "replace this file once the backup is whole (default: standard output)")
    .action(({ output = "-" }) => exportAll(context, output));
  program
    .command("restore <file>")
    .description('load a backup into an empty store, all or nothing; "-" is standard input')
    .option("--encoding <name>", "of a backup that a shell has recoded, such as utf-16 (default: utf-8)", encodingName)
    .action((path, { encoding }) => restore(context, path, encoding));
}

async function exportAll(context: Context, path: string): Promise<void> {
  const db = await context.open("existing");
  let count = 0;
  let trailer = "";
  context.progress.show(() => `Exporting: ${counted(count, "line")}`);
  async function* lines(): AsyncGenerator<string> {
    for await (const line of exportBackup(db)) {
      count++;
      trailer = line;
      yield line;
    }
  }
  if (path === "-") {
    for await (const line of lines()) await context.output.write(line);
    return;
  }
  await replaceFile(path, lines(), context.host.catchInterrupt());
  await report(context, "Exported", JSON.parse(trailer));
}

async function restore(context: Context, path: string, encoding: string | undefined): Promise<void> {
  const input = await openInput(path, context.host);
  const read = (): TextSource => (encoding ? decoded(input.read(), encoding) : input.read());
  let cells = 0;
  const onProgress = (count: number): void => {
    cells = count;
  };
  context.progress.show(() => `Checking the backup: ${counted(cells, "cell")}`);
  const total = input.isFile ? (await verifyBackup(read(), { onProgress })).cells : undefined;
  cells = 0;
  context.progress.show(() => `${cells === total ? "Committing" : "Restoring"}: ${counted(cells, "cell")}`);
  const db = await context.open("create", { beforePlacing: refuseUsedTarget });
  await report(context, "Restored", await restoreBackup(db, read(), { onProgress }));
}

async function* decoded(source: TextSource, encoding: string): AsyncGenerator<string> {
  for await (const { text } of readLineParts(source, encoding)) yield text;
}

function report(context: Context, verb: string, { cells, observers }: BackupCounts): Promise<void> {
  const text = `${verb} ${counted(cells, "cell")} and ${counted(observers, "observer")}.`;
  return context.output.line({ cells, observers }, text);
}
