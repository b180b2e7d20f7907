export function whole(value: number): string {
  return Math.round(value).toLocaleString("en");
}

/** A rare event must not be rounded away. */
export function rate(perSecond: number): string {
  return perSecond > 0 && perSecond < 1 ? perSecond.toFixed(1) : whole(perSecond);
}

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(ms: number | null | undefined): string {
  if (ms === null || ms === undefined) return "–";
  if (ms >= 120_000) return `${whole(ms / 60_000)} min`;
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms.toFixed(ms < 1 ? 2 : ms < 100 ? 1 : 0)} ms`;
}
