import { randomInt } from "node:crypto";
import { Command } from "commander";
import { listPages } from "../../../examples/pages/folder.js";
import { positiveInteger, reportSkip, runCommand } from "../../../examples/terminal.js";
import { checkIndexer } from "./check.js";

await runCommand(
  new Command("npm run indexer:check --")
    .description("Edits a copy of the pages at random, kills workers, and compares the index with a recomputation.")
    .option("--pages <folder>", "the pages; Debian: postgresql-doc-15", "/usr/share/doc/postgresql-doc-15/html")
    .option("--seed <number>", "fixes the edits (default: random)", positiveInteger)
    .option("--rounds <count>", "how often to edit, kill and compare", positiveInteger, 3)
    .action(async ({ pages, seed = randomInt(1, 2 ** 31), rounds }) => {
      const { length } = await listPages(pages, reportSkip);
      if (length === 0) throw new Error(`There are no HTML pages in "${pages}".`);
      console.log(`${length} pages, seed ${seed}. The first round builds the whole index.`);
      for await (const result of checkIndexer({ pages, seed, rounds, pairs: 3, edits: 25, maxLifeMs: 2000 })) {
        const { round, killedWithWorkLeft, cells, differences } = result;
        const kills = `${killedWithWorkLeft} workers killed with work left`;
        console.log(`Round ${round}: ${kills}; ${cells} cells compared, ${differences.length} differ.`);
        for (const difference of differences.slice(0, 10)) console.log(difference);
        if (differences.length > 0) throw new Error("The index differs from a recomputation.");
      }
    }),
);
