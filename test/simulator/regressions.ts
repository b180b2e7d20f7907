import { append, fault, lock, once, put, reading, script, undone, wait, x, y, z } from "./script.js";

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
};
