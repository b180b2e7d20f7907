import type { Table, Transaction } from "percolator-kv";
import type { List, Operation, Scan } from "./history.js";
import type { Step } from "./plan.js";

export type Lists = Table<Record<string, string>>;

export interface Setting {
  /** `table("lists")`. */
  lists: Lists;
  /** One clock for the whole history. Across processes of one machine: `Number(process.hrtime.bigint())`. */
  now(): number;
  sleep(ms: number): Promise<void>;
  /** Stops the whole process. */
  freeze?(ms: number): void;
}

/** Older elements are dropped, so that a history grows linearly. */
const maxElements = 4;

/** Thrown to undo a savepoint or a transaction on purpose. */
export const abandoned = new Error("abandoned on purpose");

export function listOf(value: string | undefined): List | null {
  return value === undefined ? null : value.trimStart().split(",");
}

export function split(cell: string): [row: string, column: string] {
  const slash = cell.indexOf("/");
  return [cell.slice(0, slash), cell.slice(slash + 1)];
}

function nextName(name: string): string {
  return name.slice(0, -1) + String.fromCharCode(name.charCodeAt(name.length - 1) + 1);
}

/** As `Promise.all`, but it waits for all of them also if one fails. */
async function allOf(tasks: Promise<unknown>[]): Promise<void> {
  const failure = (await Promise.allSettled(tasks)).find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}

/** Takes the steps of one attempt, and notes what they did and saw. */
export class Steps {
  operations: Operation[] = [];
  private elements = 0;
  /** Then its buffer may answer a read. */
  private hasWritten = false;
  /** The head that it locked may answer a read. */
  private readonly locked = new Set<string>();

  constructor(
    private readonly id: string,
    private readonly tx: Transaction,
    private readonly setting: Setting,
  ) {}

  async take(step: Step): Promise<void> {
    const { tx } = this;
    const { lists, sleep } = this.setting;
    const asked = this.asked();
    if (!["get", "scan", "lock", "wait", "append"].includes(step.kind)) this.hasWritten = true;
    switch (step.kind) {
      case "get": {
        const reading = Promise.all(step.cells.map((cell) => tx.get(lists, ...split(cell))));
        // All must end before the next step, also if one fails.
        if (step.lagMs) await Promise.all([sleep(step.lagMs), void reading.catch(() => "it is awaited below")]);
        const others = step.meanwhile?.map((each) => this.take(each));
        if (others) await allOf([reading, ...others]);
        const values = await reading;
        for (const [index, cell] of step.cells.entries()) this.noteRead(cell, values[index], false, asked);
        return;
      }
      case "getRow":
        return void (await this.getRow(step.row));
      case "deleteRow":
        return this.deleteRow(step.row, []);
      case "scan":
        return step.paged ? this.list(step) : this.scan(step);
      case "lock":
        return void (await this.lock(step.cell));
      case "append": {
        const { cell, locking, bytes } = step;
        const list = locking
          ? await this.lock(cell)
          : this.noteRead(cell, await tx.get(lists, ...split(cell)), false, asked);
        return this.write(cell, list ?? [], bytes);
      }
      case "put":
        return this.write(step.cell, [], step.bytes);
      case "delete":
        tx.delete(lists, ...split(step.cell));
        return void this.operations.push({ kind: "write", cell: step.cell, list: null });
      case "flush":
        return tx.flush();
      case "savepoint":
        return this.savepoint(step);
      case "overlap":
        return this.overlap(step.steps[0], step.steps.slice(1));
      case "race": {
        const turn = { isTaken: false };
        return allOf(step.steps.map(({ steps, undo }) => this.rivalSavepoint(steps, undo, turn)));
      }
      case "wait":
        if (step.freezes) this.setting.freeze?.(step.ms);
        return sleep(step.ms);
    }
  }

