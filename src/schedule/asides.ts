// A function may read through `db` by mistake, and write what it has read through `tx`. Alone it would then conflict
// with any other writer of that cell. In a group, that read misses the writes of the members before it.
import { AsyncLocalStorage } from "node:async_hooks";
import { Bag } from "../base/bag.js";
import { onePer } from "../base/one-per.js";
import type { Runtime } from "../base/runtime.js";
import type { Cell } from "../encoding/cell.js";

/** Says which cells a reader outside the group may have read. */
type Aside = (cell: Cell) => boolean;

export const anyCell: Aside = () => true;

/** After a suspicion, members are tracked for this long, so that others' reads send few of them away. */
const trackMs = 1000;

/** Tracking slows every promise, so until then a member answers for all reads of the process, through any client. */
interface Suspects {
  readonly running: Bag<Asides>;
  trackUntilMs: number;
}

const suspectsIn = onePer<Runtime, Suspects>(() => ({ running: new Bag(), trackUntilMs: -Infinity }));
const tracked = new AsyncLocalStorage<Asides>();
let trackedMembers = 0;

/** What one member's function may have read outside its group. */
export class Asides {
  private readonly noted: Aside[] = [];
  private readonly suspects: Suspects;
  private readonly slot: number;
  private isTracked: boolean;

  /** `group` counts its reads of the store. */
  constructor(
    private readonly runtime: Runtime,
    private readonly group: { readonly begunReads: number; readonly endedReads: number },
  ) {
    this.suspects = suspectsIn(runtime);
    this.slot = this.suspects.running.add(this);
    this.isTracked = runtime.elapsedMs() < this.suspects.trackUntilMs;
    if (this.isTracked) trackedMembers++;
  }

  during<T>(fn: () => T): T {
    return this.isTracked ? tracked.run(this, fn) : fn();
  }

  /** A read in another context may still be the member's, by way of a queue, unless it was waiting for the store anyway. */
  watch(): (aside: Aside) => void {
    const { endedReads } = this.group;
    const isForeign = this.isTracked && tracked.getStore() !== this;
    return (aside) => {
      if (!isForeign || this.group.begunReads === endedReads) this.noted.push(aside);
    };
  }

  /** Harmless to repeat. */
  end(): void {
    this.suspects.running.remove(this, this.slot);
    if (this.isTracked && --trackedMembers === 0) tracked.disable();
    this.isTracked = false;
  }

  includeAny(cells: () => readonly Cell[]): boolean {
    if (this.noted.length === 0 || !cells().some((cell) => this.noted.some((hasRead) => hasRead(cell)))) return false;
    this.suspects.trackUntilMs = this.runtime.elapsedMs() + trackMs;
    return true;
  }
}

/** For a reader that begins. If any member is running, it gives what to call once the reader has its result. */
export function beginAside(runtime: Runtime): ((aside: Aside) => void) | undefined {
  const { running } = suspectsIn(runtime);
  if (running.size === 0) return undefined;
  const watchers = running.members().map((member) => member.watch());
  return (aside) => {
    for (const note of watchers) note(aside);
  };
}
