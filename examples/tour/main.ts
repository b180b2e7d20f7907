import { Command } from "commander";
import { memoryStore, open } from "percolator-kv";
import { counted, printable, runCommand, scratchFolder } from "../terminal.js";
import { choosePages } from "./choose-pages.js";
import { crashes } from "./crashes.js";
import { oneTransfer } from "./one-transfer.js";
import { Stage, tourOptions } from "./stage.js";
import { tellerProcesses, tellersInMemory } from "./tellers.js";
import { webPages } from "./web-pages.js";

async function tour(given: { store?: string; pages?: string }): Promise<void> {
  const startedMs = performance.now();
  const { folder, paths, description } = await choosePages(given.pages);
  const target = given.store ?? scratchFolder();
  const options = tourOptions(target);
  const memory = target === "memory:" ? memoryStore() : undefined;
  await using db = await open(memory ?? target, options);
  const stage = new Stage(db);
  // A URL may hold a password, so only its scheme is shown.
  const store = /^([a-z][\w+]+):/i.exec(target)?.[1] ?? "embedded";
  console.log(`A tour of percolator-kv, on the ${store} store${given.store ? "" : " in a scratch folder"}.`);

  console.log("\n1. One transaction changes two rows.");
  await oneTransfer(stage);
  console.log(
    memory
      ? "\n2. Clients move money, and are killed. No other process can reach memory, so their deaths are simulated."
      : "\n2. Processes move money, and are killed with SIGKILL.",
  );
  await crashes(stage, memory ? tellersInMemory(memory) : tellerProcesses(target));
  console.log(`\n3. One transaction a page loads ${counted(paths.length, "page")} of ${printable(description)}.`);
  await webPages(stage, folder, paths);

  if (stage.failures > 0) throw new Error(`${counted(stage.failures, "check")} failed.`);
  if (given.store && !memory) {
    console.log("\nDeleting what the tour wrote.");
    await stage.clear();
    if (options.namespace) await db.gc({ keepMs: 0 });
  }
  console.log(`\nAll checks passed in ${Math.round((performance.now() - startedMs) / 1000)} s.`);
  console.log("The code is in examples/tour. For an index that keeps itself up to date, see docs/examples.md.");
}

await runCommand(
  new Command("npm start --")
    .description("Shows transactions across rows, under crashes and on real pages, and checks the results.")
    .option("--store <target>", "a folder, memory: or a URL (default: the embedded store in a scratch folder)")
    .option("--pages <folder>", "a folder of HTML pages (default: npm's own manual)")
    .action(tour),
);
