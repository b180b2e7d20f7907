import type { Database } from "../../src/index.js";
import { maxDeadlineMs } from "../../src/protocol/head.js";
import type { List } from "../checker/history.js";
import { listOf } from "../checker/steps.js";
import type { Client } from "./client.js";
import type { Removal, Run } from "./log.js";
import type { Observers } from "./observers.js";
import { checkExport } from "./referee/exports.js";
import type { Action } from "./scenario.js";
import { collect } from "./tables.js";
import { epochMs } from "./virtual-time.js";
import type { World } from "./world.js";

interface Backup {
  name: string;
  lines: string[];
  began: number;
  /** The removals of the log that the backup may reflect. */
  removals: Removal[];
  restore: "done" | "failed" | "unknown";
}

/** Exports, each judged as a snapshot, and restores, each into a namespace of its own. */
export class Backups {
  private readonly restored: Backup[] = [];

  constructor(
    private readonly world: World,
    private readonly observers: Observers,
  ) {}

  async take(
    name: string,
    client: Client,
    { restore, afterMs, meddles, pause, littered, intrudes }: Action & { kind: "backup" },
  ): Promise<void> {
    const backup = await this.export(name, client, pause);
    if (!restore) return void (await this.world.library.verifyBackup(backup.lines));
    if (intrudes) return this.restoreBesideWriter(await client.connect(name), backup);
    this.restored.push(backup);
    const copy = await client.connect(name);
    try {
      if (littered) await this.litter(copy, backup);
      if (afterMs) {
        const failing = this.restoreTruncated(copy, backup, meddles ? client : undefined).catch(() => "a fault struck");
        await (meddles ? failing : client.process.sleep(afterMs));
      }
      await this.world.library.restoreBackup(copy, backup.lines);
      backup.restore = "done";
    } catch (error) {
      if (!client.link.cut && (error as { code?: string }).code !== "COMMIT_UNKNOWN") backup.restore = "failed";
      throw error;
    } finally {
      await copy.close();
    }
  }

  /** Once the faults have stopped, a restore has loaded all or nothing, and one that failed can be run again. */
  async check(last: Client): Promise<void> {
    for (const backup of this.restored.slice(-2)) await this.checkCopy(last, backup);
  }

  /** With no worker running, a copy owes its observers just what the store does. Gives the copy's log. */
  async copyAtRest(last: Client): Promise<Run[]> {
    return this.checkCopy(last, { ...(await this.export("at-rest", last)), restore: "failed" });
  }

  /** Leaves the empty heads of a transaction that was rolled back. */
  private async litter(copy: Database, { lines }: Backup): Promise<void> {
    const tx = await copy.begin();
    try {
      for (const { table, row, column } of cellsIn(lines)) tx.delete(this.world.library.table(table), row, column);
      await tx.flush();
    } finally {
      await tx.rollback();
    }
  }

  /** A target that gains data meanwhile is refused. */
  private async restoreBesideWriter(copy: Database, { name, lines }: Backup): Promise<void> {
    const { world } = this;
    async function* source() {
      yield* lines.slice(0, -1);
      await copy.transaction((tx) => tx.set(world.library.table("intruders"), "row", "column", true));
      yield* lines.slice(-1);
    }
    // With no cells it commits nothing, and may as well have come first.
    const accepted = () => cellsIn(lines).length > 0 && world.violate("backup", `${name} was restored beside data`);
    await world.library.restoreBackup(copy, source()).then(accepted, () => "it must fail");
    await copy.close();
  }

  /** It must fail, and leave alone what a worker has come to rely on. */
  private async restoreTruncated(copy: Database, { name, lines }: Backup, meddler: Client | undefined): Promise<void> {
    const { world, observers } = this;
    let registered = 0;
    async function* source() {
      yield* lines.slice(0, -1);
      if (!meddler) return;
      await (await observers.startOn(copy, meddler.process)).close();
      registered = observers.watchers.length + (observers.watchers.includes("chain") ? 2 : 0);
    }
    const accepted = () => world.violate("backup", `${name} was restored without its last line`);
    await world.library.restoreBackup(copy, source()).then(accepted, () => "it must fail");
    if ((await copy.observers()).length < registered) world.violate("backup", `${name} removed a worker's observer`);
  }

