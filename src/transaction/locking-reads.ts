import type { Locks } from "../commit/locks.js";
import type { Turn } from "../contention/turns.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import type { StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { timedOut } from "../io/wait.js";
import { changedSince } from "../protocol/head.js";
import type { View } from "../read/view.js";

/** Locks cells without changing them, and moves the transaction's snapshot past any newer write to them. */
export class LockingReads {
  /** Our place in this client's queue for hot cells, if a locking read took it. */
  turn: Turn | undefined;
  /** The cells of the calls that wait for their step to start. */
  private wanted: { cells: Map<string, Cell>; locked: Promise<void> } | undefined;

  /** `inOrder` runs a step after the transaction's earlier ones. */
  constructor(
    private readonly view: View,
    private readonly locks: Locks,
    private readonly mayQueue: boolean,
    private readonly inOrder: (step: () => Promise<void>) => Promise<void>,
  ) {}

  /** Calls that are made together lock together. `own` is the transaction's buffered write to the cell. */
  async read(cell: Cell, own: { value: Uint8Array | undefined } | undefined): Promise<Uint8Array | undefined> {
    if (!this.wanted || this.wanted.cells.size === this.view.session.client.tuning.groupCells) {
      const cells = new Map<string, Cell>();
      const locked = this.inOrder(async () => {
        if (this.wanted?.cells === cells) this.wanted = undefined;
        if (this.mayQueue && !this.locks.primary) await this.queueFor([...cells.values()]);
        await this.lockNow([...cells.values()]);
        await this.view.ready;
      });
      this.wanted = { cells, locked };
    }
    this.wanted.cells.set(cell.id, cell);
    await this.wanted.locked;
    return own ? own.value : (await this.view.read(cell, this.view.locked.get(cell))).value;
  }

  /** For a retry, which has its turn already. */
  lock(cells: readonly Cell[]): Promise<void> {
    return this.inOrder(() => this.lockNow(cells));
  }

  private async lockNow(cells: readonly Cell[]): Promise<void> {
    const { locks, view } = this;
    const mutations = cells.filter((cell) => !locks.holds(cell)).map((cell) => ({ cell, value: "lock" as const }));
    view.locked.clear();
    // A lock of ours may be found by reading, and that read must follow a refresh that is under way.
    if (locks.primary) await view.ready;
    await locks.place(mutations, "hold");
    const reader = await view.ready;
    const heads = mutations.map(({ cell }) => locks.heldHead(cell));
    if (heads.some((held) => !held || changedSince(held.head, reader.ts))) view.refresh();
    else for (const held of heads) view.locked.set(held as StoredHead);
  }

  private queueFor(cells: readonly Cell[]): Promise<void> {
    const { session } = this.view;
    this.turn = session.client.turns.take(cells);
    return awaitTurn(session, this.turn, cells[0] as Cell);
  }
}

export function awaitTurn(session: Session, turn: Turn, cell: Cell): Promise<void> {
  const limitMs = session.timeoutMs;
  return session.guard(turn.granted.promise, {
    limitMs,
    late: () => timedOut(limitMs, `a turn at ${describeCell(cell)}`),
  });
}
