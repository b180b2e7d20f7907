import { cellOfKey, space } from "../../encoding/cell.js";
import { decodeHead } from "../../encoding/head-record.js";
import { type Head, lockOf } from "../../protocol/head.js";
import type { Store } from "../../store/contract.js";
import type { Kill } from "../wire.js";

interface Written {
  readonly cellId: string;
  readonly head: Head;
}

/** A transfer with both its locks in place. */
interface Locked {
  readonly startTs: number;
  readonly primaryId: string;
  readonly secondaryId: string;
}

/**
 * Kills clients by turns just before and just after their commit point. It goes by the heads that reach the store,
 * both to find that moment and to learn what other clients then did with the locks.
 */
export class Kills {
  readonly all: Kill[] = [];
  private readonly ordered: Kill[] = [];
  private readonly left = new Map<Kill, Locked>();

  /** The next client to reach the moment dies. */
  order(): void {
    const number = this.all.length + 1;
    const kill: Kill = { number, moment: number % 2 ? "after" : "before", outcome: "ordered" };
    this.all.push(kill);
    this.ordered.push(kill);
  }

  /** One client's way to the store. With no `crash`, that client is spared. */
  watch(store: Store, crash?: () => void): Store {
    let locked: Locked | undefined;
    const run: Store["run"] = async (namespace, operations) => {
      const answers = await store.run(namespace, operations);
      if (this.ordered.length + this.left.size === 0) {
        locked = undefined;
        return answers;
      }
      const written = operations.flatMap((operation, at): Written[] => {
        if (operation.kind !== "swap" || !operation.row.startsWith(space.heads)) return [];
        const cell = cellOfKey(operation);
        return typeof answers[at] === "string" ? [{ cellId: cell.id, head: decodeHead(operation.value, cell) }] : [];
      });
      this.noteRecoveries(written);
      const placed = lockedBy(written);
      const committed = committedBy(written, locked);
      const victim = this.ordered[0]?.moment === "before" ? placed : committed;
      locked = placed ?? (committed ? undefined : locked);
      const kill = crash && victim && this.ordered.shift();
      if (kill) {
        crash();
        kill.outcome = "locked";
        this.left.set(kill, victim);
      }
      return answers;
    };
    return { ...store, run };
  }

  private noteRecoveries(written: Written[]): void {
    for (const [kill, { startTs, secondaryId }] of this.left) {
      const freed = written.find(({ cellId, head }) => cellId === secondaryId && !lockOf(head, startTs));
      if (!freed) continue;
      kill.outcome = hasWrite(freed.head, startTs) ? "rolled forward" : "rolled back";
      this.left.delete(kill);
    }
  }
}

function lockedBy(written: Written[]): Locked | undefined {
  const secondary = written.find(({ head }) => head.lock?.primary);
  const startTs = secondary?.head.lock?.startTs ?? 0;
  const primary = written.find((each) => each !== secondary && lockOf(each.head, startTs));
  return primary && secondary && { startTs, primaryId: primary.cellId, secondaryId: secondary.cellId };
}

function committedBy(written: Written[], locked: Locked | undefined): Locked | undefined {
  const head = written.find(({ cellId }) => cellId === locked?.primaryId)?.head;
  return head && !head.lock && head.writes[0]?.startTs === locked?.startTs ? locked : undefined;
}

function hasWrite({ writes }: Head, startTs: number): boolean {
  return writes.some((write) => write.startTs === startTs);
}
