import { cellAt } from "../../src/encoding/cell.js";
import { decodeHead } from "../../src/encoding/head-record.js";
import { parseReminderKey, scanReminders } from "../../src/encoding/keys.js";
import { decodeValue } from "../../src/encoding/value.js";
import type { Database, Page, Reads, StoredRecord, Table } from "../../src/index.js";
import { writeAt } from "../../src/protocol/head.js";
import type { Random } from "../checker/random.js";
import { isExpected } from "../checker/recorder.js";
import type { Client } from "./client.js";
import { type Fate, runInManner } from "./runs.js";
import type { LoanAction, Manner } from "./scenario.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

const rows = ["p", "q"];
/** The product's promise. */
const sweptWithinMs = 5000;

type Seen = Record<string, number | undefined>;

/** One run's write to a row. Its value is its own number. */
interface Loan {
  row: string;
  ttlMs: number;
  fate: Fate;
}

/** The times are by the checker's clock. */
interface Sighting {
  row: string;
  value: number | undefined;
  began: number;
  ended: number;
}

export function drawLoanAction(random: Random, kind: LoanAction["kind"], gapMs: number, manner: Manner): LoanAction {
  if (kind === "watchLoans") return { kind, scans: random.chance(0.5) };
  if (kind === "readLoans") return { kind, way: random.pick(["get", "getRow", "transaction", "snapshot", "begin"]) };
  const ttlMs = random.chance(0.15) ? undefined : gapMs * random.pick([0.3, 0.7, 1.5, 3, 6]);
  const way = random.pick(["blind", "read", "lock", "flush"] as const);
  return { kind, rows: random.pick([["p"], ["p"], ["q"], rows]), ttlMs, way, manner };
}

/** Cells that expire, and the reads that need no transaction: `db.get`, `db.getRow` and watches. */
export class Loans {
  private readonly table: Table<{ loan: number }>;
  private readonly loans: Loan[] = [];
  private readonly sightings: Sighting[] = [];
  /** The last result of each watch that is still running. */
  private readonly watches = new Map<{ client: Client }, Seen | undefined>();

  constructor(private readonly world: World) {
    this.table = world.library.table("loans");
  }

  async act(client: Client, action: LoanAction, signal: AbortSignal | undefined): Promise<void> {
    if (action.kind === "lend") return this.lend(client, action, signal);
    if (action.kind === "watchLoans") return void this.watch(client, action.scans);
    const began = this.world.now();
    this.note(began, await this.read(client, action.way));
  }

  /** Once the faults have stopped. */
  async check(db: Database): Promise<void> {
    const { world } = this;
    if (!world.uses("lend", "readLoans", "watchLoans")) return;
    const longestMs = Math.max(0, ...this.loans.map(({ ttlMs }) => ttlMs).filter(Number.isFinite));
    // Completes the async commits that nobody has acknowledged, without reading their cells.
    await world.time.sleep(2 * world.settings.lockTtlMs);
    await world.library.resolveLocks(db);
    await world.time.sleep(longestMs + sweptWithinMs);
    const { cells } = await world.library.inspectCells(db, "loans");
    const left = cells.find(({ deadlineMs }) => deadlineMs !== undefined);
    if (left && this.clocksAgree) world.violate("expiry", `nobody deleted ${JSON.stringify(left)}`);

    const began = world.now();
    const final = await db.transaction((tx) => this.scan(tx));
    this.note(began, final);
    for (const [{ client }, last] of this.clocksAgree ? this.watches : []) {
      if (!client.gone && JSON.stringify(last) !== JSON.stringify(final))
        world.violate("watch", `${client.name} ended on ${JSON.stringify(last)}, not on ${JSON.stringify(final)}`);
    }
    for (const sighting of this.sightings) {
      const fault = sighting.value === undefined ? this.judgeAbsence(sighting) : this.judgeValue(sighting);
      if (fault) world.violate("expiry", `a read of ${sighting.row} at ${world.msAt(sighting.began)} ms ${fault}`);
    }
  }

  private get clocksAgree(): boolean {
    return !this.world.skewed || Boolean(this.world.settings.optional?.includes("time"));
  }

  private lend(client: Client, action: LoanAction & { kind: "lend" }, signal?: AbortSignal): Promise<void> {
    const { table, loans } = this;
    const { way, ttlMs } = action;
    return runInManner(this.world, client, action.manner, signal, async (tx, fate) => {
      for (const row of action.rows) {
        if (way === "read" || way === "lock") await tx[way === "read" ? "get" : "getForUpdate"](table, row, "loan");
        tx.set(table, row, "loan", loans.push({ row, ttlMs: ttlMs ?? Infinity, fate }) - 1, { ttlMs });
      }
      if (way === "flush") await tx.flush();
    });
  }

