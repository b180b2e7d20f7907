import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";

/** Runs a command line. A failure is one plain line, and exit code 1. */
export async function runCommand(command: Command): Promise<void> {
  // npm runs scripts in the package's folder, but the user's paths are relative to where they typed.
  if (process.env.INIT_CWD) process.chdir(process.env.INIT_CWD);
  // As in `| head`: the reader has seen enough, and the work must still end tidily.
  process.stdout.on("error", () => {});
  try {
    await command.showHelpAfterError("Add --help to see the usage.").parseAsync();
  } catch (error) {
    console.error(`error: ${printable(error instanceof Error ? error.message : String(error))}`);
    process.exitCode = 1;
  }
}

export function positiveInteger(text: string): number {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number of 1 or more.");
}

/** A page's name or title must not be able to send commands to the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, " ");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Prints `status()` every two seconds while `work` runs. */
export async function withProgress<T>(status: () => string, work: Promise<T>): Promise<T> {
  const timer = setInterval(() => console.log(`   ... ${status()}`), 2000);
  return work.finally(() => clearInterval(timer));
}

/** A new folder that is removed when the process ends, also by Ctrl-C. */
export function scratchFolder(): string {
  const folder = mkdtempSync(join(resolve(tmpdir()), "percolator-example-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  return folder;
}

export function reportSkip(path: string, reason: string): void {
  console.error(printable(`Skipped ${path}: ${reason}`));
}
