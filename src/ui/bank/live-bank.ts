import type { Database } from "../../api/database.js";
import { open } from "../../api/open.js";
import { everyColumn, observer } from "../../observers/observer.js";
import { table } from "../../transaction/table.js";
import { Monitor, sampleMs } from "../live/monitor.js";
import type { Settings, Workload } from "../wire.js";
import { Bank } from "./bank.js";
import { accounts, demoTimes } from "./books.js";

const branches = table<{ total: number; isLow: boolean }>("branches");
const customersPerBranch = 4;
/** With no page on it, the bank stops working and keeps its figures. */
const restAfterMs = 3000;

const observers = [
  observer("branch-totals", accounts, everyColumn, async (tx, { row, value = 0, previous = 0 }) => {
    const branch = String(Math.floor(Number(row) / customersPerBranch));
    tx.set(branches, branch, "total", ((await tx.get(branches, branch, "total")) ?? 0) + value - previous);
  }),
  observer("low-funds", branches, "total", (tx, { row, value = 0 }) => tx.set(branches, row, "isLow", value < 500)),
];

/** The built-in workload: a bank, two chained observers, and a monitor on them all. */
export class LiveBank {
  private readonly monitor: Monitor;
  private viewedMs = performance.now();
  private readonly timer = setInterval(() => {
    if (performance.now() - this.viewedMs < restAfterMs) this.bank.tick();
    else this.bank.rest();
  }, sampleMs);

  private constructor(
    private readonly bank: Bank,
    private readonly worker: Database,
    private readonly settings: Settings,
  ) {
    const auditor = bank.auditor.db as Database;
    // The auditor's reads are not the workload's, but the locks that it recovers are.
    this.monitor = new Monitor(
      auditor,
      ({ namespace, client, kind }) =>
        namespace === bank.namespace && (kind === "count" || client !== auditor.client.name),
    );
    bank.tick();
  }

  static async open(settings: Settings): Promise<LiveBank> {
    const bank = await Bank.open("two-phase", settings);
    const worker = await open(bank.link(), {
      ...demoTimes,
      namespace: bank.namespace,
      commit: "two-phase",
      isolation: "snapshot",
    });
    await worker.startWorker(observers, { concurrency: 64 });
    return new LiveBank(bank, worker, settings);
  }

  view(): Workload {
    const { bank, settings } = this;
    this.viewedMs = performance.now();
    const live = this.monitor.view();
    return { ...live, settings, audit: bank.audit, kills: bank.kills.all, problem: bank.problem ?? live.problem };
  }

  kill(): void {
    this.bank.kills.order();
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await Promise.all([this.monitor.close(), this.worker.close(), this.bank.close()]);
  }
}
