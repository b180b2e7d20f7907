import type { Database } from "../../api/database.js";
import { clientsRow } from "../../encoding/keys.js";
import type { Work } from "../../encoding/presence-record.js";
import type { ClientView } from "../wire.js";
import { readPresent } from "./presence.js";

/** A client takes its lease away when it has nothing to report. It stays listed for this long. */
const keptMs = 60_000;

interface Report {
  /** By the client's own clock. */
  readonly wallMs: number;
  readonly work: Work;
  /** With no news for this long, the client is idle or dead, though its lease still stands. */
  readonly quietMs: number;
}

interface Known extends Report {
  readonly view: ClientView;
  readonly seenMs: number;
}

/** Every client of a store that is at work, from the counters in its lease. A rate spans its last two reports. */
export class Clients {
  private known = new Map<string, Known>();

  constructor(private readonly db: Database) {}

  async read(): Promise<ClientView[]> {
    const { name: ownName, runtime } = this.db.client;
    const reports = new Map<string, Report>();
    for (const [name, last] of this.known)
      if (performance.now() - last.seenMs < keptMs) reports.set(name, { ...last, quietMs: 0 });
    for (const [name, { wallMs, lifeMs, work }] of await readPresent(this.db, clientsRow))
      if (work) reports.set(name, { wallMs, work, quietMs: lifeMs / 3 });
    const own = this.db.stats();
    if (own.commits > 0) reports.set(ownName, { wallMs: runtime.wallMs(), work: own, quietMs: Infinity });
    this.known = new Map([...reports].map(([name, report]) => [name, this.compare(name, report)]));
    return [...this.known.values()].map(({ view }) => view).sort((a, b) => a.name.localeCompare(b.name));
  }

  private compare(name: string, report: Report): Known {
    const { wallMs, work, quietMs } = report;
    const last = this.known.get(name);
    const seenMs = last?.wallMs === wallMs ? last.seenMs : performance.now();
    if (last?.wallMs === wallMs && performance.now() - seenMs < quietMs) return last;
    const rate = (counter: keyof Work): number =>
      last && wallMs > last.wallMs ? (1000 * (work[counter] - last.work[counter])) / (wallMs - last.wallMs) : 0;
    const view = {
      name,
      isThisProcess: name === this.db.client.name,
      commits: work.commits,
      conflicts: work.conflicts,
      recoveredLocks: work.rolledForward + work.rolledBack,
      commitsPerSecond: rate("commits"),
      conflictsPerSecond: rate("conflicts"),
      observerRunsPerSecond: rate("observerRuns"),
    };
    return { ...report, view, seenMs };
  }
}
