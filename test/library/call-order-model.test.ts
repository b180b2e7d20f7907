import { AsyncResource } from "node:async_hooks";
import { type Transaction, table } from "percolator-kv";
import { expect } from "vitest";
import { Random } from "../checker/random.js";
import { type Actor, type Stage, scene } from "../hazards/stage.js";

const cells = table<Record<string, string>>("cells");
/** Written after the transaction has begun, so that locking one moves its snapshot. */
const newer = table<Record<string, number>>("newer");
const rows = ["a", "b", "c"];
const columns = ["x", "y", "z"];
const ids = rows.flatMap((row) => columns.map((column) => row + column));
const callsInARun = 60;

interface Scope {
  outer: Scope | undefined;
  failed: boolean;
  run<T>(call: () => T): T;
  end(fails: boolean): Promise<unknown>;
}

const isUndone = (scope: Scope | undefined): boolean => scope !== undefined && (scope.failed || isUndone(scope.outer));

/** Makes calls without awaiting them, and expects of each what it would give if all before it had been awaited. */
class Caller {
  readonly open: Scope[] = [];
  readonly checks: Promise<unknown>[] = [];
  readonly wrong: string[] = [];
  readonly trace: string[] = [];
  /** How many store calls have been disturbed. */
  faults = 0;
  /** `at` is a cell's id, or a row for its delete. */
  private readonly log: { at: string; value?: string; scope: Scope | undefined }[] = [];
  private scan: { entries: AsyncIterator<{ row: string; column: string; value: string }>; left: string[] } | undefined;

  constructor(
    private readonly stage: Stage,
    private readonly actor: Actor,
    private readonly tx: Transaction,
    private readonly stored: Map<string, string>,
    private readonly random: Random,
  ) {}

  now(id: string) {
    const write = this.log.findLast(({ at, scope }) => id.startsWith(at) && !isUndone(scope));
    return write ? write.value : this.stored.get(id);
  }

  /** Gives a promise only for the calls that the run awaits. */
  call(index: number): unknown {
    const { tx, random, open, log } = this;
    const [row, column] = [random.pick(rows), random.pick(columns)];
    const scope = open[random.integer(0, open.length)];
    // A read from outside a savepoint that fails would fail the transaction, and a sibling would wait for its turn.
    const innermost = open.at(-1);
    const inside = <T>(call: () => T) => (innermost ? innermost.run(call) : call());
    const within = <T>(call: () => T) => (scope ? scope.run(call) : call());
    const weights = { set: 3, delete: 1, deleteRow: 1, get: 2, getRow: 1, lock: 1, refresh: 1, scan: 2, flush: 2 };
    const kind = random.weighted({ ...weights, begin: 1, end: 2, sleep: 1, tick: 1, fault: 1 });
    this.trace.push(`${index}: ${kind} ${row}${column} in ${open.indexOf(scope)}`);
    switch (kind) {
      case "set": {
        const value = `${index}`.padEnd(random.pick([2, 16]));
        log.push({ at: row + column, value, scope });
        return within(() => tx.set(cells, row, column, value));
      }
      case "delete":
        log.push({ at: row + column, scope });
        return within(() => tx.delete(cells, row, column));
      case "deleteRow":
        log.push({ at: row, scope });
        return this.expect(
          index,
          within(() => tx.deleteRow(cells, row)),
          undefined,
        );
      case "get":
        return this.expect(
          index,
          inside(() => tx.get(cells, row, column)),
          this.now(row + column),
          true,
        );
      case "getRow": {
        const present = columns.map((name) => [name, this.now(row + name)]).filter(([, value]) => value);
        return this.expect(
          index,
          inside(() => tx.getRow(cells, row)),
          present.length > 0 ? Object.fromEntries(present) : undefined,
          true,
        );
      }
      case "lock":
        return this.expect(
          index,
          inside(() => tx.getForUpdate(cells, row, column)),
          this.now(row + column),
        );
      case "refresh":
        return this.expect(index, tx.getForUpdate(newer, `${index}`, "value"), index);
      case "scan":
        return inside(() => this.scanOn(index));
      case "flush":
        return open.length === 0 ? this.expect(index, tx.flush(), undefined) : undefined;
      case "begin":
        return inside(() => this.begin(innermost));
      case "end":
        return open.pop()?.end(random.chance(0.5));
      case "sleep":
        return this.stage.sleep(random.integer(0, 7) / 2);
      case "tick":
        return Promise.resolve();
      case "fault":
        return void this.disturb(random.integer(0, 7), random.integer(0, 9), random.pick(["slow", "lost", "unheard"]));
    }
  }

