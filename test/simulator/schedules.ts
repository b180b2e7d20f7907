import type { Step } from "../checker/plan.js";
import { groupSchedules } from "./group-schedules.js";
import { onePhaseSchedules } from "./one-phase-schedules.js";
import { regressions } from "./regressions.js";
import {
  abandoning,
  append,
  async,
  fault,
  fill,
  flush,
  gc,
  get,
  impatient,
  impatientAsync,
  type Line,
  lock,
  locking,
  once,
  outcome,
  put,
  reading,
  remove,
  ring,
  scan,
  script,
  serializable,
  settled,
  startWorker,
  stopWorker,
  surely,
  transaction,
  undone,
  unlocking,
  wait,
  x,
  y,
  z,
} from "./script.js";

const unordered = { ordered: false };
/** No lock expires, and no lease lapses, within the script. */
const longTtl = { lockTtlMs: 3000 };

/** Its owner commits the primary x and dies, with y still locked. */
const halfCommitted = (atMs: number): Line => [
  atMs,
  "A",
  once(append(x), append(y)),
  fault("crash-before", unlocking(y)),
];

/** A has its snapshot, and is frozen past its lease while x is changed and collected. Then it takes `step`. */
const overtaken = (step: Step, change = remove(x)): Line[] => [
  fill,
  [100, "A", once(get(z), get(y), step), fault("pause-after", reading(y), 1500)],
  [200, "B", once(change)],
  [250, "B", once(change)],
  [300, "B", once(change)],
  [1000, "B", gc],
];

