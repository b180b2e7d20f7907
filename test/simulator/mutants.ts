import { fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Command } from "commander";
import { positive, seedNumber } from "./arguments.js";
import type { Catch, Hunt } from "./hunt.js";
import { plantedBugs } from "./planted/index.js";
import { quickBugs } from "./planted/quick.js";
import { spinIn } from "./watchdog.js";

/** The command fails below this share. */
const goal = 0.95;

const options = new Command("mutants")
  .description("Plants each bug in a copy of the library, and gives the random search some time to find it.")
  .option("--seconds <n>", "CPU-seconds for each bug", positive, 30)
  .option("--seed <n>", "the first seed of each search (default: a random one)", seedNumber)
  .option("--only <texts...>", "only the bugs with one of these in their name")
  .option("--jobs <n>", "searches at once (default: one for each CPU)", positive)
  .option("--quick", "only the few that CI runs")
  .parse()
  .opts<{ seconds: number; seed?: number; only?: string[]; jobs?: number; quick?: boolean }>();

/** Gives `null` for a miss. */
async function huntInProcess(hunt: Hunt): Promise<Catch | null> {
  const child = fork(`${import.meta.dirname}/hunt.js`, { stdio: ["ignore", "pipe", "inherit", "ipc"] });
  const output = text(child.stdout as Readable);
  let caught: Catch | null = null;
  child.on("message", (message) => {
    caught = message as Catch | null;
  });
  child.send(hunt);
  const [code] = await once(child, "close");
  const spin = spinIn(await output);
  if (!spin && code !== 0) throw new Error("A search broke off.");
  if (!spin) return caught;
  if (hunt.patches.length === 0) throw new Error(`Seed ${spin.seed} spins without the bug too.`);
  // With no time, it tries just that seed.
  await huntInProcess({ patches: [], firstSeed: spin.seed, seconds: 0 });
  return spin.seconds > hunt.seconds ? null : { ...spin, kind: "stuck" };
}

const {
  seconds,
  seed: firstSeed = randomInt(900_000_000),
  only = [""],
  jobs = availableParallelism(),
  quick,
} = options;
const bugs = (quick ? quickBugs : plantedBugs).filter(({ name }) => only.some((part) => name.includes(part)));
const waiting = bugs.values();
const missed: string[] = [];

async function huntOneByOne(): Promise<void> {
  for (const { name, patches } of waiting) {
    const caught = await huntInProcess({ patches, firstSeed, seconds });
    if (!caught) missed.push(name);
    const how = caught ? `${caught.seconds.toFixed(1).padStart(5)} s` : " missed";
    console.log(`${how}  ${name}${caught ? ` (seed ${caught.seed}: ${caught.kind})` : ""}`);
  }
}

console.log(`${bugs.length} planted bugs, ${seconds} CPU-seconds each, from seed ${firstSeed}`);
await Promise.all(Array.from({ length: Math.ceil(jobs) }, huntOneByOne));
for (const name of missed) console.log(`missed: ${name}`);
const found = bugs.length - missed.length;
console.log(`found ${found} of ${bugs.length}`);
if (!(found / bugs.length >= goal)) process.exitCode = 1;
