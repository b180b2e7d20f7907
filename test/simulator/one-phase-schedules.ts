import {
  abandoning,
  append,
  atomicScript,
  committing,
  fault,
  fill,
  gc,
  get,
  impatient,
  type Line,
  lock,
  locking,
  once,
  put,
  reading,
  remove,
  removeLog,
  retried,
  scan,
  serializable,
  startWorker,
  transaction,
  twoPhase,
  unlocking,
  wait,
  x,
  y,
  z,
} from "./script.js";

const inTwoPhases = transaction({ style: "retried", twoPhase: true });
const slowStep = (ms: number) => fault("slow-request", committing(x), ms);
const overwrites = (...times: number[]) => times.map((atMs): Line => [atMs, "B", once(append(x))]);
const smallHeads = { tuning: { headWrites: 2 } };

/** A's snapshot is a plain reading. It takes a name only after x has been changed, deleted and collected. */
const namedLate = (run: typeof retried) =>
  atomicScript(
    [
      fill,
      [100, "A", run(append(x), get(z)), fault("slow-reply", reading(z), 900)],
      [200, "B", once(get(x), remove(x))],
      [300, "B", gc],
    ],
    { hiddenLeases: true, tuning: { keptHeads: 0 } },
  );

/** Races of commits in one phase, of snapshots that do not increment, and of names. */
export const onePhaseSchedules = {
  "a reader comes before and after a slow step": atomicScript([
    fill,
    [100, "A", once(append(x), append(y)), slowStep(60)],
    [130, "B", once(get(x), wait(100), get(y))],
  ]),
  "an observer is backfilled while a step is on its way": atomicScript([
    [100, "A", once(put(x)), slowStep(200)],
    [120, "W", startWorker],
  ]),
  "an observer is removed while its handler runs": atomicScript([
    fill,
    [100, "W", { kind: "startWorker", concurrency: 1, watchers: ["log"] }, fault("slow-request", /^atomic /, 100)],
    [150, "B", removeLog],
  ]),
  "an owner dies just after its step": atomicScript([
    [0, "W", startWorker],
    [100, "A", once(put(x)), fault("crash-after", committing(x))],
  ]),
  "steps push a snapshot's version into history": atomicScript(
    [fill, [100, "A", once(wait(300), get(x))], ...overwrites(150, 200, 250)],
    smallHeads,
  ),
  "a step would write a locked cell": atomicScript([
    fill,
    [100, "A", twoPhase(append(y), append(x)), fault("slow-request", unlocking(y), 100)],
    [130, "B", once(append(x))],
  ]),
  "a step rests on a cell whose lock has its commitTs": atomicScript([
    fill,
    [90, "B", serializable(wait(40), get(x), append(y))],
    [
      100,
      "A",
      transaction({ style: "manual", twoPhase: true, serializable: true })(get(y), append(x)),
      fault("slow-request", unlocking(x), 100),
    ],
  ]),
  "two steps write one cell": atomicScript([fill, [100, "A", once(append(x), wait(50))], ...overwrites(120)]),
  "two steps each change what the other read": atomicScript([
    fill,
    [100, "A", serializable(get(y), append(x), wait(30))],
    [100, "B", serializable(get(x), append(y), wait(60))],
  ]),
  "two steps each insert into the range that the other read": atomicScript([
    [100, "A", serializable(scan, put(x), wait(30))],
    [100, "B", serializable(scan, put(y), wait(60))],
  ]),
  "a step is resent, and answered with a mismatch": atomicScript([
    fill,
    [100, "A", once(append(x)), fault("resent", committing(x), 5)],
  ]),
  "a step is resent after its write has moved to history": atomicScript(
    [fill, [100, "A", once(append(x)), fault("resent", committing(x), 200)], ...overwrites(150, 180, 210)],
    smallHeads,
  ),
  "a step lands after its owner has given up": atomicScript([fill, [100, "A", impatient(append(x)), slowStep(1500)]]),
  "a step for a fenced cell lands after its owner has given up": atomicScript([
    fill,
    [100, "A", impatient(wait(400), append(x)), slowStep(1500)],
    [120, "B", twoPhase(append(x)), fault("crash-before", unlocking(x))],
    [400, "C", abandoning(lock(x))],
  ]),
  "two clients read the counter alike, and write one cell": atomicScript([
    fill,
    [100, "A", retried(append(x), wait(20))],
    [100, "B", retried(append(x), wait(40))],
  ]),
  "two clients use the names that their steps brought": atomicScript([
    fill,
    ...[100, 120].map((atMs): Line => [atMs, "A", retried(append(y))]),
    ...[110, 130].map((atMs): Line => [atMs, "B", retried(append(z))]),
    ...[200, 300, 400, 500].flatMap((atMs) =>
      ["A", "B"].map((client): Line => [atMs, client, retried(append(x), wait(10))]),
    ),
  ]),
  "two clients take turns, and read the counter": atomicScript([
    fill,
    [100, "A", retried(get(x))],
    ...overwrites(150),
    [200, "A", retried(get(x))],
  ]),
  "a step is named after a delete and its collection": namedLate(retried),
  "a lock is named after a delete and its collection": namedLate(inTwoPhases),
  "the safe point passes a name, and not its snapshot": atomicScript(
    [
      [100, "A", inTwoPhases(put(y))],
      [200, "B", gc],
      [300, "A", inTwoPhases(append(x, 100)), fault("slow-request", locking(x), 400)],
    ],
    { hiddenLeases: true, tuning: { inlineBytes: 50 } },
  ),
};
