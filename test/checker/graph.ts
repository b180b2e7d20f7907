import { bisect } from "./bisect.js";

export interface Edge<Reason> {
  from: number;
  to: number;
  /** None if it only says that time passes. */
  reason: Reason | undefined;
}

/** "Happens before" among events, some of which are known to lie before or after moments of real time. */
export class Graph<Reason> {
  private readonly outgoing: Edge<Reason>[][] = [];
  private readonly lowerBounds: { time: number; event: number }[] = [];
  private readonly upperBounds: { time: number; event: number }[] = [];

  addEvent(notBefore: number, notAfter: number): number {
    const event = this.outgoing.push([]) - 1;
    this.lowerBounds.push({ time: notBefore, event });
    if (notAfter < Infinity) this.upperBounds.push({ time: notAfter, event });
    return event;
  }

  addEdge(from: number, to: number, reason?: Reason): void {
    this.outgoing[from]?.push({ from, to, reason });
  }

  /** A short cycle, if there is any. Call it once, when the graph is complete. */
  findCycle(): Edge<Reason>[] | undefined {
    const events = this.outgoing.length;
    this.addTimeline();
    const loop = this.anyCycle();
    if (!loop) return undefined;
    const cycles = loop
      .filter((node) => node < events)
      .slice(0, 8)
      .map((event) => this.shortestCycleThrough(event));
    const reasons = (cycle: Edge<Reason>[]) => cycle.filter(({ from }) => from < events).length;
    return cycles.sort((a, b) => reasons(a) - reasons(b) || a.length - b.length)[0];
  }

  /** A chain of moments stands for the quadratically many pairs that real time orders. Equal times order nothing. */
  private addTimeline(): void {
    const first = this.outgoing.length;
    const moments = this.lowerBounds.sort((a, b) => a.time - b.time);
    for (const [index, { event }] of moments.entries()) {
      this.outgoing.push([]);
      this.addEdge(first + index, event);
      if (index > 0) this.addEdge(first + index - 1, first + index);
    }
    for (const { time, event } of this.upperBounds) {
      const index = bisect(moments, (moment) => moment.time > time);
      if (index < moments.length) this.addEdge(event, first + index);
    }
  }

  private anyCycle(): number[] | undefined {
    const followed = new Uint32Array(this.outgoing.length);
    const onPath = new Uint8Array(this.outgoing.length);
    for (let root = 0; root < this.outgoing.length; root++) {
      const path = [root];
      for (let node = path.at(-1); node !== undefined; node = path.at(-1)) {
        onPath[node] = 1;
        const edge = this.outgoing[node]?.[followed[node] as number];
        if (!edge) onPath[path.pop() as number] = 0;
        else if (onPath[edge.to]) return path.slice(path.indexOf(edge.to));
        else {
          followed[node] = (followed[node] as number) + 1;
          path.push(edge.to);
        }
      }
    }
    return undefined;
  }

  private shortestCycleThrough(start: number): Edge<Reason>[] {
    const reachedBy = new Map<number, Edge<Reason>>();
    const queue = [start];
    for (const node of queue) {
      if (reachedBy.has(start)) break;
      for (const edge of this.outgoing[node] ?? []) {
        if (reachedBy.has(edge.to)) continue;
        reachedBy.set(edge.to, edge);
        queue.push(edge.to);
      }
    }
    const cycle: Edge<Reason>[] = [];
    do cycle.push(reachedBy.get(cycle.at(-1)?.from ?? start) as Edge<Reason>);
    while (cycle.at(-1)?.from !== start);
    return cycle.reverse();
  }
}
