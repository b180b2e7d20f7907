// A function may read through `db` by mistake, and write what it has read through `tx`. Alone it would then conflict
// with any other writer of that cell. In a group, that read misses the writes of the members before it.
import { Bag } from "../base/bag.js";
import type { Runtime } from "../base/runtime.js";
import type { Cell } from "../encoding/cell.js";
import type { Client } from "../io/client.js";

/** Says which cells a reader outside the group may have read. */
export type Aside = (cell: Cell) => boolean;

export const anyCell: Aside = () => true;

const byProcess = new WeakMap<Runtime, Bag<Aside[]>>();

/** A list for each member whose function is running in this process, since it may read through any client there. */
export function asidesOf({ runtime }: Client): Bag<Aside[]> {
  return byProcess.get(runtime) ?? (byProcess.set(runtime, new Bag()).get(runtime) as Bag<Aside[]>);
}

/** For a reader that begins. If any member is running, it gives what to call once the reader has its result. */
export function beginAside(client: Client): ((aside: Aside) => void) | undefined {
  const running = asidesOf(client);
  if (running.size === 0) return undefined;
  const lists = running.members();
  return (aside) => {
    for (const list of lists) list.push(aside);
  };
}
