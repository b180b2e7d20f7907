// A function may read through `db` by mistake, and write what it has read through `tx`. Alone it would then conflict
// with any other writer of that cell. In a group, that read misses the writes of the members before it.
import { AsyncLocalStorage } from "node:async_hooks";
import { Bag } from "../base/bag.js";
import type { Runtime } from "../base/runtime.js";
import type { Cell } from "../encoding/cell.js";

/** Says which cells a reader outside the group may have read. */
type Aside = (cell: Cell) => boolean;

export const anyCell: Aside = () => true;

/** After a suspicion, members are tracked for this long, so that others' reads send few of them away. */
const trackMs = 1000;

/** Tracking slows every promise, so until then a member answers for all reads of the process, through any client. */
interface Suspects {
  readonly untracked: Bag<Asides>;
  trackUntilMs: number;
}

const byProcess = new WeakMap<Runtime, Suspects>();
const tracked = new AsyncLocalStorage<Asides>();
let trackedMembers = 0;

function suspectsIn(runtime: Runtime): Suspects {
  if (!byProcess.has(runtime)) byProcess.set(runtime, { untracked: new Bag(), trackUntilMs: -Infinity });
  return byProcess.get(runtime) as Suspects;
}

/** What one member's function may have read outside its group. */
export class Asides {
  private readonly noted: Aside[] = [];
  private readonly suspects: Suspects;
  /** Among the untracked. */
  private readonly slot: number | undefined;
  private hasEnded = false;

  constructor(private readonly runtime: Runtime) {
    this.suspects = suspectsIn(runtime);
    if (runtime.elapsedMs() < this.suspects.trackUntilMs) trackedMembers++;
    else this.slot = this.suspects.untracked.add(this);
  }

  during<T>(fn: () => T): T {
    return this.slot === undefined && !this.hasEnded ? tracked.run(this, fn) : fn();
  }

  /** A task that the function has started may go on reading for good. */
  note(aside: Aside): void {
    if (!this.hasEnded) this.noted.push(aside);
  }

  /** Harmless to repeat. */
  end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    if (this.slot !== undefined) this.suspects.untracked.remove(this, this.slot);
    else if (--trackedMembers === 0) tracked.disable();
  }

  includeAny(cells: () => readonly Cell[]): boolean {
    if (this.noted.length === 0 || !cells().some((cell) => this.noted.some((hasRead) => hasRead(cell)))) return false;
    if (this.slot !== undefined) this.suspects.trackUntilMs = this.runtime.elapsedMs() + trackMs;
    return true;
  }
}

/** For a reader that begins. If it may be a member's, this gives what to call once it has its result. */
export function beginAside(runtime: Runtime): ((aside: Aside) => void) | undefined {
  const { untracked } = suspectsIn(runtime);
  const own = trackedMembers > 0 ? tracked.getStore() : undefined;
  if (!own && untracked.size === 0) return undefined;
  const others = untracked.members();
  return (aside) => {
    own?.note(aside);
    for (const member of others) member.note(aside);
  };
}
