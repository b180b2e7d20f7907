import type { Random } from "./random.js";

/** Cells are named "row/column". `start` and `end` are rows, or with `row` columns. */
export type Step =
  /** `meanwhile` is taken `lagMs` after the reads were asked for, whether or not they have been answered. */
  | { kind: "get"; cells: string[]; meanwhile?: Step[]; lagMs?: number }
  | { kind: "getRow" | "deleteRow"; row: string }
  /** `midway` is taken after the first cell. One that is `paged` is a `list`, and its limit counts rows. */
  | {
      kind: "scan";
      row?: string;
      start: string;
      end: string;
      reverse: boolean;
      limit?: number;
      midway?: Step[];
      paged?: boolean;
    }
  | { kind: "append" | "put"; cell: string; locking?: boolean; bytes?: number }
  | { kind: "lock"; cell: string }
  | { kind: "delete"; cell: string }
  | { kind: "flush" }
  /** As it is undone, it leaves work running that would overwrite the `stray` cell or delete its row. */
  | { kind: "savepoint"; steps: Step[]; undo: boolean; stray?: string }
  /** `steps[0]` is not awaited until the rest, which only write unless it is a delete, are done. It must still take effect before them. */
  | { kind: "overlap"; steps: Step[] }
  /** Savepoints that run at once. Their steps only write and wait. */
  | { kind: "race"; steps: (Step & { kind: "savepoint" })[] }
  | { kind: "wait"; ms: number; freezes?: boolean };

/** One transaction to run, as plain JSON. */
export interface Plan {
  /** `db.transaction`, `db.begin`, `db.snapshot`, or `db.snapshot({ at })`. */
  style: "retried" | "manual" | "snapshot" | "past";
  steps: Step[];
  serializable?: boolean;
  /** With neither, it commits as `"auto"` decides. */
  async?: boolean;
  twoPhase?: boolean;
  /** What its function does instead when it is run again. */
  rerun?: Pick<Plan, "steps" | "abandon">;
  /** It throws or rolls back in the end. */
  abandon?: boolean;
  /** It catches the errors of its steps and goes on to commit. */
  stubborn?: boolean;
  /** It throws an error of its own in place of a conflict. */
  wraps?: boolean;
  /** In the end it reads this cell and then puts it, and awaits neither. */
  strayWrite?: string;
  /** In the end it reads this cell, and does not await that. */
  strayRead?: string;
  /** In the end it writes to this cell what it read there inside a savepoint that then fails. */
  leak?: string;
  timeoutMs?: number;
  maxAttempts?: number;
}

/** What plans are drawn from. Numbers below 1 are probabilities. */
export interface Mix {
  /** At most 10,000. */
  rows: number;
  firstRow?: number;
  /** At most 26. */
  columns: number;
  maxSteps: number;
  styles: Record<Plan["style"], number>;
  steps: Record<Step["kind"], number>;
  serializable: number;
  async: number;
  /** Of those that are not async. */
  twoPhase: number;
  locking: number;
  abandon: number;
  /** The size of a long value, and how often one is written. */
  longBytes: number;
  long: number;
  maxWaitMs: number;
}

export const everyMode: Mix = {
  rows: 12,
  columns: 2,
  maxSteps: 4,
  styles: { retried: 5, manual: 3, snapshot: 2, past: 0.5 },
  steps: {
    get: 4,
    getRow: 1,
    scan: 2,
    append: 10,
    put: 2,
    delete: 2,
    deleteRow: 0.3,
    lock: 1,
    flush: 1,
    savepoint: 1,
    overlap: 0.7,
    race: 0.2,
    wait: 0.3,
  },
  serializable: 0.25,
  async: 0.4,
  twoPhase: 0.3,
  locking: 0.15,
  abandon: 0.03,
  longBytes: 2000,
  long: 0.1,
  maxWaitMs: 20,
};

