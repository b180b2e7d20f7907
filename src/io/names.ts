import type { Runtime } from "../base/runtime.js";
import type { Timestamp } from "../protocol/head.js";

/** An older name would shorten the time for which `db.outcome` can answer. */
const maxAgeMs = 30_000;
/** Beyond one for each open transaction. */
const spareNames = 4;

interface Block {
  next: Timestamp;
  readonly last: Timestamp;
  readonly sinceMs: number;
}

/**
 * Timestamps that were reserved earlier, to name transactions that began with a plain reading of the counter. Such a
 * reading is no name, since others have it too. Commits add to the counter anyway, and bring new names along.
 */
export class Names {
  private readonly blocks: Block[] = [];
  /** In the blocks, or on their way. */
  private count = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly open: { readonly size: number },
  ) {}

  /** The oldest that is still good and at or above `least`. */
  take(least: Timestamp): Timestamp | undefined {
    const nowMs = this.runtime.elapsedMs();
    for (let block = this.blocks[0]; block; block = this.blocks[0]) {
      const name = block.next++;
      this.count--;
      if (name === block.last) this.blocks.shift();
      if (name >= least && nowMs - block.sinceMs < maxAgeMs) return name;
    }
    return undefined;
  }

  /** How many names the next addition to the counter should bring. Call `delivered` when it has ended. */
  order(): number {
    const wanted = Math.max(0, this.open.size + spareNames - this.count);
    this.count += wanted;
    return wanted;
  }

  /** With no `last`, the addition failed. */
  delivered(ordered: number, last: Timestamp | undefined): void {
    if (last === undefined) this.count -= ordered;
    else if (ordered > 0) this.blocks.push({ next: last - ordered + 1, last, sinceMs: this.runtime.elapsedMs() });
  }
}