/** Races that chance seldom finds, each aimed at one rule. The library must get every one right. */
export const schedules = {
  ...regressions,
  ...onePhaseSchedules,
  ...groupSchedules,

  "two writers of one cell overlap": script([fill, [100, "A", once(append(x), wait(50))], [120, "B", once(append(x))]]),

  "two clients take turns": script([
    fill,
    [100, "A", once(get(x))],
    [150, "B", once(append(x))],
    [200, "A", once(get(x))],
  ]),

  "a prewrite lands after its rollback": script(
    [fill, [100, "A", once(append(x), append(y)), fault("pause-before", locking(x), 400)], [350, "B", once(lock(y))]],
    unordered,
  ),

  "an owner dies just before its commit point": script([
    fill,
    [100, "A", once(append(x), append(y)), fault("crash-before", unlocking(x))],
    [400, "B", once(get(x, y))],
  ]),

  "an owner dies just after its commit point": script([fill, halfCommitted(100), [200, "B", once(get(x, y))]]),

  "the commit point is applied, and the store then goes silent": script([
    fill,
    [100, "A", impatient(append(x), append(y)), fault("outage", unlocking(x), 1000)],
    [200, "B", outcome],
  ]),

  "the commit point is resent, and answered with a mismatch": script([
    fill,
    [100, "A", once(append(x), append(y)), fault("resent", unlocking(x), 5)],
    [200, "B", once(get(x, y))],
  ]),

  "a reader passes an owner that already has its commitTs": script([
    fill,
    [100, "A", once(append(x), append(y)), fault("slow-request", unlocking(x), 60)],
    [130, "B", once(get(x), wait(100), get(y))],
  ]),

  "a client passes a lock, and meets it again after its commit": script([
    fill,
    [100, "A", once(append(x), append(y), flush, wait(100)), fault("crash-before", unlocking(y))],
    [140, "B", once(get(y))],
    [280, "B", once(get(x, y))],
  ]),

  "a reader comes between a prewrite's first try and its second": script(
    [
      fill,
      [100, "A", once(append(x), append(y), wait(30)), fault("slow-request", locking(x), 60, 1)],
      [110, "C", abandoning(lock(y))],
      [110, "C", abandoning(lock(x))],
      [160, "B", once(get(x), wait(100), get(y))],
    ],
    { ordered: true },
  ),

  "one shard takes a prewrite later than another takes the increment": script(
    [
      fill,
      [100, "A", once(append(x), append(y)), fault("slow-request", locking(x), 60)],
      [130, "B", once(get(x), wait(100), get(y))],
    ],
    unordered,
  ),

  "unchanged primaries fill a head": script(
    [
      fill,
      [50, "A", once(get(z), wait(300), append(x))],
      [80, "B", once(append(x))],
      ...[120, 160, 200, 240].map((atMs): Line => [atMs, "B", once(lock(x), append(y))]),
    ],
    { tuning: { headWrites: 2 } },
  ),

  "a younger transaction locks a cell and lets it go": script([
    fill,
    [100, "A", surely(append(x), wait(100))],
    [130, "B", abandoning(lock(x))],
  ]),

  "a fence is raised under a standing lock": script([
    fill,
    [100, "A", surely(lock(x), wait(400), append(x))],
    [130, "B", once(append(x), append(y)), fault("crash-after", locking(y))],
    [400, "C", once(append(y))],
  ]),

  "two serializable transactions each change what the other read": script([
    fill,
    [100, "A", serializable(get(y), append(x), wait(30))],
    [100, "B", serializable(scan, append(y), wait(60))],
  ]),

  "a locking read finds a change to both it and an earlier read": script([
    fill,
    [100, "A", once(get(x), wait(60), lock(y))],
    [120, "B", once(append(x), append(y))],
  ]),

  "a flushed transaction is rolled back, and then reads its own write": script([
    fill,
    [100, "A", once(append(x), append(y), flush, wait(5), get(z), get(y)), fault("pause-after", reading(z), 400)],
    [380, "B", once(lock(y))],
  ]),

  "an async commit is finished while a reader checks its locks": script(
    [
      fill,
      [
        100,
        "A",
        async(append(x), append(y), append(z)),
        fault("slow-request", unlocking(x), 40),
        fault("slow-request", unlocking(z), 150),
      ],
      [120, "B", once(get(z)), fault("slow-request", reading(y), 60)],
    ],
    longTtl,
  ),

  "an async prewrite lands after its primary has expired": script([
    fill,
    [100, "A", async(append(x), append(y)), fault("pause-before", locking(y), 400)],
    [380, "B", once(get(x))],
  ]),

  "an async owner acknowledges and dies": script([
    fill,
    [100, "A", async(append(x), append(y)), fault("crash-before", unlocking(x))],
    [150, "B", once(get(x))],
  ]),

  "an older snapshot meets a write that was recovered since": script([
    fill,
    [100, "A", async(append(x), append(y)), fault("crash-before", unlocking(x))],
    [140, "C", once(wait(200), get(y))],
    [150, "B", once(get(x))],
  ]),

  "every async prewrite lands, and the store then goes silent": script([
    fill,
    [100, "A", impatientAsync(append(x), append(y)), { ...fault("outage", locking(y), 1000), partial: false }],
    [150, "B", once(get(x, y))],
  ]),

  "an async commit upgrades a locking read late": script([
    fill,
    [100, "A", async(lock(x), lock(y), append(x), append(y)), fault("crash-before", /ry\/a \{LOCKED \d+ put/)],
    [400, "B", once(get(x, y))],
  ]),

  "the collector meets an acknowledged async commit": script([
    fill,
    [100, "A", async(append(x), append(y)), fault("crash-before", unlocking(x))],
    [1000, "B", gc],
  ]),

  "the collector meets a secondary of a committed transaction": script([fill, halfCommitted(100), [1000, "B", gc]]),

  "one collector ends its pass over the locks while another begins": script([
    fill,
    [100, "B", gc, fault("slow-reply", /^scan head/, 1200)],
    halfCommitted(500),
    [1000, "C", gc, fault("slow-request", /^scan head/, 1000)],
    [1800, "D", once(get(x, y))],
  ]),

  "the collector meets a fence whose transaction is still on its way": script(
    [
      [100, "A", once(append(x), append(y)), fault("slow-request", locking(x), 1000)],
      [350, "B", abandoning(lock(y))],
      [400, "B", gc],
    ],
    unordered,
  ),

  "a function forgets an await": script([
    fill,
    [100, "A", transaction({ style: "retried", strayWrite: y })(append(x))],
  ]),
  "a function swallows the conflict of a read": script([
    fill,
    [100, "A", async(append(x), append(y)), fault("crash-before", unlocking(x))],
    [150, "B", transaction({ style: "retried", stubborn: true })(get(x), append(z))],
  ]),
  "a savepoint fails": script([fill, [100, "A", once(append(x), undone(append(x), remove(y)), scan)]]),

  "a primary is collected while a reader asks it": script(
    [
      fill,
      [100, "A", once(append(x), append(y)), fault("slow-request", unlocking(y), 1500)],
      [200, "B", once(append(x))],
      [1300, "C", once(get(y)), fault("slow-request", reading(x), 900)],
      [1700, "C", gc],
    ],
    longTtl,
  ),

  "a writer sleeps through a delete and its collection": script([
    fill,
    [100, "A", once(append(x), get(z)), fault("pause-after", reading(z), 1500)],
    [200, "B", once(get(x), remove(x))],
    [1000, "B", gc],
  ]),
  "a read sleeps through a delete and its collection": script(overtaken(get(x))),
  "a scan sleeps through a delete and its collection": script(overtaken(scan)),
  "a read sleeps through the collection of its history": script(overtaken(get(x), append(x)), {
    tuning: { headWrites: 2 },
  }),

  "a refresh sleeps through a delete and its collection": script([
    fill,
    [100, "A", once(get(x), get(z), lock(y)), fault("pause-after", reading(z), 1500)],
    [200, "B", once(remove(x), append(y))],
    [1000, "B", gc],
  ]),

  "an unanswered commit is overwritten and collected": script([
    fill,
    [100, "A", once(append(x)), fault("outage", unlocking(x), 1500)],
    [200, "B", once(append(x))],
    [1000, "B", gc],
  ]),

  "a late duplicate puts back the primary lock of an unanswered commit": script([
    [100, "A", once(append(x)), fault("duplicate", locking(x), 1400), fault("outage", unlocking(x), 1600)],
    [200, "B", once(get(x), remove(x))],
    [1000, "B", gc],
  ]),

  "a late duplicate puts back the lock of an async commit": script([
    [100, "A", async(append(x)), fault("duplicate", locking(x), 1400)],
    [200, "B", once(get(x), remove(x))],
    [1000, "B", gc],
    [1600, "B", once(get(x))],
  ]),

  "a late duplicate puts back a secondary lock": script([
    [100, "A", once(append(x), append(y)), fault("duplicate", locking(y), 1400)],
    [200, "B", once(get(y), remove(y))],
    [1000, "B", gc],
    [1600, "B", once(get(y))],
  ]),

  "the collector meets a long value that only history names": script(
    [
      [0, "S", once(append(x, 100), append(z))],
      [100, "A", once(get(z), wait(900), get(x))],
      ...[200, 240, 280].map((atMs): Line => [atMs, "B", once(append(x))]),
      [350, "B", gc],
    ],
    { tuning: { headWrites: 2, inlineBytes: 50 } },
  ),

  "an observer starts while a writer holds its lock": script([
    [100, "A", once(put(x)), fault("slow-request", unlocking(x), 60)],
    [120, "W", startWorker],
  ]),

  "a worker dies in the middle of a backfill": script(
    [fill, [100, "W", startWorker, fault("crash-before", /^scan head r/)], [500, "V", startWorker]],
    { tuning: { pageRecords: 1 } },
  ),

  "a worker passes the lock of the writer that notified it": script([
    [0, "W", startWorker],
    [100, "A", once(append(x)), fault("slow-request", unlocking(x), 150)],
    [100, "W", once(append(y))],
    [130, "W", once(append(y))],
  ]),

  "a writer commits between a worker's snapshot and its read": script([
    [0, "W", startWorker],
    [100, "W", stopWorker],
    [200, "A", once(append(x)), fault("slow-request", unlocking(x), 80)],
    [220, "W", startWorker, ...[0, 1].map(() => fault("slow-request", reading(x), 120))],
    [250, "B", once(get(x))],
  ]),

  "a writer commits while a handler runs": script([
    fill,
    [100, "W", startWorker, fault("slow-request", /^swap head mirror\/rx\/a|^put progress/, 100)],
    [170, "A", once(append(x))],
  ]),

  "a handler's commit is lost, and the store then goes silent": script([
    fill,
    [
      100,
      "W",
      startWorker,
      fault("late", /^swap head ·\w+\/rx\/a \{put/, 40_000),
      fault("outage", /^get head ·/, 31_000, 3),
    ],
    [32_000, "A", once(get(x))],
  ]),

  "a worker dies after its commit, with the notification still there": script([
    fill,
    [100, "W", startWorker, fault("crash-before", /^remove notifications .*rx/)],
    [500, "V", startWorker],
  ]),

  "a cell is created, deleted and collected while no worker runs": script([
    [0, "W", startWorker],
    [100, "W", stopWorker],
    [150, "A", once(append(x))],
    [200, "A", once(remove(x))],
    [500, "B", gc],
  ]),

  "an async owner dies before it notifies": script([
    [0, "W", startWorker],
    [100, "A", async(append(x)), fault("crash-before", /^put notifications/)],
    [200, "B", once(get(x))],
  ]),

  "a weak notification is seen before its transaction commits": script([
    [0, "W", startWorker, fault("slow-reply", /^put notifications .*due/, 700)],
    [100, "W", once(append(x))],
  ]),

  "a cell is notified weakly while a run for it is under way": script([
    [0, "W", startWorker],
    [100, "W", ring, fault("slow-request", /^put progress/, 200)],
    [200, "A", ring],
  ]),

  "work moves behind the scans of settled": script(
    [
      [0, "W", startWorker],
      [100, "W", stopWorker],
      [150, "A", once(append("rx/b"))],
      [200, "B", settled, { kind: "slow-request", ms: 80, site: /^other/, skip: 0, partial: true }],
      [210, "W", startWorker, fault("slow-request", /^get head relay/, 200)],
    ],
    unordered,
  ),
};