  private async read({ db, process }: Client, way: (LoanAction & { kind: "readLoans" })["way"]): Promise<Seen> {
    const twice = async (reads: Reads) => {
      const first = await this.getEach(reads);
      await process.sleep(process.random() * 100 * this.world.settings.latencyMs);
      const second = await this.scan(reads);
      if (JSON.stringify(first) !== JSON.stringify(second))
        this.world.violate("expiry", `one snapshot held ${JSON.stringify(first)} and ${JSON.stringify(second)}`);
      return second;
    };
    if (way === "get") return this.getEach(db);
    if (way === "getRow") return { p: (await db.getRow(this.table, "p"))?.loan };
    if (way === "transaction") return db.transaction(twice);
    const reads = await db[way]();
    return twice(reads).finally(() => reads[Symbol.asyncDispose]());
  }

  private async watch(client: Client, scans: boolean): Promise<void> {
    const { world, watches } = this;
    const [watch, began] = [{ client }, world.now()];
    const read = async (reads: Reads) => {
      const seen = await (scans ? this.scan(reads) : this.getEach(reads));
      // Long enough for a sign of change to come meanwhile.
      if (client.process.random() < 0.5) await client.process.sleep(700);
      return seen;
    };
    watches.set(watch, undefined);
    try {
      for await (const seen of client.db.watch(read)) {
        // No value is written twice.
        if (JSON.stringify(seen) === JSON.stringify(watches.get(watch)))
          world.violate("watch", `${client.name} ran again for ${JSON.stringify(seen)}`);
        watches.set(watch, seen);
        this.note(began, seen);
      }
      if (!client.gone && !world.healed) world.violate("watch", `${client.name} ended by itself`);
    } catch (error) {
      if (!client.gone && !isExpected(error)) world.fail(error);
      watches.delete(watch);
    }
  }

  private async getEach(reads: Pick<Reads, "get">): Promise<Seen> {
    const [p, q] = await Promise.all(rows.map((row) => reads.get(this.table, row, "loan")));
    return { p, q };
  }

  private async scan(reads: Reads): Promise<Seen> {
    const entries = await collect(reads.scan(this.table));
    return { p: undefined, q: undefined, ...Object.fromEntries(entries.map(({ row, value }) => [row, value])) };
  }

  private note(began: number, seen: Seen): void {
    const ended = this.world.now();
    for (const [row, value] of Object.entries(seen)) {
      this.sightings.push({ row, value, began, ended });
      this.judgeStored(row, value === undefined ? began : 0);
    }
  }

  /** Looks into the store. What was acknowledged before `goneSince` has just been found absent. */
  private judgeStored(row: string, goneSince: number): void {
    const { world } = this;
    const [store, cell] = [world.storeOf("percolator"), cellAt("loans", row, "loan")];
    const record = store.apply({ kind: "get", ...cell.key }) as StoredRecord | undefined;
    const head = record && decodeHead(record.value, cell);
    const change = head && !head.lock ? writeAt(head.writes, Infinity)?.change : undefined;
    if (change?.kind !== "put") return;
    if (this.loans[decodeValue(change.value) as number].fate.acknowledged < goneSince)
      world.violate("expiry", `${row} was hidden, and not deleted`);
    if (change.deadlineMs === undefined) return;
    const { records } = store.apply(scanReminders(change.deadlineMs, 1000)) as Page;
    if (!records.some((reminder) => cell.is(parseReminderKey(reminder))))
      world.violate("expiry", `${row} has a deadline and no reminder`);
  }

  private judgeValue({ row, value, began }: Sighting): string | undefined {
    const { world } = this;
    const loan = this.loans[value as number];
    const { failed, acknowledged } = loan.fate;
    if (failed) return `saw ${value}, which failed`;
    if (this.isReplaced(loan, began)) return `saw ${value}, which had been replaced`;
    if (acknowledged > began) return undefined;
    // Clocks are read in whole milliseconds.
    if (this.clocksAgree && world.msAt(began) > world.msAt(acknowledged) + loan.ttlMs + 3)
      return `saw ${value} after its deadline`;
    const wasGone = (other: Sighting) =>
      other.row === row && other.value === undefined && acknowledged < other.began && other.ended < began;
    return this.sightings.some(wasGone) ? `saw ${value} after another had seen it gone` : undefined;
  }

  private judgeAbsence({ row, began, ended }: Sighting): string | undefined {
    const { world } = this;
    const standing = this.loans.filter(
      (loan) => loan.row === row && !loan.fate.failed && loan.fate.began < ended && !this.isReplaced(loan, began),
    );
    const mayBeDue = ({ ttlMs, fate }: Loan) =>
      ttlMs < Infinity && (!this.clocksAgree || world.msAt(fate.began) + ttlMs - 1 <= world.msAt(ended));
    const isOwed = standing.some(({ fate }) => fate.acknowledged < began) && !standing.some(mayBeDue);
    return isOwed ? "found nothing, before any deadline" : undefined;
  }

  private isReplaced({ row, fate }: Loan, by: number): boolean {
    return this.loans.some(
      (later) => later.row === row && fate.acknowledged < later.fate.began && later.fate.acknowledged < by,
    );
  }
}
