import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../../src/base/errors.js";
import type { Schedule } from "./nemesis.js";
import { runChaos } from "./run.js";
import { givenStore, lossyValkey, type SetUp, setUps } from "./set-ups.js";

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

function sharedStore(text: string): string {
  if (text === "memory:") throw new InvalidArgumentError("Processes cannot share it.");
  return text;
}

const named: Record<string, SetUp> = { ...setUps, "valkey-lossy": lossyValkey };
const options = new Command("chaos")
  .description("Runs client processes on real stores under faults, and checks what they saw.")
  .addOption(new Option("--only <name>", "one set-up; valkey-lossy is meant to fail").choices(Object.keys(named)))
  .addOption(
    new Option("--store <url>", "your own store, in a new namespace, with faults of clients only")
      .argParser(sharedStore)
      .conflicts("only"),
  )
  // The checker holds a whole history in memory.
  .option("--seconds <n>", "the least time under faults, for each set-up", wholeNumber(1, 600), 30)
  .addOption(new Option("--short", "only until every fault has fired and enough has happened").conflicts("seconds"))
  .option("--seed <n>", "draws transactions and faults (default: a random one)", wholeNumber(0, 999_999_999))
  .parse()
  .opts<{ only?: string; store?: string; seconds: number; short?: boolean; seed?: number }>();

const schedule: Schedule = {
  seed: options.seed ?? randomInt(1_000_000_000),
  seconds: options.short ? 4 : options.seconds,
  overtimeSeconds: 300,
};
/** Every step has a limit of its own. This one is for a library that fails to keep its limits. */
const hangSeconds = schedule.seconds + schedule.overtimeSeconds + 420;
const shownProblems = 8;

async function passes(name: string, setUp: SetUp): Promise<boolean> {
  const startedMs = performance.now();
  const stage = await setUp.start();
  const { problems, figures, lockTtlMs, namespace, folder } = await runChaos(stage, schedule).finally(stage.stop);
  const seconds = Math.round((performance.now() - startedMs) / 1000);
  console.log(
    `${name}: ${problems.length > 0 ? "FAILED" : "passed"} in ${seconds} s, with a lock TTL of ${lockTtlMs} ms`,
  );
  for (const [topic, counts] of Object.entries(figures)) {
    const parts = Object.entries(counts).map(([what, count]) => `${what} ${count}`);
    console.log(`  ${topic}: ${parts.join(", ")}`);
  }
  if (options.store !== undefined) console.log(`  Its records stay in the namespace ${namespace}.`);
  for (const problem of problems.slice(0, shownProblems)) console.log(`  ! ${problem.replaceAll("\n", "\n    ")}`);
  if (problems.length > 0) console.log(`  The history, the faults and every problem are in ${folder}`);
  return problems.length === 0;
}

function chosen(): Record<string, SetUp> {
  if (options.store !== undefined) return { store: givenStore(options.store) };
  return options.only === undefined ? setUps : { [options.only]: named[options.only] };
}

// Exit handlers end the servers and the clients, and a signal's default action would skip them.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

console.log(`Seed ${schedule.seed}`);
const failed: string[] = [];
for (const [name, setUp] of Object.entries(chosen())) {
  const watchdog = setTimeout(() => {
    console.log(`${name}: FAILED: it hangs`);
    process.exit(1);
  }, hangSeconds * 1000);
  try {
    if (!setUp.isInstalled()) console.log(`${name}: SKIPPED`);
    else if (!(await passes(name, setUp))) failed.push(name);
  } catch (error) {
    console.log(`${name}: FAILED: ${messageOf(error)}`);
    failed.push(name);
  }
  clearTimeout(watchdog);
}
if (failed.length > 0) console.log(`Failed with seed ${schedule.seed}: ${failed.join(", ")}`);
process.exit(failed.length > 0 ? 1 : 0);
