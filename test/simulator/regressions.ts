import type { Action } from "./scenario.js";
import {
  abandoning,
  append,
  async,
  fault,
  fill,
  flush,
  gc,
  get,
  lock,
  locking,
  once,
  outcome,
  overlap,
  put,
  reading,
  remove,
  removeLog,
  retried,
  script,
  startWorker,
  surely,
  transaction,
  undone,
  unlocking,
  wait,
  x,
  y,
  z,
} from "./script.js";

const logOnly: Action = { kind: "startWorker", concurrency: 1, watchers: ["log"] };

/** Schedules that the library, or the recorder, once got wrong. */
export const regressions = {
  "a transaction that lost its primary locks it again, after its ledger was packed": script(
    [
      [0, "S", once(append(x), append(z))],
      [
        100,
        "A",
        once(undone(put(x), lock(x)), lock(y), wait(350), lock(z), lock(x)),
        fault("slow-request", reading(x), 600, 1),
      ],
      [380, "B", once(append(x), append(z))],
    ],
    { tuning: { keptHeads: 1 } },
  ),

  "a processed delete and its ack are collected between a worker's two reads": script([
    [0, "W", startWorker],
    [100, "W", once(append(x))],
    [300, "W", once(remove(x)), fault("pause-before", /^remove notifications/, 600)],
    [600, "V", startWorker, ...[0, 1].map(() => fault("slow-request", /^get head ·/, 1500))],
    [1200, "B", gc],
    [1500, "B", gc],
    [2200, "B", outcome],
  ]),

  "a locking read moves the snapshot inside a savepoint that is undone": script([
    [100, "A", once(get(x), wait(60), undone(put(z), lock(y)), get(y))],
    [120, "B", once(append(y))],
  ]),

  "an async owner locks a cell again after it was recovered, deleted and collected": script(
    [
      [100, "A", async(append(x), append(y)), fault("outage", locking(y), 1500)],
      [300, "B", retried(get(x, y), remove(y))],
      [1000, "B", gc],
      [3000, "B", once(get(y))],
    ],
    { ordered: false },
  ),

  "a read is not awaited until a later write is flushed": script(
    [
      [0, "S", once(append(x), append(y))],
      [
        100,
        "A",
        once(put(z), flush, get(x), overlap(get(x), put(x), flush), overlap({ kind: "getRow", row: "ry" }, put(y))),
      ],
    ],
    { ordered: true },
  ),

  "a row delete is not awaited until a later savepoint has failed": script([
    [0, "S", once(append(x))],
    [100, "A", once(overlap({ kind: "deleteRow", row: "rx" }, undone(put(x), wait(20))), get(x))],
  ]),

  "an observer is removed before the reply to its registration comes": script([
    [0, "S", once(append(x))],
    [100, "W", startWorker, fault("slow-reply", /^swap control/, 1200)],
    [200, "V", startWorker],
    [500, "B", removeLog],
  ]),

  "an observer is removed before its run has locked the ack": script([
    [0, "S", once(append(x))],
    [100, "W", logOnly, fault("slow-request", /^create head ·/, 100)],
    [150, "B", removeLog],
  ]),

  "an observer is removed before its run reaches the commit point": script([
    [0, "S", once(append(x))],
    [100, "W", logOnly, fault("slow-request", /^swap head ·\w+\/rx\/a \{put/, 100)],
    [150, "B", removeLog],
  ]),

  "a snapshot reads history that outlasts the mark of a recovery": script(
    [
      [0, "S", once(append(x))],
      [100, "A", async(append(x)), fault("crash-before", unlocking(x))],
      [150, "B", once(wait(650), get(x))],
      [200, "C", retried(append(x))],
      [400, "C", gc, fault("slow-request", /^scan history/, 300)],
    ],
    { tuning: { headWrites: 2 }, hiddenLeases: true },
  ),

  "a head spills twice behind one unchanged primary": script(
    [
      [0, "S", once(append(x))],
      [50, "A", once(lock(x), append(y)), fault("crash-before", unlocking(y))],
      [100, "B", once(lock(x), append(z))],
      [150, "B", once(lock(z), lock(x), append(z))],
      [200, "B", once(append(x))],
    ],
    { tuning: { headWrites: 2 } },
  ),

  "a lock is placed after a longer wait than it lives": script([
    [0, "A", abandoning(lock(x), wait(400))],
    [50, "B", surely(lock(x), wait(60), append(x))],
    [420, "C", abandoning(lock(x))],
  ]),

  "a lock is put back, and a pass then finds it damaged": script([
    [100, "A", once(append(x), append(y)), fault("duplicate", locking(y), 1400)],
    [200, "B", once(get(y), remove(y))],
    [1000, "B", gc],
    [1600, "G", { kind: "gc", keepMs: 0, meetsDamage: true }],
    [2200, "B", once(get(y))],
  ]),

  "a lock is put back while damage holds up another of its transaction": script([
    [
      100,
      "A",
      once(append(x), append(y), append(z)),
      fault("duplicate", locking(y), 1400),
      fault("crash-before", unlocking(z)),
    ],
    [200, "B", once(get(y), remove(y))],
    [1000, "G", { kind: "gc", keepMs: 0, meetsDamage: true }],
    [2200, "B", once(get(y))],
  ]),

  "the lock of a long value comes late, while damage holds up its async commit": script(
    [
      [
        100,
        "A",
        async(append(x), append(y, 100)),
        fault("pause-before", locking(y), 1400),
        fault("crash-before", unlocking(x)),
      ],
      [1000, "G", { kind: "gc", keepMs: 0, meetsDamage: true }],
      [2200, "B", once(get(y))],
    ],
    { tuning: { inlineBytes: 64 } },
  ),

  "a function wraps the conflict of a flush": script([
    fill,
    [100, "A", transaction({ style: "retried", wraps: true })(append(x), wait(40), flush)],
    [120, "B", once(append(x))],
  ]),
  "two dead async transactions each lack the other's primary": script([
    [100, "A", async(append(x), append(y)), fault("crash-before", locking(y))],
    [130, "B", async(append(y), append(x)), fault("crash-before", unlocking(y))],
    [600, "C", surely(get(x, y))],
  ]),
};
