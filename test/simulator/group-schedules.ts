import type { Plan } from "../checker/plan.js";
import type { Action, Fault } from "./scenario.js";
import {
  append,
  atomicScript,
  committing,
  fault,
  fill,
  get,
  type Line,
  once,
  put,
  scan,
  startWorker,
  x,
  y,
} from "./script.js";

type Member = Partial<Plan>;

/** Three or four want x at once. The first wins, and the others run again as a group, in this order. */
function burst(members: Member[], ...faults: Fault[]): Line[] {
  return [{}, ...members].map((member, at): Line => {
    const action: Action = { kind: "transaction", plan: { style: "retried", steps: [append(x)], ...member } };
    return at === 1 ? [100, "A", action, ...faults] : [100, "A", action];
  });
}

const atGroupStep = (kind: Fault["kind"], ms: number) => fault(kind, committing(x), ms, 1);
const reads: Member = { rerun: { steps: [get(x)] } };
const throws: Member = { rerun: { steps: [append(x)], abandon: true } };
const brief: Member = { timeoutMs: 1000 };

/** Another client changes x before the group's step lands. */
const losing = (...members: Member[]) =>
  atomicScript([fill, ...burst(members, atGroupStep("slow-request", 60)), [130, "B", once(append(x))]]);

const fickleRing: Action = { kind: "ring", row: "x", marks: false, writes: false, scribbles: true, fickle: true };

/** Races of transactions that commit as a group. */
export const groupSchedules = {
  "members read what earlier ones wrote": atomicScript([fill, ...burst([{}, {}])]),
  "a member scans what an earlier one wrote": atomicScript([
    fill,
    ...burst([{}, { rerun: { steps: [scan, append(x)] } }]),
  ]),
  "a member writes and throws": atomicScript([fill, ...burst([throws, { rerun: { steps: [put(y)] } }])]),
  "a group loses, with a member that only read": losing({}, reads),
  "a group loses, with a member that threw": losing({}, throws),
  "a group loses, beside calls with maxAttempts": losing({ maxAttempts: 9 }, { maxAttempts: 9 }),
  "a cell that a member read changes before its group commits": atomicScript([
    fill,
    ...burst([{}, { rerun: { steps: [get(y), append(x)] } }], atGroupStep("slow-request", 90)),
    [130, "B", once(append(y))],
    [160, "C", once(get(x, y))],
  ]),
  "a group's step is applied, and the store then goes silent": atomicScript([
    fill,
    ...burst([brief, {}, throws], atGroupStep("outage", 1500)),
  ]),
  "a member is cancelled as its group's step goes out": atomicScript([
    fill,
    ...burst([{}, {}], atGroupStep("cancel", 0)),
  ]),
  "members only notify": atomicScript([
    [0, "W", startWorker],
    ...["x", "y", "z"].map((row): Line => [100, "A", { ...fickleRing, row }]),
  ]),
};
