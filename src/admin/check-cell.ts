import { hasCode } from "../base/errors.js";
import { decodeAck } from "../encoding/ack.js";
import { type Cell, cellOfKey, describeCell } from "../encoding/cell.js";
import { isRegistered } from "../encoding/control-record.js";
import { decodeHead, decodeHistory } from "../encoding/head-record.js";
import { graveKey, historyKey, observerOfAckTable, parsePartKey, scanHistory } from "../encoding/keys.js";
import { corrupt } from "../encoding/record.js";
import { decodeValue } from "../encoding/value.js";
import { readControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import { type Head, newestTs, type Timestamp, type Write, writeAt } from "../protocol/head.js";
import type { Key, StoredRecord } from "../store/contract.js";
import { belowLock, bytesOf } from "./versions.js";

/**
 * Verifies cells while others write and collect. Something missing is damage only if a safe point that is read
 * afterwards shows that the collector cannot have taken it.
 */
export class CellChecker {
  /** Long values are loaded one at a time, since a page of heads may name gigabytes. */
  private loading: Promise<unknown> = Promise.resolve();

  /** `sinceTs` was taken before any record was read. */
  constructor(
    private readonly session: Session,
    private readonly sinceTs: Timestamp,
  ) {}

  /** The head, and the history and values that a snapshot may still ask of it. `nowTs` was taken after it was read. */
  async head(record: Key & StoredRecord, nowTs: Timestamp): Promise<void> {
    const cell = cellOfKey(record);
    const head = decodeHead(record.value, cell);
    const hasChanged = writeAt(head.writes, Infinity) !== undefined;
    if (!isInOrder(head.writes, Infinity) || hasChanged !== head.oldest > 0)
      throw corrupt(`The head of ${describeCell(cell)} contradicts itself`);
    if (newestTs(head) > nowTs)
      throw corrupt(`The counter is at ${nowTs}, but ${describeCell(cell)} holds timestamp ${newestTs(head)}`);
    if (head.lock) await this.value(cell, head.lock, head.lock.startTs);
    await this.versions(cell, head);
  }

  /** A segment that is not yet garbage was cut from a head, which must still be there, or in its grave. */
  async segment(record: Key & StoredRecord): Promise<void> {
    const { cell, ts: until } = parsePartKey(record);
    const writes = decodeHistory(record, cell);
    if (!isInOrder(writes, until) || historyKey(cell, until, writes.at(-1)?.commitTs ?? 0).column !== record.column)
      throw corrupt(`The history of ${describeCell(cell)} below timestamp ${until} contradicts itself`);
    for (const key of [cell.key, graveKey(cell)]) if (await this.session.call({ kind: "get", ...key })) return;
    if (await this.mayBeCollected(cell, until)) return;
    throw corrupt(`The head of ${describeCell(cell)} is missing, though its history is there`);
  }

  private async versions(cell: Cell, head: Head): Promise<void> {
    const { session } = this;
    /** Every put and delete from here up has been verified. */
    let fromTs = Infinity;
    const isComplete = (): boolean => fromTs <= Math.max(head.oldest, session.client.control.latest.safePoint);
    const verify = async (writes: readonly Write[]): Promise<void> => {
      for (const write of writes) {
        if (write.change.kind === "lock" || write.commitTs >= fromTs || isComplete()) continue;
        await this.value(cell, write, belowLock(head, Math.min(this.sinceTs, fromTs - 1)));
        fromTs = write.commitTs;
      }
    };
    await verify(head.writes);
    if (head.oldest === 0 || isComplete()) return;
    const scan = { ...scanHistory(cell, head.oldest, segmentsAtOnce), reverse: true };
    for await (const records of session.pages(scan)) {
      for (const record of records) if (parsePartKey(record).ts >= fromTs) await verify(decodeHistory(record, cell));
      if (isComplete()) return;
    }
    if (await this.mayBeCollected(cell, fromTs)) return;
    throw corrupt(`The history of ${describeCell(cell)} below timestamp ${fromTs} is missing`);
  }

  private async value(cell: Cell, write: Pick<Write, "startTs" | "change">, readerTs: Timestamp): Promise<void> {
    const verify = async (): Promise<void> => {
      const bytes = await bytesOf(this.session, cell, write, readerTs);
      const value = bytes && observerOfAckTable(cell.table) !== undefined ? decodeAck(bytes).value : bytes;
      if (value) decodeValue(value);
    };
    const isLong = write.change.kind === "put-long";
    const verifying = isLong ? this.loading.then(verify, verify) : verify();
    if (isLong) this.loading = verifying;
    try {
      await verifying;
    } catch (error) {
      if (!hasCode(error, "SNAPSHOT_TOO_OLD") && !(await this.mayBeCollected(cell, Infinity))) throw error;
    }
  }

  /** Whether the collector may have taken what the cell had below `ts`. */
  private async mayBeCollected(cell: Cell, ts: Timestamp): Promise<boolean> {
    const control = await readControl(this.session);
    const observerId = observerOfAckTable(cell.table);
    return ts <= control.safePoint || (observerId !== undefined && !isRegistered(control, observerId));
  }
}

/** Every cell of a page may be reading its history at once. */
const segmentsAtOnce = 16;

function isInOrder(writes: readonly Write[], until: Timestamp): boolean {
  return writes.every(
    ({ startTs, commitTs }, at) => startTs < commitTs && commitTs < (writes[at - 1]?.commitTs ?? until),
  );
}
