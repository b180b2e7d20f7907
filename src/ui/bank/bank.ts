import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../base/errors.js";
import { demoNamespace } from "../../io/telemetry.js";
import type { Store } from "../../store/contract.js";
import { memoryStore } from "../../store/memory/index.js";
import { type FaultyStore, faultyStore } from "../../testing/faulty-store.js";
import { Durations } from "../live/durations.js";
import { Poller } from "../live/poller.js";
import type { Audit, Mode, Settings } from "../wire.js";
import { type Books, openBooks } from "./books.js";
import { allAccounts, drawTransfer, openingBalance, pay } from "./transfer.js";

/** A client that makes one transfer after another. */
interface Teller {
  readonly link: FaultyStore;
  isLeaving: boolean;
  /** Set to kill it this many round trips into its next commit. */
  crashAt?: number;
}

/** Scratch accounts in memory, and clients that move money among them. */
export class Bank {
  readonly durations = new Durations();
  overdrafts = 0;
  retries = 0;
  killed = 0;
  private failure: string | undefined;
  private readonly tellers = new Set<Teller>();
  private readonly shifts = new Set<Promise<unknown>>();
  private readonly total = new Poller(async () => {
    const balances = await this.auditor.run((ledger) => ledger.read(allAccounts));
    return balances.reduce((sum, balance) => sum + balance);
  });

  private constructor(
    readonly mode: Mode,
    readonly namespace: string,
    readonly auditor: Books,
    private readonly store: Store,
    private readonly settings: Settings,
  ) {}

  /** Later changes to `settings` take effect. No transfer starts before the first `tick`. */
  static async open(mode: Mode, settings: Settings): Promise<Bank> {
    const [store, namespace] = [memoryStore(), demoNamespace + randomUUID()];
    const auditor = await openBooks(store, namespace, mode === "none" ? mode : "two-phase");
    await auditor.run(async (ledger) => {
      for (const account of allAccounts) ledger.write(account, openingBalance);
    });
    const bank = new Bank(mode, namespace, auditor, store, settings);
    await bank.total.refresh();
    return bank;
  }

  get audit(): Audit {
    return { expected: allAccounts.length * openingBalance, total: this.total.answer };
  }

  get problem(): string | undefined {
    return this.failure ?? this.total.problem;
  }

  /** The store, as far away as the settings say. */
  link(): FaultyStore {
    const { store, settings } = this;
    return faultyStore({ ...store, run: (...call) => sleep(settings.delayMs).then(() => store.run(...call)) });
  }

  /** Brings the number of clients to what the settings say, and counts the money. */
  tick(): void {
    this.staff(this.settings.clients);
    void this.total.refresh();
  }

  /** Kills by turns just after the prewrite and just after the commit point, so that locks are left behind. */
  kill(): void {
    const victim = [...this.tellers].find((teller) => teller.crashAt === undefined);
    if (victim) victim.crashAt = 1 + (this.killed++ % 2);
  }

  async close(): Promise<void> {
    this.staff(0);
    await Promise.all(this.shifts);
    await this.auditor.db?.close();
  }

  private staff(count: number): void {
    for (const teller of [...this.tellers].slice(count)) teller.isLeaving = true;
    while (this.tellers.size < count) {
      const teller: Teller = { link: this.link(), isLeaving: false };
      this.tellers.add(teller);
      const shift = this.work(teller)
        .catch((error) => {
          if (!teller.link.crashed) this.failure = messageOf(error);
        })
        .finally(() => this.tellers.delete(teller) && this.shifts.delete(shift));
      this.shifts.add(shift);
    }
  }

  private async work(teller: Teller): Promise<void> {
    const books = await openBooks(teller.link, this.namespace, this.mode);
    try {
      for (let retries = 0; !teller.isLeaving; ) {
        const transfer = drawTransfer(this.settings.contentionPercent);
        const startedMs = performance.now();
        const wasOverdrawn = await books.run(async (ledger) => {
          const found = await pay(ledger, transfer);
          if (teller.crashAt) teller.link.crashAt(teller.crashAt, "after");
          return found;
        });
        this.durations.record(performance.now() - startedMs);
        if (wasOverdrawn) this.overdrafts++;
        const soFar = books.db?.stats().retries ?? 0;
        this.retries += soFar - retries;
        retries = soFar;
      }
    } finally {
      await books.db?.close();
    }
  }
}
