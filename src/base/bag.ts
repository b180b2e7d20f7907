/**
 * A collection for members that come and go all the time. A long-lived `Set` would keep those that have left
 * reachable from its old tables until the next full garbage collection, with everything that they refer to.
 */
export class Bag<Member> {
  private readonly slots: (Member | undefined)[] = [];
  private readonly free: number[] = [];

  get size(): number {
    return this.slots.length - this.free.length;
  }

  /** Gives a way to take the member out, which says whether it was still in. */
  add(member: Member): () => boolean {
    let slot = this.free.pop() ?? this.slots.length;
    this.slots[slot] = member;
    return () => {
      if (slot < 0) return false;
      this.slots[slot] = undefined;
      this.free.push(slot);
      slot = -1;
      return true;
    };
  }

  members(): Member[] {
    return this.slots.filter((member) => member !== undefined);
  }
}
