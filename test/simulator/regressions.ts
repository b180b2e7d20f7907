import {
  append,
  fault,
  gc,
  lock,
  once,
  outcome,
  put,
  reading,
  remove,
  script,
  startWorker,
  undone,
  wait,
  x,
  y,
  z,
} from "./script.js";

/** Schedules that the library once got wrong, shrunk from the seeds that found them. */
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
};
