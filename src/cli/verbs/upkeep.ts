import type { Command } from "commander";
import { type CellName, check, listLocks, resolveLocks } from "../../admin/index.js";
import { hasCode, PercolatorError } from "../../base/errors.js";
import { durationMs } from "../arguments.js";
import type { Context } from "../context.js";
import { exitCode } from "../failure.js";
import { counted, shown } from "../output.js";

export function addUpkeepVerbs(program: Command, context: Context): void {
  program
    .command("locks")
    .description("print the locks that stand")
    .option("--resolve", "finish those of ended or expired transactions; live ones stay")
    .action(({ resolve }) => (resolve ? resolveExpired(context) : locks(context)));
  program
    .command("outcome <transaction>")
    .description("settle a commit that was reported as unknown")
    .action(async (transaction) => {
      const outcome = await (await context.open("existing")).outcome(transaction);
      await context.output.line({ outcome }, outcome);
    });
  program
    .command("gc")
    .description("collect old versions now, sparing what open snapshots need")
    .option("--keep <time>", "history to keep, as 0, 30s or 2h (default: the store's retention)", durationMs)
    .action(({ keep }) => collect(context, keep));
  program
    .command("check")
    .description("verify every stored record, and the store's settings")
    .action(() => checkStore(context));
}

async function locks(context: Context): Promise<void> {
  const { output } = context;
  const db = await context.open("existing");
  const namesOf = ({ table, row, column }: CellName): string[] => [table, row, column].map(shown);
  context.progress.show(() => "Looking for locks");
  await output.heading("TABLE", "ROW", "COLUMN", "CHANGE", "START", "AGE_MS", "TTL_MS", "PRIMARY");
  for await (const lock of listLocks(db)) {
    const primary = lock.primary ? namesOf(lock.primary).join(" ") : "(this cell)";
    await output.line(
      lock,
      ...namesOf(lock),
      lock.change,
      ...[lock.startTs, lock.ageMs, lock.ttlMs].map(String),
      primary,
    );
  }
}

async function resolveExpired(context: Context): Promise<void> {
  const db = await context.open("existing");
  context.progress.show(() => "Resolving locks");
  const counts = await resolveLocks(db);
  const text = `Resolved ${counted(counts.resolved, "lock")}, and left ${counts.alive} of live transactions.`;
  await context.output.line(counts, text);
}

async function collect(context: Context, keepMs: number | undefined): Promise<void> {
  const damage = new Set<string>();
  const db = await context.open("existing", {
    onError: (error) => {
      if (hasCode(error, "CORRUPT")) damage.add(error.message);
    },
  });
  const removed = (): number => db.stats().collectedHeads + db.stats().collectedHistory + db.stats().collectedData;
  context.progress.show(() => `Collecting: ${counted(removed(), "record")} removed`);
  await db.gc({ keepMs });
  await context.output.line({ removed: removed() }, `Collected. Removed ${counted(removed(), "record")}.`);
  if (damage.size === 0) return;
  throw new PercolatorError("CORRUPT", `Passed over ${counted(damage.size, "damaged record")}. ${[...damage][0]}`);
}

async function checkStore(context: Context): Promise<void> {
  const db = await context.open("existing");
  let records = 0;
  context.progress.show(() => `Checking: ${counted(records, "record")}`);
  const report = await check(db, {
    onProgress(count) {
      records = count;
    },
  });
  if (report.faults > 0) context.exitCode = exitCode.unsound;
  if (!context.wantsJson) for (const message of report.messages) await context.output.line(undefined, message);
  const settings = report.durability === "verify" ? " and the store's settings" : ", but not the store's durability";
  const summary = `Checked ${counted(report.records, "record")}${settings}: ${counted(report.faults, "fault")}.`;
  await context.output.line(report, summary);
}
