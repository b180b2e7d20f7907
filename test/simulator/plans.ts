import { cellsOf, drawPlan, type Mix, type Plan, type Step } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { scanAll, someCells } from "./cells.js";
import type { Audit, Climate } from "./climate.js";
import { drawSleeper } from "./sleepers.js";

export function drawTransaction(random: Random, climate: Climate, holdMs: () => number, isLead: boolean): Plan {
  const { mix, gapMs } = climate;
  const plan = drawPlan(random, mix);
  const writes = plan.style === "manual" || plan.style === "retried";
  const isFree = !writes || random.chance(climate.freedom);
  const steps = isFree ? plan.steps : drawPlainSteps(random, climate, drawCells(random, climate, isLead));
  if (!isFree && random.chance(climate.reading)) steps.unshift(drawRead(random, mix));
  if (random.chance(isLead ? climate.waiting : climate.waiting * climate.othersWaiting)) {
    const wait: Step = { kind: "wait", ms: holdMs() };
    const cells = someCells(random, mix, 1);
    const [cell] = cells;
    if (writes && random.chance(climate.roaming))
      steps.splice(0, steps.length, ...drawSleeper(random, climate, holdMs()));
    else if (writes && random.chance(climate.holding)) {
      const first = random.pick<Step[]>([[{ kind: "lock", cell }], [{ kind: "append", cell }, { kind: "flush" }]]);
      steps.splice(0, random.chance(0.6) ? steps.length : 0, ...first, wait, { kind: "append", cell });
    } else if (writes && mix.steps.lock > 0 && random.chance(climate.lagging)) {
      const meanwhile: Step[] = [{ kind: "lock", cell: someCells(random, mix, 1)[0] }];
      steps.splice(0, steps.length, {
        kind: "get",
        cells,
        meanwhile,
        lagMs: Math.ceil(holdMs() * (0.6 + 0.3 * random.next())),
      });
    } else if (random.chance(0.6)) steps.splice(0, random.integer(0, steps.length - 1), { kind: "get", cells }, wait);
    else steps.splice(random.integer(1, steps.length), 0, wait);
  }
  // What it sees in the end shows whether its own writes took effect.
  if (isFree && random.chance(0.4)) steps.push(scanAll(mix));
  const timeoutMs = random.chance(climate.impatience) ? random.pick([0.2, 0.5, 2]) * gapMs : undefined;
  const strayWrite = writes && random.chance(0.02) ? someCells(random, mix, 1)[0] : undefined;
  const leak = writes && random.chance(mix.steps.savepoint / 60) ? someCells(random, mix, 1)[0] : undefined;
  // One that waits is likely to meet a conflict in its function, and so to mishandle it.
  const isCareless = plan.style === "retried" && steps.some(({ kind }) => kind === "wait") && random.chance(0.6);
  return {
    ...plan,
    ...(isCareless && random.pick([{ wraps: true }, { stubborn: true }])),
    steps,
    timeoutMs,
    strayWrite,
    leak,
    twoPhase: plan.twoPhase || (isLead && random.chance(climate.leadLocks)),
  };
}

/** One of several that a client starts at once. It writes a cell that the others want, and may then change its mind. */
export function drawMember(random: Random, climate: Climate): Plan {
  const { mix } = climate;
  const [hot] = cellsOf(mix);
  const any = () => someCells(random, mix, 1)[0];
  const change = (cell: string): Step => ({ kind: random.pick(["append", "append", "append", "put", "delete"]), cell });
  const steps: Step[] = [
    ...(random.chance(Math.max(0.5, climate.reading)) ? [drawRead(random, mix)] : []),
    change(hot),
  ];
  if (random.chance(0.4)) steps.push(change(any()));
  const look: Step = { kind: "get", cells: [hot, any()] };
  const reruns = {
    same: () => undefined,
    throws: () => ({ steps: [look, ...steps], abandon: true }),
    reads: () => ({ steps: [look, drawRead(random, mix)] }),
    strays: () => ({ steps: [look, change(any())] }),
    dawdles: () => ({
      steps: steps.toSpliced(random.integer(0, steps.length), 0, { kind: "wait", ms: random.pick([1, 1, 3, 10]) }),
    }),
    locks: () => ({ steps: [...steps, random.pick<Step>([{ kind: "lock", cell: any() }, { kind: "flush" }])] }),
    anything: () => ({ steps: drawPlan(random, mix).steps }),
  } satisfies Record<string, () => Plan["rerun"]>;
  const rerun =
    reruns[random.weighted({ same: 8, throws: 3, reads: 3, strays: 2, dawdles: 1.5, locks: 0.7, anything: 1 })]();
  return {
    ...drawPlan(random, { ...mix, styles: { retried: 1, manual: 0, snapshot: 0, past: 0 } }),
    // Those whose first runs are alike lose together, and so come in one group.
    ...(random.chance(0.6) ? { steps: [{ kind: "append", cell: hot }], rerun: rerun ?? { steps } } : { steps, rerun }),
    maxAttempts: random.chance(0.12) ? random.pick([2, 5, 5]) : undefined,
    // The library keeps one with less patience out of groups.
    timeoutMs: random.chance(climate.impatience) ? 1000 : undefined,
    strayWrite: random.chance(0.03) ? any() : undefined,
  };
}

