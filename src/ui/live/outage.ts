import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { readControl } from "../../io/control.js";
import { Poller } from "./poller.js";

const patienceMs = 2000;

/** Gives a function that says at once why the store cannot be read, if so, and looks again for the next call. */
export function outageOf(db: Database): () => string | undefined {
  const probe = new Poller(async () => readControl(sessionOf(db)), 0);
  return () => {
    const { problem, waitedMs } = probe;
    void probe.refresh();
    if (problem) return `The store cannot be read. ${problem}`;
    return waitedMs > patienceMs ? "The store does not answer." : undefined;
  };
}
