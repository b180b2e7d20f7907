import { lockCells } from "../commit/prewrite.js";
import type { Writer } from "../commit/work.js";
import { reservationsOf } from "../contention/reservations.js";
import type { Turn, Turns } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import { buriedSince } from "../io/graves.js";
import type { StoredHead } from "../io/heads.js";
import { changedSince } from "../protocol/head.js";

/** Locks cells without changing them, and moves the transaction's snapshot past any newer write to them. */
export class LockingReads {
  /** Our place in this client's queue for hot cells, if a locking read took it. */
  private turn: Turn | undefined;
  /** The cells of the calls that wait for their step to start. */
  private wanted: { cells: Map<string, Cell>; locked: Promise<void> } | undefined;

  /** With no `turns`, it must not queue. `inOrder` runs a step after the transaction's earlier ones. */
  constructor(
    private readonly writer: Writer,
    private readonly turns: Turns | undefined,
    private readonly inOrder: (step: () => Promise<void>) => Promise<void>,
  ) {}

  /** Calls that are made together lock together. `own` is the transaction's buffered write to the cell. */
  async read(cell: Cell, own: { value: Uint8Array | undefined } | undefined): Promise<Uint8Array | undefined> {
    const { session, view, locks } = this.writer;
    if (!this.wanted || this.wanted.cells.size === session.tuning.groupCells) {
      const cells = new Map<string, Cell>();
      const locked = this.inOrder(async () => {
        if (this.wanted?.cells === cells) this.wanted = undefined;
        if (this.turns && !locks.primary) {
          this.turn = this.turns.take([...cells.values()]);
          await this.turn.awaited(session);
        }
        await this.lock([...cells.values()]);
        await view.ready;
      });
      this.wanted = { cells, locked };
    }
    this.wanted.cells.set(cell.id, cell);
    await this.wanted.locked;
    return own ? own.value : (await view.read(cell)).value;
  }

  /** One of the transaction's steps. */
  async lock(cells: readonly Cell[]): Promise<void> {
    const { session, view, locks } = this.writer;
    const wanted = cells.filter((cell) => !locks.holds(cell)).map((cell) => ({ cell, value: "lock" as const }));
    view.knowLocked([]);
    // A lock of ours may be found by reading, and that read must follow a refresh that is under way.
    if (locks.primary) await view.ready;
    await reservationsOf(session.client).holdBack(this.writer, wanted);
    await lockCells(this.writer, wanted);
    const reader = await view.ready;
    const heads = wanted.map(({ cell }) => locks.heldHead(cell));
    const graves = await Promise.all(heads.map((held) => held && buriedSince(session, held, reader.ts)));
    const isBuried = graves.some((grave) => grave && changedSince(grave, reader.ts));
    if (isBuried || heads.some((held) => !held || changedSince(held.head, reader.ts))) view.refresh(reader);
    else view.knowLocked(heads as StoredHead[]);
  }

  leaveTurn(): void {
    this.turn?.leave();
  }
}