  private expect(index: number, call: Promise<unknown>, wanted: unknown, isRead = false): undefined {
    const compare = (got: unknown) => {
      const [gotText, wantedText] = [JSON.stringify(got), JSON.stringify(wanted)];
      if (gotText !== wantedText) this.wrong.push(`${index} gave ${gotText}, not ${wantedText}`);
    };
    // A read that is still under way when the transaction ends may be cut off.
    this.checks.push(call.then(compare, (error) => (isRead && error.code === "CLOSED") || compare(error.message)));
  }

  private begin(outer: Scope | undefined): undefined {
    const scope = { outer, failed: false } as Scope;
    const body = () =>
      new Promise<void>((resolve, reject) => {
        scope.run = AsyncResource.bind((call) => call());
        scope.end = (fails) => {
          scope.failed = fails;
          if (fails) reject(new Error("undo"));
          else resolve();
          return ended;
        };
      });
    const ended = this.tx
      .savepoint(body)
      .then(
        () => "kept",
        (error) => error.message,
      )
      .then((outcome) => {
        if (outcome !== (scope.failed ? "undo" : "kept")) this.wrong.push(`a savepoint ended with ${outcome}`);
      });
    this.open.push(scope);
  }

  private async scanOn(index: number) {
    const reverse = this.random.chance(0.5);
    this.scan ??= { entries: this.tx.scan(cells, { reverse }), left: reverse ? ids.toReversed() : [...ids] };
    const { entries, left } = this.scan;
    const { value: entry } = await entries.next();
    const id = left.splice(0, left.findIndex((each) => this.now(each)) + 1).at(-1);
    this.expect(index, Promise.resolve(entry && [entry.row + entry.column, entry.value]), id && [id, this.now(id)]);
    if (!entry) this.scan = undefined;
  }

  private async disturb(skipped: number, heldMs: number, how: "slow" | "lost" | "unheard") {
    let left = skipped;
    const call = this.actor.wire.intercept(() => left-- <= 0);
    await call.arrived;
    this.faults++;
    await this.stage.sleep(heldMs);
    if (how === "unheard") await call.land();
    await (how === "slow" ? call.release() : call.fail());
  }
}

/** Gives the number of faults that struck before the commit returned. */
async function runSeed(stage: Stage, seed: number) {
  const random = new Random(seed);
  const [pageRecords, groupCells, keptHeads] = [random.integer(1, 4), random.integer(1, 3), random.integer(1, 5)];
  const sizes = { inlineBytes: random.pick([8, 99]), headWrites: 2, pageBytes: 10, keptReads: random.integer(2, 30) };
  const actor = await stage.actor({ tuning: { pageRecords, groupCells, keptHeads, ...sizes } });
  const other = await stage.client();
  const stored = new Map(ids.filter(() => random.chance(0.5)).map((id) => [id, `old ${id}`]));
  await other.transaction((tx) => {
    for (const [id, value] of stored) tx.set(cells, id[0], id[1], value);
  });
  const isolation = random.pick(["snapshot", "serializable"]);
  const tx = await actor.db.begin({ isolation, commit: random.pick(["two-phase", "async"]) });
  await other.transaction((rival) => {
    for (let index = 0; index < callsInARun; index++) rival.set(newer, `${index}`, "value", index);
  });

  const caller = new Caller(stage, actor, tx, stored, random);
  for (let index = 0; index < callsInARun; index++) {
    const awaited = caller.call(index);
    if (awaited) await awaited;
  }
  for (const scope of caller.open.toReversed()) await scope.end(random.chance(0.5));
  await tx.commit();
  const { faults } = caller;
  await Promise.all(caller.checks);
  await stage.sleep(500);
  // A fault that was drawn late may find no call left to strike.
  actor.wire.disarm();

  const values = await other.transaction((reader) => Promise.all(ids.map((id) => reader.get(cells, id[0], id[1]))));
  const found = { wrong: caller.wrong, values, locked: await stage.lockedRows() };
  const wanted = { wrong: [], values: ids.map((id) => caller.now(id)), locked: [] };
  expect(found, `seed ${seed}: ${caller.trace.join("; ")}`).toEqual(wanted);
  return faults;
}

const seeds = Number(process.env.SEEDS ?? 150);

scene(`calls that overlap take effect in the order in which they were made (seeds 1 to ${seeds})`, async (stage) => {
  let faults = 0;
  for (let seed = 1; seed <= seeds; seed++) faults += await runSeed(stage.another(), seed);
  expect(faults).toBeGreaterThanOrEqual(seeds);
});