  private async export(
    name: string,
    { db, process, link }: Client,
    pause?: { lines: number; ms: number },
  ): Promise<Backup> {
    const { world } = this;
    const holds = [...world.history.values()].filter(({ outcome }) => outcome === "committed").map(({ id }) => id);
    const began = world.now();
    const lines: string[] = [];
    const book = world.referee?.book;
    let finished = began;
    for await (const line of world.library.exportBackup(db)) {
      // The first line comes before the snapshot, which is a reading of the counter.
      if (lines.push(line) === 2) finished = Math.max(began, book?.countedAt.get(link) ?? world.now());
      if (lines.length === pause?.lines) await process.sleep(pause.ms);
    }
    if (book)
      checkExport(
        book,
        lines.map((line) => JSON.parse(line)),
        began,
        finished,
      );
    const found = cellsIn(lines)
      .filter(({ table }) => table === "lists")
      .map(({ row, column, value }): [string, List] => [`${row}/${column}`, listOf(value) as List]);
    const operations = [{ kind: "scan", start: "r", end: "s", reverse: false, complete: true, found } as const];
    world.history.set(name, { id: name, began, finished, outcome: "committed", past: true, holds, operations });
    world.trace?.("", `${name} exported ${lines.slice(1, -1).join("")}`);
    const removals = this.observers.log.removals.map((removal) =>
      removal.ended < began ? removal : { began: removal.began, ended: Infinity },
    );
    return { name, lines, began, removals, restore: "unknown" };
  }

  private async checkCopy(last: Client, backup: Backup): Promise<Run[]> {
    const { world, observers } = this;
    const { library } = world;
    let copy = await last.connect(backup.name);
    if (backup.restore !== "done") {
      await library.restoreBackup(copy, backup.lines).catch((error) => {
        if (backup.restore === "failed" || !/not empty/.test(error.message)) throw error;
      });
    }
    const again = await collect(library.exportBackup(copy));
    // A restore leaves out an output that was being cleared, and cells expire in the copy too.
    const [before, after] = [backup.lines, again].map((lines) =>
      lines
        .map((line) => JSON.parse(line))
        .filter(({ kind, table, deadlineMs = Infinity }) => {
          const mayBeGone =
            table === "log output" || deadlineMs <= (world.skewed ? maxDeadlineMs : epochMs + world.time.nowMs);
          return (kind === "cell" || kind === "index") && !mayBeGone;
        })
        // A table whose heads were all buried during the export comes last.
        .sort((a, b) => a.table.localeCompare(b.table)),
    );
    if (JSON.stringify(before) !== JSON.stringify(after))
      world.violate("backup", `${backup.name} was restored as ${JSON.stringify(after)}`);
    const [observed, kept] = [backup.lines, again].map(
      (lines) => lines.filter((line) => line.includes('"kind":"observer"')).length,
    );
    if (kept < observed) world.violate("backup", `${backup.name} was restored without an observer`);
    const wasClearing = backup.lines.some((line) => line.includes('"clearing":["log output"]'));
    if (wasClearing && cellsIn(again).some(({ table }) => table === "log output"))
      world.violate("backup", `${backup.name} was restored with an output that was being cleared`);
    if (world.random.chance(0.4)) {
      // A second restore is refused, and a copy of the copy is as good.
      const accepted = () => world.violate("backup", `${backup.name} was restored over data`);
      if (before.some(({ kind, deadlineMs }) => kind === "cell" && !deadlineMs))
        await library.restoreBackup(copy, again).then(accepted, () => "it must be refused");
      await copy.close();
      copy = await last.connect(`${backup.name}.again`);
      await library.restoreBackup(copy, again);
    }
    if (before.some(({ kind }) => kind === "index"))
      for (const fault of (await library.check(copy)).messages) world.violate("backup", fault);
    let runs: Run[] = [];
    if (observers.watchers.length > 0) {
      // The recipes' workers would report to the judges of the original.
      await Promise.all(["counter.fold", "outbox.deliver"].map((name) => copy.removeObserver(name)));
      await observers.startOn(copy, last.process);
      await copy.settled();
      await observers.checkChain(copy);
      if (observers.watchers.includes("bells")) await observers.bells.check(copy, observers.registeredAt, backup.began);
      if (observers.watchers.includes("log")) runs = await observers.log.checkChains(copy, backup.removals);
    }
    await copy.close();
    return runs;
  }
}

function cellsIn(lines: readonly string[]): { table: string; row: string; column: string; value: string }[] {
  return lines.map((line) => JSON.parse(line)).filter(({ kind }) => kind === "cell");
}
