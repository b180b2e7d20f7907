import type { Range, Step } from "./programs.js";

interface Cell {
  readonly table: string;
  readonly row: string;
  readonly column: string;
  readonly value: unknown;
  /** What is left of it. */
  readonly ttlMs?: number;
}

const compare = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));

/** The plain sorted map that the database must agree with. */
export class Model {
  constructor(private cells: readonly Cell[] = []) {}

  copy() {
    return new Model(this.cells);
  }

  after(passedMs: number) {
    const older = this.cells.map((cell) => ({ ...cell, ttlMs: (cell.ttlMs ?? Infinity) - passedMs }));
    return new Model(older.filter(({ ttlMs }) => ttlMs > 0));
  }

  /** Returns what the step should return. */
  apply(step: Step): unknown {
    switch (step.kind) {
      case "get":
      case "getForUpdate":
        return this.row(step).find((cell) => cell.column === step.column)?.value;
      case "getRow": {
        const cells = this.row(step);
        return cells.length > 0 ? Object.fromEntries(cells.map((cell) => [cell.column, cell.value])) : undefined;
      }
      case "scan":
        return select(
          this.cells.filter((cell) => cell.table === step.table),
          "row",
          step.range,
        );
      case "scanRow":
        return select(this.row(step), "column", step.range);
      case "set":
        return this.write(step);
      case "setRow":
        for (const [column, value] of Object.entries(step.columns)) this.write({ ...step, column, value });
        return undefined;
      case "delete":
        return this.write({ ...step, value: undefined });
      case "deleteRow":
        for (const cell of this.row(step)) this.write({ ...cell, value: undefined });
        return undefined;
      case "savepoint": {
        const scope = step.throws ? this.copy() : this;
        return step.steps.map((inner) => scope.apply(inner));
      }
      case "flush":
        return undefined;
    }
  }

  private row({ table, row }: Pick<Cell, "table" | "row">) {
    return this.cells.filter((cell) => cell.table === table && cell.row === row);
  }

  private write({ table, row, column, value, ttlMs }: Cell) {
    const cells = this.cells.filter((cell) => cell.table !== table || cell.row !== row || cell.column !== column);
    if (value !== undefined) cells.push({ table, row, column, value, ttlMs });
    this.cells = cells.sort((a, b) => compare(a.row, b.row) || compare(a.column, b.column));
  }
}

function select(cells: Cell[], by: "row" | "column", { prefix = "", start = "", end, reverse, limit }: Range) {
  const inside = cells.filter(
    ({ [by]: name }) =>
      name.startsWith(prefix) && compare(name, start) >= 0 && (end === undefined || compare(name, end) < 0),
  );
  return (reverse ? inside.reverse() : inside)
    .slice(0, limit)
    .map(({ row, column, value }) => ({ row, column, value }));
}
