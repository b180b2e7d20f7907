import type { Cell } from "../encoding/cell.js";

export interface Turn {
  /** Resolves when everyone who asked earlier for any of its cells has left. */
  readonly granted: Promise<void>;
  /** Ends the turn, or the wait for it. Harmless to repeat. */
  leave(): void;
}

interface Place {
  /** Its queues in which someone is ahead. */
  behind: number;
  grant(): void;
}

/**
 * Queues this client's transactions for hot cells, so that one of them at a time competes in the store.
 * A transaction joins all its queues at once, and only while it holds no lock, so they cannot deadlock.
 */
export class Turns {
  private readonly queues = new Map<string, Place[]>();

  take(cells: readonly Cell[]): Turn {
    const ids = cells.map((cell) => cell.id);
    const place = { behind: 0 } as Place;
    const granted = new Promise<void>((resolve) => {
      place.grant = resolve;
    });
    for (const id of ids) {
      const queue = this.queues.get(id) ?? [];
      if (queue.push(place) > 1) place.behind++;
      this.queues.set(id, queue);
    }
    if (place.behind === 0) place.grant();
    return {
      granted,
      leave: () => {
        for (const id of ids.splice(0)) this.leave(id, place);
      },
    };
  }

  private leave(id: string, place: Place): void {
    const queue = this.queues.get(id) ?? [];
    const index = queue.indexOf(place);
    queue.splice(index, 1);
    const [next] = queue;
    if (!next) this.queues.delete(id);
    else if (index === 0 && --next.behind === 0) next.grant();
  }
}
