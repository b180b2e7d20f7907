import { hash } from "node:crypto";

/** A key's slot holds 128 bits of its SHA-256, and then its line. */
const digestWords = 4;
const slotWords = digestWords + 1;

/** Finds repeated keys in under 80 bytes a row, off the heap, however long the keys are. */
export class SeenKeys {
  private slots = new Uint32Array(1024 * slotWords);
  private count = 0;
  private readonly entry = new Uint32Array(slotWords);

  /** Gives the line on which the key was seen before, or 0. */
  add(key: string, line: number): number {
    if (2 * ++this.count * slotWords > this.slots.length) this.grow();
    const digest = hash("sha256", key, "buffer");
    for (let word = 0; word < digestWords; word++) this.entry[word] = digest.readUInt32LE(4 * word);
    this.entry[digestWords] = line;
    return this.place(this.entry);
  }

  private place(entry: Uint32Array): number {
    const { slots } = this;
    for (let at = ((entry[0] as number) * slotWords) % slots.length; ; at = (at + slotWords) % slots.length) {
      const line = slots[at + digestWords] as number;
      if (line === 0) slots.set(entry, at);
      if (entry.every((word, index) => index === digestWords || word === slots[at + index])) return line;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Uint32Array(2 * old.length);
    for (let at = 0; at < old.length; at += slotWords) {
      if (old[at + digestWords] !== 0) this.place(old.subarray(at, at + slotWords));
    }
  }
}
