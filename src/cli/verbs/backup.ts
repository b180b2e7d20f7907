import type { Command } from "commander";
import { exportBackup, restoreBackup, verifyBackup } from "../../admin/index.js";
import type { Context } from "../context.js";
import { openInput } from "../input.js";
import { counted } from "../output.js";

export function addBackupVerbs(program: Command, context: Context): void {
  program
    .command("export")
    .description("write a backup of one snapshot to standard output, as JSON Lines")
    .action(() => exportAll(context));
  program
    .command("restore <file>")
    .description('load a backup into an empty store, all or nothing; "-" is standard input')
    .action((path) => restore(context, path));
}

async function exportAll(context: Context): Promise<void> {
  const db = await context.open("existing");
  let lines = 0;
  context.progress.show(() => `Exporting: ${counted(lines, "line")}`);
  for await (const line of exportBackup(db)) {
    await context.output.write(line);
    lines++;
  }
}

async function restore(context: Context, path: string): Promise<void> {
  const input = await openInput(path, context.host);
  let cells = 0;
  const onProgress = (count: number): void => {
    cells = count;
  };
  context.progress.show(() => `Checking the backup: ${counted(cells, "cell")}`);
  const total = input.isFile ? (await verifyBackup(input.read(), { onProgress })).cells : undefined;
  cells = 0;
  context.progress.show(() => `${cells === total ? "Committing" : "Restoring"}: ${counted(cells, "cell")}`);
  const counts = await restoreBackup(await context.open("create"), input.read(), { onProgress });
  await context.output.line(
    counts,
    `Restored ${counted(counts.cells, "cell")} and ${counted(counts.observers, "observer")}.`,
  );
}
