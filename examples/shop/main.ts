import { Command } from "commander";
import { open } from "percolator-kv";
import { runCommand } from "../terminal.js";
import { shopDay } from "./day.js";

await runCommand(
  new Command("npm run shop --")
    .description("A short day in a small shop. Its tables and observers are named shop.…")
    .option("--store <target>", "a folder or a URL", "memory:")
    .action(async ({ store }) => {
      await using db = await open(store, { onError: ({ message }) => console.log(`  noted: ${message}`) });
      await shopDay(db, console.log);
    }),
);