  /** It counts if it is answered. Only one that follows an answered read, since the checker dates snapshots by that. */
  readAstray(cell: string): void {
    if (this.operations[0]?.kind !== "read") return;
    const note = (value: string | undefined) => this.noteRead(cell, value, false);
    this.tx.get(this.setting.lists, ...split(cell)).then(note, () => "the transaction ended first");
  }

  /** The write is noted at once: a transaction that commits without it has committed in half. */
  writeUnawaited(cell: string): void {
    const {
      tx,
      setting: { lists },
    } = this;
    const [row, column] = split(cell);
    const element = `${this.id}:${this.elements++}`;
    this.operations.push({ kind: "write", cell, list: [element] });
    tx.get(lists, row, column)
      .then(() => tx.set(lists, row, column, element))
      .catch(() => "the transaction must fail");
  }

  /** Copies what a savepoint wrote before that fails. It is not noted, since the transaction must not commit. */
  async leak(cell: string): Promise<void> {
    const { tx } = this;
    const { lists, sleep } = this.setting;
    const failing = tx.savepoint(async () => {
      tx.set(lists, ...split(cell), "undone");
      await sleep(0);
      throw abandoned;
    });
    const undone = failing.catch((error) => (error === abandoned ? undefined : Promise.reject(error)));
    const copying = tx.get(lists, ...split(cell)).then((value) => tx.set(lists, ...split(cell), `${value} copied`));
    await allOf([undone, copying]);
  }

  /** It is not noted, since it must have no effect. */
  private async writeAstray(cell: string): Promise<void> {
    const { lists, sleep } = this.setting;
    const [row, column] = split(cell);
    if (this.elements % 2) return this.tx.deleteRow(lists, row);
    await sleep(0);
    this.tx.set(lists, row, column, "stray");
  }

  private async takeAll(steps: Step[]): Promise<void> {
    for (const step of steps) await this.take(step);
  }

  /** If the delete fails, so does the transaction. */
  private async deleteRow(row: string, meanwhile: Step[]): Promise<void> {
    const found = await this.getRow(row);
    const deleting = this.tx.deleteRow(this.setting.lists, row);
    for (const [cell] of found) this.operations.push({ kind: "write", cell, list: null });
    await allOf([deleting, this.takeAll(meanwhile)]);
  }

  /** The read is noted where it was called. */
  private async overlap(first: Step, rest: Step[]): Promise<void> {
    if (first.kind === "deleteRow") return this.deleteRow(first.row, rest);
    const reader = new Steps(this.id, this.tx, this.setting);
    reader.hasWritten = true;
    const mark = this.operations.length;
    await allOf([reader.take(first), this.takeAll(rest)]).finally(() =>
      this.operations.splice(mark, 0, ...reader.operations),
    );
  }

  /** Its writes are noted among those of the other, and taken out again if it fails. */
  private async rivalSavepoint(steps: Step[], undo: boolean, turn: { isTaken: boolean }): Promise<void> {
    const own: Operation[] = [];
    try {
      await this.tx.savepoint(async () => {
        if (turn.isTaken) throw new Error("Two sibling savepoints ran at once.");
        turn.isTaken = true;
        for (const step of steps) {
          const mark = this.operations.length;
          const taking = this.take(step);
          own.push(...this.operations.slice(mark));
          await taking.catch((error) => {
            turn.isTaken = false;
            throw error;
          });
        }
        turn.isTaken = false;
        if (undo) throw abandoned;
      });
    } catch (error) {
      for (const operation of own) this.operations.splice(this.operations.indexOf(operation), 1);
      if (error !== abandoned) throw error;
    }
  }

  private asked(): number | undefined {
    return this.hasWritten ? undefined : this.setting.now();
  }

  private noteRead(cell: string, value: string | undefined, locking: boolean, asked?: number): List | null {
    const list = listOf(value);
    this.operations.push({
      kind: "read",
      cell,
      list,
      locking,
      asked: this.locked.has(cell) ? undefined : asked,
      at: this.setting.now(),
    });
    if (locking) this.locked.add(cell);
    return list;
  }