function drawRead(random: Random, mix: Mix): Step {
  if (random.chance(0.12))
    return {
      ...scanAll(mix),
      reverse: random.chance(0.5),
      limit: random.integer(1, 2),
      paged: random.chance(0.6),
    } as Step;
  return random.chance(0.4) ? scanAll(mix) : { kind: "get", cells: someCells(random, mix, random.pick([1, 3])) };
}

function drawCells(
  random: Random,
  { mix, hasHub, reading, burst, leadSpans, othersSpan }: Climate,
  isLead: boolean,
): string[] {
  if (random.chance(isLead ? leadSpans : othersSpan)) return someCells(random, mix, 4);
  // A write to the hot cell would only make the group lose.
  if (burst > 1 && random.chance(0.7)) return [random.pick(cellsOf(mix).slice(1)) ?? cellsOf(mix)[0]];
  if (!hasHub) return someCells(random, mix, random.pick(isLead && !reading ? [1, 2, 2, 3, 3] : [1, 1, 2]));
  const [hub, ...others] = cellsOf(mix);
  return random.chance(0.6) ? [hub, random.pick(others)] : [random.pick(others), hub];
}

/** One step for each of a few cells. */
function drawPlainSteps(random: Random, { mix, hasHub }: Climate, cells: string[]): Step[] {
  const { get, append, put, delete: erase, lock } = mix.steps;
  const weights = { get: get / 3, append, put, delete: erase, lock };
  return cells.map((cell): Step => {
    const kind = random.weighted(hasHub && cell !== cellsOf(mix)[0] ? ({ append: 1 } as typeof weights) : weights);
    if (kind === "get") return { kind, cells: [cell] };
    if (kind === "lock" || kind === "delete") return { kind, cell };
    const bytes = random.chance(mix.long) ? mix.longBytes : undefined;
    return { kind, cell, bytes, locking: kind === "append" && random.chance(mix.locking) };
  });
}

/** A snapshot that reads some cells now and some later, and goes on after an error. */
export function drawAudit(random: Random, { mix, audits }: Climate, holdMs: () => number): Plan {
  const one = (): Step => ({ kind: "get", cells: someCells(random, mix, 1) });
  const each = () => someCells(random, mix, 4).map((cell): Step => ({ kind: "get", cells: [cell] }));
  const all = () => random.pick<Step>([scanAll(mix), { kind: "get", cells: someCells(random, mix, 4) }]);
  const wait = (share = 1): Step => ({ kind: "wait", ms: Math.ceil(share * holdMs()) });
  const shapes: Record<Audit, () => Step[]> = {
    one: () => [one()],
    all: () => (random.chance(0.5) ? [all()] : [one(), all()]),
    twice: () => [random.pick([one, all])(), wait(), all()],
    late: () => [wait(), ...each(), scanAll(mix)],
    often: () => [0.5, 0.2, 0.2, 0.2].flatMap((share) => [wait(share), one()]),
  };
  return { style: random.chance(0.07) ? "past" : "snapshot", stubborn: true, steps: shapes[random.weighted(audits)]() };
}

/** Writes the first few cells, so that a run does not spend its time on absent ones. */
export function fill({ mix }: Climate): Plan {
  const bytes = mix.long > 0 ? mix.longBytes : undefined;
  return {
    style: "manual",
    steps: cellsOf(mix)
      .slice(0, 4)
      .map((cell) => ({ kind: "put", cell, bytes })),
  };
}

/** Makes garbage: it deletes or overwrites some cells. */
export function drawChurn(random: Random, { mix, deleting }: Climate): Plan {
  const cells = someCells(random, mix, random.pick([1, 3]));
  return { style: "retried", steps: cells.map((cell) => ({ kind: random.chance(deleting) ? "delete" : "put", cell })) };
}
