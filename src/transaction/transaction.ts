import { invalid } from "../base/errors.js";
import type { Attempt } from "./attempt.js";
import type { Draft } from "./draft.js";
import { expiryOf, type WriteOptions } from "./options.js";
import { rowRange } from "./range.js";
import { decoded, Reads } from "./reads.js";
import { type ColumnOf, checkedValue, type Table } from "./table.js";

/** Reads one snapshot, and writes all or nothing. Its reads see its own writes. */
export class Transaction extends Reads {
  readonly #draft: Draft;

  /** @internal */
  constructor(draft: Draft) {
    super(draft);
    this.#draft = draft;
  }

  /** Buffers a write. The value is captured now. It replaces the cell's deadline, and with no `ttlMs` removes it. */
  set<Columns extends object, Column extends ColumnOf<Columns>>(
    table: Table<Columns>,
    row: string,
    column: Column,
    value: NoInfer<Exclude<Columns[Column], undefined>>,
    options?: WriteOptions,
  ): void {
    this.#draft.tryWrite(() => {
      const cell = this.cell(table, row, column);
      this.#draft.write(cell, checkedValue(table, cell, value), expiryOf(options));
    });
  }

  /** Buffers a write to each of the given columns, or to none if one is refused. Other columns stay. */
  setRow<Columns extends object>(
    table: Table<Columns>,
    row: string,
    columns: NoInfer<Partial<Columns>>,
    options?: WriteOptions,
  ): void {
    this.#draft.tryWrite(() => {
      if (Object.prototype.toString.call(columns) !== "[object Object]") {
        throw invalid("setRow takes an object with one property for each column.");
      }
      const writes = Object.entries(columns).map(([column, value]) => {
        const cell = this.cell(table, row, column);
        return { cell, value: checkedValue(table, cell, value) };
      });
      this.#draft.writeAll(writes, expiryOf(options));
    });
  }

  /** Buffers a delete. */
  delete<Columns extends object>(table: Table<Columns>, row: string, column: ColumnOf<Columns>): void {
    this.#draft.tryWrite(() => this.#draft.write(this.cell(table, row, column), undefined));
  }

  /** Deletes the columns of the row that this transaction sees. */
  deleteRow(table: Table<object>, row: string): Promise<void> {
    return this.call(() => this.#draft.deleteRow(rowRange(table, row, {}, this.#draft.session.client.maxKeyBytes)));
  }

  /** Locks the cell, present or absent, until the transaction ends, and reads its newest value. */
  getForUpdate<Columns extends object, Column extends ColumnOf<Columns>>(
    table: Table<Columns>,
    row: string,
    column: Column,
  ): Promise<Columns[Column] | undefined> {
    const draft = this.#draft;
    return this.call(() => {
      const reading = draft.readForUpdate(this.cell(table, row, column));
      return draft.session.telemetry.time("read", reading).then(decoded<Columns[Column]>);
    });
  }

  /** Moves the buffer to the store, still uncommitted, so that a large transaction needs little memory. */
  flush(): Promise<void> {
    return this.call(() => this.#draft.flush());
  }

  /** Runs `fn`, and undoes its writes alone if it throws. Its locks and weak notifications stay. Siblings take turns. */
  savepoint<T>(fn: (tx: Transaction) => T | Promise<T>): Promise<T> {
    const draft = this.#draft;
    return draft.task(() => {
      if (typeof fn !== "function") throw invalid("savepoint takes a function.");
      return draft.savepoint(() => fn(this));
    });
  }

  /**
   * Has the cell's observers run at least once after this transaction commits, without writing the cell.
   * Any number of transactions can do so at once without conflict.
   */
  notify<Columns extends object>(table: Table<Columns>, row: string, column: ColumnOf<Columns>): void {
    this.#draft.tryWrite(() => this.#draft.notifyWeakly(this.cell(table, row, column)));
  }
}

/** A transaction that the caller ends. Nothing reruns it, and disposal never commits. Once nothing refers to it, it is rolled back. */
export class ManualTransaction extends Transaction implements AsyncDisposable {
  /** The timestamp at which it began. */
  readonly startTs: number;
  readonly #attempt: Attempt;

  /** @internal */
  constructor(attempt: Attempt, startTs: number) {
    super(attempt);
    this.#attempt = attempt;
    this.startTs = startTs;
    attempt.session.runtime.whenForgotten?.(this, attempt);
  }

  /** There is no `commitTs` after an async commit, or with nothing written. */
  async commit(): Promise<{ commitTs?: number }> {
    const commitTs = await this.#attempt.commit();
    return commitTs === undefined ? {} : { commitTs };
  }

  /** Harmless at any time. */
  rollback(): Promise<void> {
    return this.#attempt.rollback();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.rollback();
  }
}
