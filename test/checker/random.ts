/** Chance that one seed repeats (SplitMix32). */
export class Random {
  private state: number;

  /** Streams of one seed are unrelated. */
  constructor(seed: number, stream = 0) {
    this.state = mix(mix(seed) + stream);
  }

  /** Uniform in [0, 1). */
  next(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    return (mix(this.state) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Both ends included. */
  integer(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<const T>(items: readonly T[]): T {
    return items[Math.floor(this.next() * items.length)] as T;
  }

  /** `at` is from 0 up to 1. */
  weighted<Name extends string>(weights: Readonly<Partial<Record<Name, number>>>, at = this.next()): Name {
    let total = 0;
    for (const name in weights) total += weights[name] as number;
    let rest = at * total;
    for (const name in weights) {
      rest -= weights[name] as number;
      if (rest < 0) return name;
    }
    throw new Error("every weight is zero");
  }
}

function mix(value: number): number {
  const a = Math.imul(value ^ (value >>> 16), 0x21f0aaad);
  const b = Math.imul(a ^ (a >>> 15), 0x735a2d97);
  return b ^ (b >>> 15);
}
