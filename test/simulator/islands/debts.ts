import assert from "node:assert/strict";
import type { Database, Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, Island, rowNames } from "./island.js";

const lockTtlMs = 200;
const holdMs = 6000;

/** What an observer has yet to hear, by row: its value, and the one that it last heard. */
class Debts {
  private readonly values = new Map<string, number | undefined>();
  private readonly heard = new Map<string, number | undefined>();
  private readonly owed = new Set<string>();

  change(row: string, value = this.values.get(row), isDelete = false): void {
    this.values.set(row, isDelete ? undefined : value);
    this.owed.add(row);
  }

  runs(): string[] {
    return [...this.owed].map((row) => `${row}: ${this.heard.get(row)} → ${this.values.get(row)}`).sort();
  }

  pay(): void {
    for (const row of this.owed) this.heard.set(row, this.values.get(row));
    this.owed.clear();
  }
}

/**
 * Cells are written, deleted, processed, buried and collected in any order, also while an export is held at any of its
 * calls. The observer runs just as a model says, and the restored copy owes it what the snapshot did.
 */
export async function oweRuns(island: Island, name: string): Promise<void> {
  const { library, random, time, settings } = island.world;
  const [table, log]: Table<{ n: unknown }>[] = [library.table("t"), library.table("log")];
  const quiet = { lockTtlMs, tuning: { deadCells: Infinity } };
  const [db, exporter] = [await island.open(quiet), await island.open(quiet)];
  const debts = new Debts();
  const notified = new Set<string>();
  let count = 0;

  const process = async (where: Database, wanted: string[]) => {
    const round = `${count++} `;
    const logging = library.observer("log", table, "n", async (tx, { row, value, previous }) => {
      const before = await tx.get(log, round + row, "n");
      // A weak notification may cause a second run, with no news.
      if (before && value === previous && notified.has(row)) return;
      tx.set(log, round + row, "n", `${before ?? ""}${row}: ${previous} → ${value}`);
    });
    const worker = await where.startWorker([logging]);
    await where.settled();
    await worker.close();
    assert.deepEqual(
      (await where.list(log, { prefix: round })).rows.map(({ value }) => value.n),
      wanted,
    );
  };
  const rows = rowNames(random.pick([1, 4, 4]));
  /** Each row has a history of its own. */
  const change = async (weights: Partial<Record<"put" | "delete" | "notify" | "none", number>>) => {
    const value = count++;
    const changes = rows.map((row) => [row, random.weighted(weights)] as const);
    await db.transaction((tx) => {
      for (const [row, kind] of changes) {
        if (kind === "put") tx.set(table, row, "n", value);
        else if (kind !== "none") tx[kind](table, row, "n");
      }
    });
    for (const [row, kind] of changes) {
      if (kind !== "none") debts.change(row, kind === "put" ? value : undefined, kind === "delete");
      if (kind === "notify") notified.add(row);
    }
  };
  const steps = {
    change: () => change({ put: 1.5, delete: 3, notify: 1.5, none: 2 }),
    async process() {
      await process(db, debts.runs());
      debts.pay();
    },
    async bury() {
      const tuning = { deadCells: 1, burialDelayMs: random.pick([10, 300]) };
      const burier = await island.open({ lockTtlMs, tuning, retentionMs: undefined });
      await burier.transaction((tx) => collect(tx.scan(table)));
      void time.sleep(700).then(() => burier.close());
      if (random.chance(0.7)) await time.sleep(700);
    },
    collect: () => db.gc({ keepMs: 0 }),
  };
  const wander = async (length: number) => {
    for (let step = 0; step < length; step++)
      await steps[random.weighted({ change: 5.5, process: 3, bury: 2.5, collect: 0.7 })]();
  };
  const settle = async () => (await steps.process()) ?? steps[random.pick(["bury", "bury", "collect"] as const)]();

  await steps.process();
  await wander(random.integer(0, 4));
  await change({ delete: 6, notify: 2, none: 2 });
  const isPaid = random.chance(0.3);
  if (isPaid) await steps.process();
  if (random.chance(0.4)) await steps.bury();
  await time.sleep(20 * settings.latencyMs);
  const owed = debts.runs();
  const backup = library.exportBackup(exporter);
  const lines = [(await backup.next()).value, (await backup.next()).value];
  if (!isPaid && random.chance(0.7)) await settle();
  let meddling: Promise<unknown> | undefined;
  let heldUntilMs = 0;
  island.links[1].hang(holdMs, random.integer(0, 14), () => {
    heldUntilMs = time.nowMs + holdMs;
    meddling = time.sleep(random.pick([0, 8 * lockTtlMs])).then(async () => {
      if (isPaid) await steps.collect();
      await wander(random.integer(1, 2));
      await settle();
    });
  });
  const code = await codeOf(async () => lines.push(...(await collect(backup))));
  island.links[1].hang(0, Infinity, () => {});
  await meddling;
  // The hold may have struck only the export's lease.
  await time.sleep(Math.max(0, heldUntilMs - time.nowMs));
  await steps.process();
  if (code === "SNAPSHOT_TOO_OLD") return;
  assert.equal(code, "ok");
  const copy = await new Island(island.world, `${name}.copy`).open();
  await library.restoreBackup(copy, lines);
  await process(copy, owed);
  await copy.close();
}
