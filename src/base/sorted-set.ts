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

  /** The least key that is `bound` or above. */
  atOrAbove(bound: string): string | undefined {
    const run = this.runs[this.runFor(bound)];
    return run?.[position(run, bound)];
  }

  /** The greatest key below `bound`. */
  below(bound: string): string | undefined {
    const index = this.runFor(bound);
    const run = this.runs[index];
    const at = run ? position(run, bound) : 0;
    return at > 0 ? run?.[at - 1] : this.runs[index - 1]?.at(-1);
  }

  private runFor(key: string): number {
    return firstWhere(this.runs, (run) => (run.at(-1) as string) >= key);
  }
}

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
