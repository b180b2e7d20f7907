import { Deferred, type Latch, type Listener } from "../base/listener.js";
import type { Cell } from "../encoding/cell.js";
import { decodeValue } from "../encoding/value.js";
import { acceptHead, getHead, type StoredHead } from "../io/heads.js";
import { Wait } from "../io/wait.js";
import type { Reader } from "../read/reader.js";
import type { View } from "../read/view.js";
import type { StoredRecord } from "../store/contract.js";

/** A user's read of one cell. Most find a short value and no lock, and end in the step that brings their record. */
export class Get implements Listener<StoredRecord | undefined> {
  readonly result = new Deferred<unknown>();
  private readonly calls: Latch | undefined;
  private readonly wait: Wait;
  private stamps = 0;

  constructor(
    private readonly view: View,
    private readonly cell: Cell,
  ) {
    this.wait = new Wait(view.session);
    this.calls = view.calls;
    this.calls?.enter();
    const locked = view.locked.get(cell);
    if (locked) this.readInFull(locked);
    else this.send();
  }

  resolve(record: StoredRecord | undefined): void {
    const { view } = this;
    const reader = view.current;
    // The timestamp comes before the reads of its batch, unless it failed or a refresh has yet to check earlier reads.
    if (reader && view.stamps === this.stamps) this.accept(reader, acceptHead(view.session, this.cell, record));
    else this.readInFull(undefined);
  }

  reject(failure: unknown): void {
    this.wait.afterFailure(failure).then(
      () => this.send(),
      (error) => this.fail(error),
    );
  }

  private send(): void {
    const { view } = this;
    this.stamps = view.stamps;
    if (view.isStamped) view.session.send(getHead(this.cell), this);
    else {
      view.ready.then(
        () => this.send(),
        (error) => this.fail(error),
      );
    }
  }

  private accept(reader: Reader, stored: StoredHead | Promise<StoredHead>): void {
    const put = stored instanceof Promise || this.view.hasFlushed ? undefined : reader.plainPut(stored.head);
    if (!put) this.readInFull(stored);
    else {
      this.view.remember(stored as StoredHead);
      this.end(decodeValue(put.source, put.start, put.end));
    }
  }

  private readInFull(head: StoredHead | Promise<StoredHead> | undefined): void {
    this.view
      .read(this.cell, head)
      .then(({ value }) => this.end(value && decodeValue(value)))
      .catch((error) => this.fail(error));
  }

  private end(value: unknown): void {
    this.calls?.leave();
    this.result.resolve(value);
  }

  private fail(error: unknown): void {
    this.calls?.leave();
    this.result.reject(error);
  }
}
