import { Deferred } from "../base/listener.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { perClient } from "../io/client.js";
import type { Session } from "../io/session.js";
import { timedOut } from "../io/wait.js";
import { limits } from "./policy.js";

/** For a wait on another transaction of the same client. */
export const nestingHint = "(is this one nested inside it?)";

/** One who may overtake is looked for among this many. */
const maxLookAhead = 32;

class Queue {
  holder: Turn | undefined;
  /** Oldest first. */
  readonly waiting: Turn[] = [];
  overtakes = 0;

  constructor(readonly id: string) {}

  admits(turn: Turn): boolean {
    return !this.holder && (this.waiting[0] === turn || this.overtakes < limits.overtakes);
  }

  drop(turn: Turn): void {
    const index = this.waiting.indexOf(turn);
    this.waiting.splice(index, 1);
    this.overtakes = index === 0 ? 0 : this.overtakes + 1;
  }
}

/** One transaction's place in the queues of its cells. */
export class Turn {
  /** Resolves when it has all its cells to itself. */
  readonly granted = new Deferred<void>();
  isGranted = false;

  constructor(
    private readonly all: Map<string, Queue>,
    private queues: Queue[],
    private readonly first: Cell,
  ) {
    for (const queue of queues) queue.waiting.push(this);
    this.tryToStart();
  }

  /** As `granted`, within the session's patience. */
  awaited(session: Session): Promise<void> {
    const limitMs = session.timeoutMs;
    const late = (): unknown => timedOut(limitMs, describeTurn(this.first));
    return session.guard(this.granted.promise, { limitMs, late });
  }

  /** Keeps the turn and has it at all of these cells, unless another wants one of them. */
  widen(cells: readonly Cell[]): boolean {
    const added = cells.filter(({ id }) => this.all.get(id)?.holder !== this);
    if (!this.isGranted || added.some(({ id }) => this.all.has(id))) return false;
    for (const { id } of added) {
      const queue = new Queue(id);
      queue.holder = this;
      this.all.set(id, queue);
      this.queues.push(queue);
    }
    return true;
  }

  /** Ends the turn, or the wait for it. Harmless to repeat. */
  leave(): void {
    const { queues } = this;
    this.queues = [];
    for (const queue of queues) {
      if (queue.holder === this) queue.holder = undefined;
      else queue.drop(this);
    }
    for (const queue of queues) {
      if (!queue.holder) queue.waiting.slice(0, maxLookAhead).some((next) => next.tryToStart());
      if (!queue.holder && queue.waiting.length === 0) this.all.delete(queue.id);
    }
  }

  private tryToStart(): boolean {
    if (!this.queues.every((queue) => queue.admits(this))) return false;
    for (const queue of this.queues) {
      queue.drop(this);
      queue.holder = this;
    }
    this.isGranted = true;
    this.granted.resolve();
    return true;
  }
}

/**
 * Queues this client's transactions for hot cells, so that one of them at a time competes in the store.
 * A transaction gets all its cells at once, and asks only while it holds no lock, so they cannot deadlock.
 */
export class Turns {
  private readonly queues = new Map<string, Queue>();

  get isIdle(): boolean {
    return this.queues.size === 0;
  }

  isTaken(cell: Cell): boolean {
    return this.queues.get(cell.id)?.holder !== undefined;
  }

  holdersOf(cellIds: Iterable<string>): Turn[] {
    return [...cellIds].flatMap((id) => this.queues.get(id)?.holder ?? []);
  }

  /** No cell may come twice. */
  take(cells: readonly Cell[]): Turn {
    return new Turn(
      this.queues,
      cells.map(({ id }) => this.queueAt(id)),
      cells[0] as Cell,
    );
  }

  private queueAt(id: string): Queue {
    const queue = this.queues.get(id) ?? new Queue(id);
    this.queues.set(id, queue);
    return queue;
  }
}

export const turnsOf = perClient(() => new Turns());

export function describeTurn(cell: Cell): string {
  return `a turn at ${describeCell(cell)}, which another transaction of this client has ${nestingHint}`;
}
