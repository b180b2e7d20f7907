import { cellAt } from "../../src/encoding/cell.js";
import { decodeValue } from "../../src/encoding/value.js";
import type { Database, Reads, Table } from "../../src/index.js";
import { deadlineOf } from "../../src/protocol/head.js";
import type { Random } from "../checker/random.js";
import type { Client } from "./client.js";
import type { Climate } from "./climate.js";
import type { Version } from "./referee/book.js";
import { type Fate, runInManner } from "./runs.js";
import type { LoanAction, Manner } from "./scenario.js";
import { collect } from "./tables.js";
import { epochMs } from "./virtual-time.js";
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

export function drawLoanAction(
  random: Random,
  kind: LoanAction["kind"],
  { gapMs, settings }: Climate,
  manner: Manner,
  waitMs: number,
  isLead: boolean,
): LoanAction {
  if (kind === "readLoans") {
    const way = random.weighted({ get: 3, getRow: 1, list: 1, transaction: 3, snapshot: 3, begin: 1, watch: 0.5 });
    return { kind, way, scansFirst: random.chance(0.5) };
  }
  const way = random.pick(waitMs > 0 ? ["lock", "flush"] : ["blind", "read", "lock", "flush"]);
  if (settings.indexedLoans) {
    if (isLead) return { kind, rows: [random.pick(rows)], way: "note", waitMs: sweptWithinMs + 8 * gapMs, manner };
    return { kind, rows, ttlMs: gapMs * random.pick([2, 6]), way, waitMs, manner };
  }
  const ttlMs = random.chance(0.15) ? undefined : gapMs * random.pick([0.3, 0.3, 0.7, 1.5, 3, 6, 20]);
  return { kind, rows: random.pick([["p"], ["p"], ["q"], rows]), ttlMs, way, waitMs, manner };
}

/** Cells that expire, and the reads that need no transaction: `db.get`, `db.getRow` and `db.list`. */
export class Loans {
  private readonly table: Table<{ loan: number; note: number }>;
  private readonly loans: Loan[] = [];
  private readonly sightings: Sighting[] = [];
  /** Until when each row has been locked on purpose. */
  private readonly heldUntilMs: Record<string, number> = { p: 0, q: 0 };

  constructor(private readonly world: World) {
    this.table = world.library.table("loans", {
      indexes: world.settings.indexedLoans ? { both: ["loan", "note"] } : {},
    });
  }

  /** Before any task. */
  async prepare(db: Database): Promise<void> {
    await db.ensureIndexes(this.table);
  }

  /** For when only a client that has done nothing is left. */
  async checkSwept(): Promise<void> {
    const { world } = this;
    const dueMs = rows.map((row) => deadlineOf(this.versionsOf(row)[0]?.change) - epochMs).filter(Number.isFinite);
    if (dueMs.length === 0 || !this.clocksAgree) return;
    // By then the locks of the dead have expired.
    const calmMs = world.time.nowMs + 2 * world.settings.lockTtlMs;
    for (const row of rows) this.heldUntilMs[row] = calmMs;
    await world.time.sleep(Math.max(calmMs, ...dueMs) - world.time.nowMs + sweptWithinMs + 1);
    this.judgeSwept();
  }

  async act(client: Client, action: LoanAction, signal: AbortSignal | undefined): Promise<void> {
    if (action.kind === "lend") return this.lend(client, action, signal);
    const began = this.world.now();
    this.note(began, await this.read(client, action));
  }

  /** Once the faults have stopped. */
  async check(db: Database): Promise<void> {
    const { world } = this;
    if (!world.uses("lend", "readLoans")) return;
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
    for (const row of rows) this.judgeVersions(row);
    if (world.settings.indexedLoans)
      for (const fault of (await world.library.check(db)).messages) world.violate("expiry", fault);
    for (const sighting of this.sightings) {
      const fault = sighting.value === undefined ? this.judgeAbsence(sighting) : this.judgeValue(sighting);
      if (fault) world.violate("expiry", `a read of ${sighting.row} at ${world.msAt(sighting.began)} ms ${fault}`);
    }
  }

  /** Whoever waits for a row until then may rightly time out. */
  get lastHoldEndMs(): number {
    return Math.max(...Object.values(this.heldUntilMs));
  }

  private get clocksAgree(): boolean {
    return !this.world.skewed || Boolean(this.world.settings.optional?.includes("time"));
  }