export function rowName({ firstRow = 0 }: Mix, index: number): string {
  return `r${String(firstRow + index).padStart(4, "0")}`;
}

const columnName = (index: number) => String.fromCharCode(97 + index);

export function cellsOf(mix: Mix): string[] {
  const { rows, columns } = mix;
  return Array.from(
    { length: rows * columns },
    (_, at) => `${rowName(mix, Math.floor(at / columns))}/${columnName(at % columns)}`,
  );
}

/** Reads every cell. A history ends with it, so that a lost write shows. */
export const readEverything: Plan = {
  style: "retried",
  steps: [{ kind: "scan", start: "r", end: "s", reverse: false }],
};

export function drawPlan(random: Random, mix: Mix): Plan {
  const style = random.weighted(mix.styles);
  if (style === "snapshot" || style === "past") {
    const { get, getRow, scan, wait } = mix.steps;
    return { style, steps: drawSteps(random, mix, { get: get || 1, getRow, scan, wait }) };
  }
  return {
    style,
    steps: drawSteps(random, mix, mix.steps),
    serializable: random.chance(mix.serializable),
    async: random.chance(mix.async),
    twoPhase: random.chance(mix.twoPhase),
    abandon: random.chance(mix.abandon),
    stubborn: random.chance(0.15),
    wraps: style === "retried" && random.chance(0.3),
    strayRead: random.chance(0.1) ? drawCell(random, mix) : undefined,
    maxAttempts: random.chance(0.1) ? random.integer(1, 3) : undefined,
  };
}

/** The steps and all that lie within them. */
export function allSteps(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => {
    const { steps: inner, meanwhile, midway } = step as Record<string, Step[] | undefined>;
    return [step, ...allSteps(inner ?? meanwhile ?? midway ?? [])];
  });
}

/** All that any of its runs may do. */
export function stepsOf({ steps, rerun, strayWrite }: Plan): Step[] {
  return allSteps([
    ...steps,
    ...(rerun?.steps ?? []),
    ...(strayWrite ? [{ kind: "put", cell: strayWrite } as const] : []),
  ]);
}

/** It leaves a write running, for which the library may refuse to commit it. */
export function forgetsAwait(plan: Plan): boolean {
  return (
    (plan.strayWrite ?? plan.leak) !== undefined ||
    stepsOf(plan).some((step) => step.kind === "savepoint" && step.undo && step.stray)
  );
}

export function optionsOf({ serializable, async, twoPhase }: Pick<Plan, "serializable" | "async" | "twoPhase">) {
  return {
    isolation: serializable ? "serializable" : "snapshot",
    commit: async ? "async" : twoPhase ? "two-phase" : "auto",
  } as const;
}

export function takesLock(step: Step): boolean {
  return step.kind === "lock" || (step.kind === "append" && step.locking === true);
}

function drawCell(random: Random, mix: Mix): string {
  const { rows, columns } = mix;
  return `${rowName(mix, random.integer(0, rows - 1))}/${columnName(random.integer(0, columns - 1))}`;
}

function drawSteps(random: Random, mix: Mix, weights: Partial<Mix["steps"]>): Step[] {
  return Array.from({ length: random.integer(1, mix.maxSteps) }, () => drawStep(random, mix, weights));
}

