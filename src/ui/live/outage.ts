import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { readControl } from "../../io/control.js";
import { getControl } from "../../io/known-control.js";
import type { Session } from "../../io/session.js";
import { Poller } from "./poller.js";

const patienceMs = 2000;

/** Gives a function that says at once why a store cannot be read, if so, and looks again for the next call. */
export function outageOf(db: Database): () => string | undefined {
  const probe = new Poller(async () => readEveryStore(sessionOf(db)), 0);
  return () => {
    const { problem, waitedMs } = probe;
    void probe.refresh();
    if (problem) return `The store cannot be read. ${problem}`;
    return waitedMs > patienceMs ? "The store does not answer." : undefined;
  };
}

function readEveryStore(session: Session): Promise<unknown> {
  const placed = [...(session.client.router?.batchers.values() ?? [])].filter(
    (batcher) => batcher !== session.client.batcher,
  );
  const reads = placed.map((batcher) => session.ask((listener) => batcher.send(getControl, listener)));
  return Promise.all([readControl(session), ...reads]);
}
