import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "percolator-kv";
import { loadFolder } from "../../../examples/indexer/load.js";
import { startIndexWorker } from "../../../examples/indexer/observers.js";
import { stages } from "../../../examples/indexer/tables.js";
import { seededRandom } from "../../../src/testing/seeded-random.js";
import { scratchFolder, waitUntil } from "../../servers/programs.js";
import { compareWithScratch } from "./compare.js";
import { editAtRandom } from "./edits.js";

export interface CheckPlan {
  pages: string;
  seed: number;
  rounds: number;
  /** In each round, pairs of workers are killed this often, and the folder is edited under each pair. */
  pairs: number;
  edits: number;
  maxLifeMs: number;
}

const root = join(import.meta.dirname, "../../..");

/** Yields each round's result. The first round is also the first build, so its edits meet a full backlog. */
export async function* checkIndexer(plan: CheckPlan) {
  const random = seededRandom(plan.seed);
  const [folder, store] = [scratchFolder(), scratchFolder()];
  cpSync(plan.pages, folder, { recursive: true, dereference: true });
  await using db = await open(store);
  const load = () => loadFolder(db, folder, () => {});
  const isBusy = async () => (await db.observers()).some(({ backlog }) => backlog > 0);
  const hasBegun = async () => (await db.list(stages, { limit: 1 })).rows.length > 0;
  // Registers the observers, so that the pages make a backlog.
  await (await startIndexWorker(db)).close();
  await load();
  for (let round = 1; round <= plan.rounds; round++) {
    let killedWithWorkLeft = 0;
    for (let pair = 0; pair < plan.pairs; pair++) {
      await editAtRandom(folder, plan.edits, random);
      const lives = [random(), random()].map(async (share) => {
        await runAndKillWorker(store, async () => {
          await waitUntil("a page is processed", hasBegun);
          await sleep(plan.maxLifeMs * (0.2 + 0.8 * share));
        });
        if (await isBusy()) killedWithWorkLeft++;
      });
      await Promise.all([load(), ...lives]);
    }
    const worker = await startIndexWorker(db);
    await editAtRandom(folder, plan.edits, random);
    await load();
    await db.settled({ timeoutMs: 1_200_000 });
    await worker.close();
    yield { round, killedWithWorkLeft, ...(await compareWithScratch(db, folder)) };
  }
}

async function runAndKillWorker(store: string, life: () => Promise<void>) {
  const args = ["--import", "tsx", "examples/indexer/main.ts", "work", "--store", store];
  const child = spawn(process.execPath, args, { cwd: root, stdio: ["ignore", "pipe", "inherit"] });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  const exited = once(child, "exit");
  await Promise.race([exited, once(child.stdout, "data").then(life)]).finally(kill);
  const [code] = await exited;
  process.off("exit", kill);
  if (code !== null) throw new Error(`A worker exited by itself, with code ${code}.`);
}
