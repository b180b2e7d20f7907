import { setRecent } from "../base/recent.js";

/** Of those that fail. */
export const rememberedCells = 1024;

/** How often each cell has failed in a row in one worker. The count in a notification starts again with each change. */
export class Streaks {
  /** The one that failed longest ago comes first. */
  private readonly counts = new Map<string, number>();

  /** Gives the new count. */
  failed(cellId: string): number {
    const count = (this.counts.get(cellId) ?? 0) + 1;
    setRecent(this.counts, cellId, count, rememberedCells);
    return count;
  }

  end(cellId: string): void {
    this.counts.delete(cellId);
  }
}