  private lend(client: Client, action: LoanAction & { kind: "lend" }, signal?: AbortSignal): Promise<void> {
    const { table, loans } = this;
    const { way, ttlMs } = action;
    let { waitMs } = action;
    return runInManner(this.world, client, action.manner, signal, async (tx, fate) => {
      for (const row of action.rows) {
        if (way === "read" || way === "lock") await tx[way === "read" ? "get" : "getForUpdate"](table, row, "loan");
        if (way === "note") tx.set(table, row, "note", this.world.now());
        else tx.set(table, row, "loan", loans.push({ row, ttlMs: ttlMs ?? Infinity, fate }) - 1, { ttlMs });
      }
      if (way === "flush" || way === "note") await tx.flush();
      if (waitMs === 0) return;
      const untilMs = this.world.time.nowMs + waitMs;
      for (const row of action.rows) this.heldUntilMs[row] = Math.max(this.heldUntilMs[row], untilMs);
      await client.process.sleep(waitMs);
      waitMs = 0;
      if (!this.world.disturbed && !this.world.skewed) this.judgeSwept();
    });
  }

  private async read({ db, process }: Client, { way, scansFirst }: LoanAction & { kind: "readLoans" }): Promise<Seen> {
    const twice = async (reads: Reads) => {
      const first = await (scansFirst ? this.scan(reads) : this.getEach(reads));
      await process.sleep(process.random() * 100 * this.world.settings.latencyMs);
      const second = await (scansFirst ? this.getEach(reads) : this.scan(reads));
      if (JSON.stringify(first) !== JSON.stringify(second))
        this.world.violate("expiry", `one snapshot held ${JSON.stringify(first)} and ${JSON.stringify(second)}`);
      return second;
    };
    if (way === "get") return this.getEach(db);
    if (way === "getRow") return { p: (await db.getRow(this.table, "p"))?.loan };
    if (way === "list") return { p: (await db.list(this.table, { prefix: "p" })).rows[0]?.value.loan };
    if (way === "watch") {
      for await (const seen of db.watch(twice)) return seen;
      return {};
    }
    if (way === "transaction") return db.transaction(twice);
    const reads = await db[way]();
    return twice(reads).finally(() => reads[Symbol.asyncDispose]());
  }

  private async getEach(reads: Pick<Reads, "get">): Promise<Seen> {
    const [p, q] = await Promise.all(rows.map((row) => reads.get(this.table, row, "loan")));
    return { p, q };
  }

  private async scan(reads: Reads): Promise<Seen> {
    const entries = (await collect(reads.scan(this.table))).filter(({ column }) => column === "loan");
    return { p: undefined, q: undefined, ...Object.fromEntries(entries.map(({ row, value }) => [row, value])) };
  }

  private note(began: number, seen: Seen): void {
    const ended = this.world.now();
    for (const [row, value] of Object.entries(seen)) {
      this.sightings.push({ row, value, began, ended });
      if (value === undefined) this.judgeHidden(row, began);
    }
  }

  /** What was acknowledged before `began` has just been found absent. */
  private judgeHidden(row: string, began: number): void {
    const [newest] = this.versionsOf(row);
    if (newest?.value && this.loanOf(newest).fate.acknowledged < began)
      this.world.violate("expiry", `${row} was hidden, and not deleted`);
  }

  /** Each put has the deadline that was asked for, and each delete comes after that. */
  private judgeVersions(row: string): void {
    const { world } = this;
    const versions = this.versionsOf(row);
    for (const [at, version] of versions.entries()) {
      const nowMs = epochMs + this.committedMs(version);
      const deadlineMs = deadlineOf((version.value ? version : versions[at + 1])?.change);
      const { ttlMs, fate } = version.value ? this.loanOf(version) : { ttlMs: 0, fate: undefined };
      const leastMs = fate ? epochMs + world.msAt(fate.began) + ttlMs - 1 : 0;
      const isRight = this.clocksAgree
        ? leastMs <= deadlineMs && deadlineMs <= nowMs + ttlMs + 1
        : deadlineMs < Infinity === ttlMs < Infinity;
      if (!isRight)
        world.violate(
          "expiry",
          `the write of ${row} at ${version.commitTs} went by the deadline ${deadlineMs - epochMs}`,
        );
    }
  }

  /** With no fault, only a lock in its own row keeps an overdue cell. */
  private judgeSwept(): void {
    const { world } = this;
    for (const row of rows) {
      const [newest] = this.versionsOf(row);
      if (!newest || world.referee?.book.placed(cellAt("loans", row, "loan")).head.lock) continue;
      const dueMs = Math.max(deadlineOf(newest.change) - epochMs, this.heldUntilMs[row], this.committedMs(newest));
      if (world.time.nowMs > dueMs + sweptWithinMs) world.violate("expiry", `nobody deleted ${row} in time`);
    }
  }

  private versionsOf(row: string): Version[] {
    const versions = this.world.referee?.book.placed(cellAt("loans", row, "loan")).versions ?? [];
    return versions.filter(({ change }) => change.kind !== "lock");
  }

  private committedMs({ transaction }: Version): number {
    return this.world.msAt((transaction.fate as { at: number }).at);
  }

  private loanOf({ value }: Version): Loan {
    return this.loans[decodeValue(value as Uint8Array) as number];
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
