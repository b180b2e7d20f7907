/**
 * A collection for members that come and go all the time. A long-lived `Set` would keep those that have left
 * reachable from its old tables until the next full garbage collection, with everything that they refer to.
 * That nearly halves the rate of the benchmark `ycsb-c`.
 */
export class Bag<Member> {
  private readonly slots: (Member | undefined)[] = [];
  private readonly free: number[] = [];

  get size(): number {
    return this.slots.length - this.free.length;
  }

  /** Gives the member's slot. */
  add(member: Member): number {
    const slot = this.free.pop() ?? this.slots.length;
    this.slots[slot] = member;
    return slot;
  }

  /** Says whether the member was still in. */
  remove(member: Member, slot: number): boolean {
    if (this.slots[slot] !== member) return false;
    this.slots[slot] = undefined;
    this.free.push(slot);
    return true;
  }

  takeAll(): Member[] {
    const members = this.members();
    this.slots.length = this.free.length = 0;
    return members;
  }

  members(): Member[] {
    return this.slots.filter((member) => member !== undefined);
  }
}
