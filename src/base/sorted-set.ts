const maxRunLength = 512;

/** Strings in the order of `<`, kept in short runs so that a change moves few of them. */
export class SortedSet {
  private readonly runs: string[][] = [];

  /** `key` must not be in the set. */
  add(key: string): void {
    const index = Math.min(this.runFor(key), this.runs.length - 1);
    const run = this.runs[index];
    if (!run) {
      this.runs.push([key]);
      return;
    }
    run.splice(position(run, key), 0, key);
    if (run.length > maxRunLength) this.runs.splice(index + 1, 0, run.splice(maxRunLength / 2));
  }

  /** `key` must be in the set. */
  delete(key: string): void {
    const index = this.runFor(key);
    const run = this.runs[index];
    run?.splice(position(run, key), 1);
    if (run?.length === 0) this.runs.splice(index, 1);
  }

  /** Up to `limit` keys of [low, high), from one end. */
  between(low: string, high: string, limit: number, reverse: boolean): string[] {
    const keys: string[] = [];
    const step = reverse ? -1 : 1;
    let index = Math.min(this.runFor(reverse ? high : low), this.runs.length - 1);
    let run = this.runs[index];
    let at = run && (reverse ? position(run, high) - 1 : position(run, low));
    while (run && at !== undefined) {
      for (; at >= 0 && at < run.length; at += step) {
        const key = run[at] as string;
        if (key < low || key >= high || keys.length === limit) return keys;
        keys.push(key);
      }
      index += step;
      run = index >= 0 ? this.runs[index] : undefined;
      at = run && (reverse ? run.length - 1 : 0);
    }
    return keys;
  }

  /** The first run whose last key is `key` or above. */
  private runFor(key: string): number {
    return firstWhere(this.runs, (run) => (run.at(-1) as string) >= key);
  }
}

/** How many of the run's keys are below `key`. */
function position(run: string[], key: string): number {
  return firstWhere(run, (other) => other >= key);
}

function firstWhere<T>(items: T[], holds: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle] as T)) high = middle;
    else low = middle + 1;
  }
  return low;
}