  private async lock(cell: string): Promise<List | null> {
    const asked = this.asked();
    return this.noteRead(cell, await this.tx.getForUpdate(this.setting.lists, ...split(cell)), true, asked);
  }

  private write(cell: string, before: List, bytes = 0): void {
    this.hasWritten = true;
    const list = [...before.slice(1 - maxElements), `${this.id}:${this.elements++}`];
    const [row, column] = split(cell);
    const value = list.join(",").padStart(bytes);
    if (this.elements % 4 === 0) this.tx.setRow(this.setting.lists, row, { [column]: value });
    else this.tx.set(this.setting.lists, row, column, value);
    this.operations.push({ kind: "write", cell, list });
  }

  private async getRow(row: string): Promise<Scan["found"]> {
    const columns = Object.entries((await this.tx.getRow(this.setting.lists, row)) ?? {});
    const found = columns.map(([column, value]): [string, List] => [`${row}/${column}`, listOf(value) as List]);
    this.operations.push({
      kind: "scan",
      start: `${row}/`,
      end: `${row}0`,
      reverse: false,
      complete: true,
      found,
      at: this.setting.now(),
    });
    return found;
  }

  /** With steps midway, it is noted as one scan before them and one after. */
  private async scan({ row, start, end, reverse, limit, midway }: Step & { kind: "scan" }): Promise<void> {
    const { lists, now } = this.setting;
    const prefix = row === undefined ? "" : `${row}/`;
    let scan: Scan = { kind: "scan", start: prefix + start, end: prefix + end, reverse, complete: false, found: [] };
    scan.asked = this.asked();
    this.operations.push(scan);
    // Rows have names of one length, and so have columns.
    const isOneName = end === nextName(start);
    const range = isOneName ? { prefix: start, reverse, limit } : { start, end, reverse, limit };
    let count = 0;
    for await (const found of row === undefined ? this.tx.scan(lists, range) : this.tx.scanRow(lists, row, range)) {
      const cell = `${found.row}/${found.column}`;
      scan.found.push([cell, listOf(found.value) as List]);
      if (++count > 1 || !midway) continue;
      scan.at = now();
      await this.takeAll(midway);
      scan = {
        ...scan,
        ...(reverse ? { end: cell } : { start: `${cell}\0` }),
        found: [],
        asked: undefined,
        at: undefined,
      };
      this.operations.push(scan);
    }
    scan.complete = count !== limit;
    scan.at = now();
  }

  /** One page of whole rows. */
  private async list({ start, end, reverse, limit }: Step & { kind: "scan" }): Promise<void> {
    const { rows, cursor } = await this.tx.list(this.setting.lists, { start, end, reverse, limit });
    const found = rows.flatMap(({ row, value }) => {
      const cells = Object.entries(value).map(([column, list]): [string, List] => [
        `${row}/${column}`,
        listOf(list) as List,
      ]);
      return reverse ? cells.reverse() : cells;
    });
    this.operations.push({ kind: "scan", start, end, reverse, complete: !cursor, found, at: this.setting.now() });
  }

  private async savepoint({ steps, undo, stray }: Step & { kind: "savepoint" }): Promise<void> {
    const mark = this.operations.length;
    try {
      await this.tx.savepoint(async () => {
        await this.takeAll(steps);
        if (undo && stray) this.writeAstray(stray).catch(() => "the transaction ended first");
        if (undo) throw abandoned;
      });
    } catch (error) {
      // What it read before its first write was the snapshot's, and still counts.
      const firstWrite = this.operations.findIndex(({ kind }, index) => index >= mark && kind === "write");
      const dropped = firstWrite < 0 ? [] : this.operations.splice(firstWrite);
      if (dropped.some((operation) => operation.kind === "read" && operation.locking)) {
        // That read may have moved the snapshot, so the earlier ones no longer say when it was taken.
        for (const operation of this.operations) if (operation.kind !== "write") operation.at = undefined;
      }
      if (error !== abandoned) throw error;
    }
  }
}
