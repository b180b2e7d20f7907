import type { Database, Observer, Table } from "../../src/index.js";
import { checkNoStrayRun } from "./referee/notices.js";
import { collect, readTexts, type Texts } from "./tables.js";
import type { World } from "./world.js";

/** A run that committed. `at` is when its handler was called, by the checker's clock. */
export interface Run {
  at: number;
  cell: string;
  value: string | undefined;
  previous: string | undefined;
  /** With `rebuilds`: what it found in its output. */
  output?: string | undefined;
}

export interface Removal {
  began: number;
  /** Infinity unless the call returned. */
  ended: number;
  /** It returned true. */
  found?: boolean;
  /** The runs that had committed right after that. */
  runs?: Run[];
  /** Or else the times of those that had not. */
  undecided?: number[];
}

/**
 * An observer that logs each run in a cell of its own, so that nothing but the ack keeps it from running twice.
 * It is the one that gets removed and registered again.
 */
export class Log {
  readonly removals: Removal[] = [];
  private readonly lists: Texts;
  private readonly log: Table<{ run: Run }>;

  constructor(private readonly world: World) {
    this.lists = world.library.table("lists");
    this.log = world.library.table("log");
  }

  observer(begin: (value?: string) => Promise<void>, version: number): Observer {
    const { library, settings } = this.world;
    const output: Texts = library.table("log output");
    return library.observer(
      "log",
      this.lists,
      "a",
      async (tx, { row, value, previous }) => {
        const run: Run = {
          at: this.world.now(),
          cell: `${row}/a`,
          value: value?.trimStart(),
          previous: previous?.trimStart(),
        };
        await begin(value);
        if (settings.rebuilds) {
          run.output = await tx.get(output, row, "a");
          if (run.value === undefined) tx.delete(output, row, "a");
          else tx.set(output, row, "a", run.value);
        }
        tx.set(this.log, String(run.at).padStart(8, "0"), "run", run);
      },
      { version, outputs: [output] },
    );
  }

  async remove(db: Database): Promise<void> {
    const removal: Removal = { began: this.world.now(), ended: Infinity };
    this.removals.push(removal);
    const book = this.world.referee?.book;
    const known = book?.control.observers.find(({ name }) => name === "log");
    removal.found = await db.removeObserver("log");
    if (book && known) checkNoStrayRun(book, known.id);
    removal.ended = this.world.now();
    this.world.trace?.("", `the log's removal gave ${removal.found}`);
    if (this.world.random.chance(0.3)) removal.runs = await this.runs(db);
    else removal.undecided = await this.undecided(db);
  }

  /** A read would push these runs, and make them look at the registry again. */
  private async undecided(db: Database): Promise<number[]> {
    const locks = await collect(this.world.library.listLocks(db));
    const open = locks.filter(({ primary }) => !primary).map(({ startTs }) => startTs);
    return locks
      .filter(({ table, startTs }) => table === "log" && open.includes(startTs))
      .map(({ row }) => Number(row));
  }

  async runs(db: Database): Promise<Run[]> {
    return (await db.transaction((tx) => collect(tx.scan(this.log)))).map(({ value }) => value);
  }

  /** After `settled`, each cell's last run counts as a read that began when `settled` was called. */
  async noteSettled(name: string, db: Database, began: number): Promise<void> {
    if (this.removals.length > 0) return;
    const runs = await this.runs(db);
    if (this.removals.length > 0) return;
    for (const cell of this.cells()) {
      this.world.noteRead(`${name}(logged ${cell})`, began, cell, runs.findLast((run) => run.cell === cell)?.value);
    }
  }

  /** In a store at rest: the runs of each cell form one chain from each registration on, and end at its value. */
  async checkChains(db: Database, removals = this.removals): Promise<Run[]> {
    const violate = (message: string) => this.world.violate("observer", message);
    const [runs, values] = await Promise.all([this.runs(db), readTexts(db, this.lists)]);
    for (const cell of this.cells()) {
      let last: Run = { at: 0, cell, value: undefined, previous: undefined };
      for (const run of runs.filter((each) => each.cell === cell)) {
        const mayBeNew = removals.some(({ began, ended }) => began < run.at && ended > last.at);
        const isNew = removals.some(({ began, ended }) => began > last.at && ended < run.at);
        const fits = run.previous === undefined ? mayBeNew || !last.value : !isNew && run.previous === last.value;
        if (!fits) violate(`the run ${JSON.stringify(run)} followed ${JSON.stringify(last)}`);
        if (run.value && run.value === run.previous) violate(`two runs committed for ${run.value}`);
        last = run;
      }
      const wasForgotten = !values[cell] && removals.some(({ ended }) => ended > last.at);
      if (last.value !== values[cell] && !wasForgotten) violate(`no run followed the last change of ${cell}`);
      if (values[cell] && removals.some(({ found, began }) => found && began > last.at))
        violate(`${cell} was not new to the observer after its removal`);
    }
    return runs;
  }

  /** Also: no run commits after a removal, a cell has no more runs than changes, and one follows its last. */
  async check(db: Database, registeredAt: number): Promise<Run[]> {
    const { world, removals } = this;
    const runs = await this.checkChains(db);
    const spoilt = world.settings.rebuilds && runs.find(({ output, previous }) => output !== previous);
    if (spoilt) world.violate("observer", `the run ${JSON.stringify(spoilt)} found an output that was not its own`);
    const outputs = world.settings.rebuilds && (await readTexts(db, world.library.table("log output")));
    if (
      outputs &&
      String(Object.entries(outputs)) !==
        String(Object.entries(await readTexts(db, this.lists)).filter(([cell]) => cell.endsWith("/a")))
    )
      world.violate("observer", `the log's output ended as ${JSON.stringify(outputs)}`);
    for (const { began, runs: known, undecided } of removals) {
      const wasOpen = (at: number) => (known ? !known.some((run) => run.at === at) : undecided?.includes(at));
      const late = runs.find(({ at }) => at < began && wasOpen(at));
      if (late) world.violate("observer", `the run ${JSON.stringify(late)} committed after its observer's removal`);
    }
    for (const cell of removals.length > 0 ? [] : this.cells()) {
      const times = runs.filter((run) => run.cell === cell).map(({ at }) => at);
      const changes = [...world.history.values()].filter(({ outcome, operations }) => {
        return outcome !== "failed" && operations.some((each) => each.kind === "write" && each.cell === cell);
      });
      if (times.length > changes.length) world.violate("observer", `${cell} had more runs than changes`);
      const unseenFrom = Math.max(registeredAt, ...times);
      const missed = changes.find(({ outcome, finished }) => outcome === "committed" && finished > unseenFrom);
      if (missed) world.violate("observer", `no run followed ${missed.id}'s change of ${cell}`);
    }
    return runs;
  }

  private cells(): string[] {
    return this.world.cells.filter((cell) => cell.endsWith("/a"));
  }
}
