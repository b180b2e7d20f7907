import type { Database, Observer, Table } from "../../src/index.js";
import type { Action } from "./scenario.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

interface Ring {
  name: string;
  row: string;
  marks: boolean;
  /** By the checker's clock: before its transaction began, before its commit was asked for, and after it was done. */
  began: number;
  finished: number;
  ended: number;
}

/** What the last run for a bell saw. */
interface Heard {
  at: number;
  marks: string[];
}

/** Weak notifications of a few cells, from transactions that write the cell too, write elsewhere, or write nothing. */
export class Bells {
  private readonly rings: Ring[] = [];
  private readonly bells: Table<{ rung: string }>;
  private readonly marks: Table<Record<string, boolean>>;
  private readonly heard: Table<{ last: Heard }>;

  constructor(private readonly world: World) {
    this.bells = world.library.table("bells");
    this.marks = world.library.table("bell marks");
    this.heard = world.library.table("bells heard");
  }

  async ring(name: string, db: Database, action: Action & { kind: "ring" }, signal?: AbortSignal): Promise<void> {
    const { world } = this;
    const { row, writes } = action;
    let marks = false;
    let runs = 0;
    const began = world.now();
    let finished = began;
    const isHeard = world.referee?.book.control.observers.some((observer) => observer.name === "bells");
    await db.transaction(
      (tx) => {
        world.transactions++;
        const isWriting = !action.fickle || runs++ === 0;
        marks = isWriting && action.marks;
        if (isWriting && action.scribbles) tx.set(this.marks, "shared", "", true);
        if (marks) tx.set(this.marks, row, name, true);
        if (isWriting && writes === "put") tx.set(this.bells, row, "rung", name);
        if (isWriting && writes === "delete") tx.delete(this.bells, row, "rung");
        tx.notify(this.bells, row, "rung");
        finished = world.now();
      },
      { signal },
    );
    const book = world.referee?.book;
    if (isHeard && !book?.weakNotices.some(({ cell, at }) => cell.row === row && at > finished))
      world.violate("rule", `${name} was acknowledged with no weak notification`);
    this.rings.push({ name, row, marks, began, finished, ended: world.now() });
  }

  /** It pushes the rings that are under way. */
  readMarks(db: Database): Promise<unknown> {
    return db.transaction((tx) => collect(tx.scan(this.marks)));
  }

  observer(begin: () => Promise<void>): Observer {
    return this.world.library.observer("bells", this.bells, "rung", async (tx, { row }) => {
      await begin();
      const at = this.world.now();
      tx.set(this.heard, row, "last", { at, marks: Object.keys((await tx.getRow(this.marks, row)) ?? {}) });
    });
  }

  /** A run must have followed each ring of that time, and have seen what the ring wrote. */
  async check(db: Database, from: number, to: number): Promise<void> {
    const due = this.rings.filter(({ began, ended }) => began > from && ended < to);
    if (due.length === 0) return;
    const lastRuns = await db.transaction((tx) => Promise.all(due.map(({ row }) => tx.get(this.heard, row, "last"))));
    for (const [index, { name, row, marks, finished }] of due.entries()) {
      const last = lastRuns[index];
      if (last && last.at > finished && (!marks || last.marks.includes(name))) continue;
      this.world.violate("observer", `no run followed ${name}'s weak notification of bell ${row}`);
    }
  }
}
