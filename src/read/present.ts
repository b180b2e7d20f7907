import { hasCode } from "../base/errors.js";
import type { Cell } from "../encoding/cell.js";
import { currentControl } from "../io/control.js";
import { getHead, storedHead } from "../io/heads.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { newestTs } from "../protocol/head.js";
import { blockingLock } from "../protocol/visible.js";
import { Horizon, overdueOf } from "./horizon.js";
import { Reader, type Version } from "./reader.js";

/** In place of a value: it takes a transaction to say. */
export const unsure = Symbol("unsure");

/** Reads single cells with no timestamp. A head with no lock holds every commit to its cell that anyone can know of. */
export class Present {
  private readonly reader: Reader;

  constructor(readonly session: Session) {
    this.reader = new Reader(session, Infinity, undefined, "past");
  }

  async read(cell: Cell): Promise<Uint8Array | undefined | typeof unsure> {
    const { session, reader } = this;
    const horizon = new Horizon(session);
    const stored = storedHead(cell, await session.call(getHead(cell)));
    session.client.oracle.witness(newestTs(stored.head));
    if (blockingLock(stored.head, Infinity, undefined)) return unsure;
    // On an unordered store this is a second call. Sent with the first, it would put every read on one record.
    if (stored.head.writes.length === 0) requirePlace(session, await currentControl(session), cell);
    const version = reader.version(stored) as Version;
    try {
      if (version.deadlineMs < Infinity) await horizon.check([version]);
      const value = reader.value(version);
      return value instanceof Promise ? await value : value;
    } catch (error) {
      // With no snapshot to spare it, a long value may have been replaced and collected since we read the head.
      if (overdueOf(error) || hasCode(error, "CORRUPT")) return unsure;
      throw error;
    }
  }
}
