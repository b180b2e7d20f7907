import { type Cell, cellOfKey } from "../encoding/cell.js";
import { type Control, formatVersion } from "../encoding/control-record.js";
import type { Client } from "../io/client.js";
import { currentControl, updateControl } from "../io/control.js";
import { deadCellsOf } from "../io/dead-cells.js";
import { acceptHead, readHead, type StoredHead } from "../io/heads.js";
import { backgroundSession, type Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { unlessDamaged } from "./damage.js";
import { buryHead } from "./dead-heads.js";
import { DeadList } from "./dead-list.js";
import { belowLeases } from "./leases.js";
import { pipeline } from "./pipeline.js";

/** While a lease holds the line back, each look at it comes later, up to this many delays. */
const maxPatience = 16;

/** Moves the dead heads that this client has made or met out of the way of scans. With none, it does nothing. */
export class Burials {
  private readonly dead: DeadList;
  private cancelTimer: (() => void) | undefined;
  private isBusy = false;
  private patience = 1;

  constructor(private readonly client: Client) {
    this.dead = new DeadList(client.tuning.keptReads);
    deadCellsOf(client).listener = (cell) => this.note(cell);
  }

  /** A short-lived client does its share as it leaves. */
  stop(): void {
    if (!this.cancelTimer) return;
    this.cancelTimer();
    this.run(this.client.oracle.highest);
  }

  private note(cell: Cell): void {
    const { control, oracle } = this.client;
    // A client that only reads raises no format.
    if (control.latest.format !== formatVersion) return;
    this.dead.add(cell, oracle.highest);
    this.schedule();
  }

  private schedule(): void {
    const { runtime, tuning, oracle, closing } = this.client;
    if (this.isBusy || closing || this.dead.size < tuning.deadCells) return;
    this.isBusy = true;
    const targetTs = oracle.highest;
    this.cancelTimer = runtime.timer(this.patience * tuning.burialDelayMs, "background", () => this.run(targetTs));
  }

  private run(targetTs: Timestamp): void {
    this.cancelTimer = undefined;
    this.patience = Math.min(2 * this.patience, maxPatience);
    void this.client.background(this.buryUpTo(backgroundSession(this.client), targetTs)).then(() => {
      this.isBusy = false;
      this.schedule();
    });
  }

  private async buryUpTo(session: Session, targetTs: Timestamp): Promise<void> {
    const { client, dead } = this;
    const { pageRecords, collectionPages } = client.tuning;
    const line = await belowLeases(session, targetTs);
    const { cells, ranges } = dead.takeUpTo(line);
    if (cells.length + ranges.length === 0 || !(await isSafeFromOldClients(session))) return;
    const control = await updateControl(session, ({ buryBelow }) =>
      buryBelow < line ? { buryBelow: line } : undefined,
    );
    this.patience = 1;

    type Find = () => StoredHead | Promise<StoredHead>;
    async function* pages(): AsyncGenerator<Find[]> {
      for (let at = 0; at < cells.length; at += pageRecords)
        yield cells.slice(at, at + pageRecords).map((cell) => () => readHead(session, cell));
      for (const range of ranges)
        for await (const records of session.pages({ ...range, limit: pageRecords }))
          yield records.map((record) => () => acceptHead(session, cellOfKey(record), record));
    }
    async function* whileOpen(): AsyncGenerator<Find[]> {
      let left = collectionPages;
      for await (const page of pages()) {
        yield page;
        if (client.closing && --left === 0) return;
      }
    }
    const visit = (find: Find): Promise<void> =>
      unlessDamaged(session, async () => buryHead(session, await find(), control.buryBelow));
    await pipeline(whileOpen(), (page) => Promise.all(page.map(visit)));
  }
}

/**
 * A client of format 1 that met a lock whose primary is buried would take it for rolled back. On an ordered store it has
 * stopped by then. On another, we wait until a pass has cleared every lock that it can read.
 */
async function isSafeFromOldClients(session: Session): Promise<boolean> {
  const { oldLocksBelow, pruneBelow } = await currentControl(session);
  if (session.client.batcher.ordered || (oldLocksBelow !== undefined && oldLocksBelow <= pruneBelow)) return true;
  const mark = async (control: Control): Promise<Partial<Control> | undefined> =>
    control.oldLocksBelow === undefined ? { oldLocksBelow: await session.timestamp() } : undefined;
  if (oldLocksBelow === undefined) await updateControl(session, mark);
  return false;
}