function drawStep(random: Random, mix: Mix, weights: Partial<Mix["steps"]>): Step {
  const row = () => rowName(mix, random.integer(0, mix.rows - 1));
  const cell = () => drawCell(random, mix);
  const kind = random.weighted(weights as Mix["steps"]);
  switch (kind) {
    case "get": {
      const cells = Array.from({ length: random.integer(1, 3) }, cell);
      const meanwhile: Step[] = [];
      while (weights.lock && meanwhile.length < 3 && random.chance(mix.locking))
        meanwhile.push({ kind: "lock", cell: cell() });
      if (weights.flush && random.chance(0.1))
        meanwhile.splice(random.integer(0, meanwhile.length), 0, { kind: "flush" });
      return meanwhile.length > 0 ? { kind, cells, meanwhile } : { kind, cells };
    }
    case "getRow":
    case "deleteRow":
      return { kind, row: row() };
    case "scan": {
      const first = random.chance(0.3) ? 0 : random.integer(0, mix.rows - 1);
      const range = random.chance(0.25)
        ? { row: row(), start: columnName(random.integer(0, 1)), end: columnName(random.integer(1, mix.columns)) }
        : { start: rowName(mix, first), end: rowName(mix, first + random.integer(1, 6)) };
      const limit = random.chance(0.25) ? random.integer(1, 4) : undefined;
      if (!range.row && random.chance(0.2))
        return { kind, ...range, reverse: random.chance(0.4), limit: random.integer(1, 2), paged: true };
      const { put = 0, delete: erase = 0, deleteRow = 0, lock = 0, flush = 0, wait = 0 } = weights;
      const others = { put, delete: erase, deleteRow, lock, flush, wait: wait + 0.1 };
      const midway = random.chance(0.3) ? drawSteps(random, mix, others) : undefined;
      if (flush && random.chance(0.4)) midway?.push({ kind: "flush" });
      return { kind, ...range, reverse: random.chance(0.3), limit, midway };
    }
    case "append":
    case "put": {
      const bytes = random.chance(mix.long) ? mix.longBytes : undefined;
      return { kind, cell: cell(), locking: kind === "append" && random.chance(mix.locking), bytes };
    }
    case "lock":
    case "delete":
      return { kind, cell: cell() };
    case "flush":
      return { kind };
    case "savepoint":
      // A flush inside a savepoint is refused.
      return {
        kind,
        steps: drawSteps(random, mix, {
          ...weights,
          flush: 0,
          savepoint: 0.2,
          deleteRow: 2 * (weights.deleteRow ?? 0),
        }),
        undo: random.chance(0.5),
        stray: random.chance(0.3) ? cell() : undefined,
      };
    case "overlap": {
      // On one row, so that the calls meet.
      const near = { ...mix, rows: 1, locking: 0 };
      const first = drawStep(random, near, { get: 3, getRow: 1, deleteRow: 2, lock: 1, flush: weights.flush ? 2 : 0 });
      const seeing = first.kind === "deleteRow" ? { get: 2, getRow: 1, deleteRow: 1, race: 7 } : {};
      const rest = drawSteps(random, { ...near, maxSteps: 2 }, { put: 3, delete: 1, race: 3, ...seeing });
      // By then the first call is on its way to the store.
      if (random.chance(0.4)) rest.unshift({ kind: "wait", ms: 0 });
      if (weights.flush && random.chance(0.6)) rest.push({ kind: "flush" });
      return { kind, steps: [first, ...rest].map(movedTo(row())) };
    }
    case "race": {
      const savepoint = () => {
        const steps = drawSteps(
          random,
          { ...mix, rows: 1, maxSteps: 3, maxWaitMs: 40 },
          { put: 3, delete: 1, wait: 2 },
        );
        if (random.chance(0.4)) steps.push({ kind: "wait", ms: 10 });
        return { kind: "savepoint", steps, undo: random.chance(0.5) } as const;
      };
      return { kind, steps: [savepoint(), savepoint()].map(movedTo(row())) };
    }
    case "wait":
      return { kind, ms: Math.ceil(random.next() ** 2 * mix.maxWaitMs) };
  }
}

function movedTo(row: string): <S extends Step>(step: S) => S {
  const move = (step: Step): Step => {
    if ("steps" in step) return { ...step, steps: step.steps.map(move) } as Step;
    if ("cells" in step) return { kind: step.kind, cells: step.cells.map((cell) => row + cell.slice(row.length)) };
    if ("cell" in step) return { ...step, cell: row + step.cell.slice(row.length) };
    return "row" in step ? { ...step, row } : step;
  };
  return move;
}
