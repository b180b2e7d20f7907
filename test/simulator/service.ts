import type { Database, Table } from "../../src/index.js";
import type { Random } from "../checker/random.js";
import type { Client } from "./client.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

/** In an outage every call fails, a poisonous cell always does, and a limit lets a few calls a second through. */
type Spell = { kind: "outage" | "poison" | "limit"; cells: number; hasPoison?: boolean };

export interface ServiceAction {
  kind: "service";
  spells: Spell[];
  concurrency: number;
  /** The handler writes back the value that it was given. */
  writesBack: boolean;
  /** It fails by outlasting its timeout, and not by throwing. */
  hangs: boolean;
}

export function drawService(random: Random): ServiceAction {
  const spell = (kind = random.weighted({ outage: 4, poison: 1, limit: 1 })): Spell => ({
    kind,
    // Fewer cannot be told from poisonous ones.
    cells: kind === "poison" ? random.pick([1, 1, 3, 4]) : random.integer(3, 4),
    hasPoison: kind === "outage" && random.chance(0.4),
  });
  const [writesBack, hangs] = [random.chance(0.4), random.chance(0.2)];
  return {
    kind: "service",
    spells: random.chance(0.6) ? [spell("poison"), spell()] : [spell(), spell()],
    concurrency: random.pick([1, 32]),
    writesBack,
    hangs,
  };
}

/** Long enough to use up the attempts of a cell whose failures count. */
const outageMsPerCell = 15_000;

/** About how long `callService` sleeps through its outages and after them. */
export function outageMs({ spells }: ServiceAction): number {
  const outages = spells.filter(({ kind }) => kind === "outage");
  return outages.reduce((ms, { cells, hasPoison }) => ms + outageMsPerCell * cells + (hasPoison ? 60_000 : 0), 0);
}

/** An observer that calls an outside service. Poisonous cells are set aside, no others are, and each of those is run once. */
export async function callService(world: World, { db, process }: Client, action: ServiceAction): Promise<void> {
  const { library, time } = world;
  const [orders, served]: Table<{ n: number }>[] = [library.table("orders"), library.table("orders served")];
  // Long enough for a healthy run's read.
  const timeoutMs = Math.ceil(30 + 20 * world.settings.latencyMs);
  const written = { good: 0, bad: 0 };
  let [isDown, pauseMs, freeAtMs] = [false, 0, 0];
  const handler: Parameters<typeof library.observer<{ n: number }>>[3] = async (tx, { row, value }) => {
    if (isDown || row.startsWith("bad") || time.nowMs < freeAtMs) {
      if (action.hangs) await process.sleep(timeoutMs + 10);
      else throw new Error("the service fails on purpose");
    } else freeAtMs = time.nowMs + pauseMs;
    if (action.writesBack) tx.set(orders, row, "n", value as number);
    tx.set(served, row, "n", ((await tx.get(served, row, "n")) ?? 0) + 1);
  };
  const write = (kind: "good" | "bad", cells: number) => {
    const rows = Array.from({ length: cells }, () => `${kind} ${written[kind]++}`);
    return db.transaction((tx) => {
      for (const row of rows) tx.set(orders, row, "n", 0);
    });
  };
  const options = { concurrency: action.concurrency, timeoutMs: action.hangs ? timeoutMs : undefined };
  const worker = await db.startWorker([library.observer("service", orders, "n", handler, options)]);
  for (const { kind, cells, hasPoison } of action.spells) {
    [isDown, pauseMs] = [kind === "outage", kind === "limit" ? 200 : 0];
    await write(kind === "poison" ? "bad" : "good", cells);
    if (hasPoison) await write("bad", 3);
    if (kind === "outage") await process.sleep(outageMsPerCell * cells);
    isDown = false;
    if (hasPoison) {
      await process.sleep(30_000);
      const done = await db.transaction((tx) => collect(tx.scan(served)));
      if (done.length < written.good) world.violate("observer", "poisonous cells kept the others waiting");
    }
    // Several poisonous cells look like an outage, until healthy ones have come between their tries.
    for (let rounds = hasPoison ? 12 : kind === "poison" && cells > 1 ? 5 : 0; rounds > 0; rounds--) {
      await process.sleep(2500);
      await write("good", 1);
    }
    await checkSettled(world, db, written.bad);
  }
  const runs = (await db.transaction((tx) => collect(tx.scan(served)))).map(({ value }) => value);
  if (String(runs) !== String(Array(written.good).fill(1))) world.violate("observer", `the orders had ${runs} runs`);
  await worker.close();
  await db.removeObserver("service");
}

async function checkSettled(world: World, db: Database, poisonous: number): Promise<void> {
  const code = await db.settled({ observers: ["service"], timeoutMs: 60_000 }).catch((error) => error.code);
  const rows = (await collect(db.failures("service"))).map(({ row }) => row);
  const isRight = rows.length === poisonous && rows.every((row) => row.startsWith("bad"));
  if (!isRight || code !== (poisonous > 0 ? "OBSERVER_FAILED" : undefined))
    world.violate("observer", `with ${poisonous} poisonous cells, settled gave ${code} and [${rows}] were set aside`);
}
