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
import { Kills } from "./kills.js";
import { allAccounts, drawTransfer, openingBalance, pay } from "./transfer.js";

/** A client that fails is replaced, so its error must not stay. */
const failureShownMs = 5000;

/** Makes one transfer after another. */
interface Teller {
  readonly link: FaultyStore;
  isLeaving: boolean;
}

/** Scratch accounts in memory, and clients that move money among them. */
export class Bank {
  readonly durations = new Durations();
  overdrafts = 0;
  /** Of the client that all tellers share, where they do. */
  private shared: Books | undefined;
  private readonly clients = new Set<Books>();
  private failure: { message: string; untilMs: number } | undefined;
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
    readonly kills: Kills,
    private readonly store: Store,
    private readonly settings: Settings,
  ) {}

  /** Later changes to `settings` take effect. No transfer starts before the first `tick`. */
  static async open(mode: Mode, settings: Settings): Promise<Bank> {
    const [store, namespace] = [memoryStore(), demoNamespace + randomUUID()];
    const kills = new Kills();
    const auditor = await openBooks(kills.watch(store), namespace, mode === "none" ? mode : "two-phase");
    await auditor.run(async (ledger) => {
      for (const account of allAccounts) ledger.write(account, openingBalance);
    });
    const bank = new Bank(mode, namespace, auditor, kills, store, settings);
    if (mode === "group") bank.shared = await openBooks(bank.link(), namespace, mode);
    await bank.total.refresh();
    return bank;
  }

  get audit(): Audit {
    return { expected: allAccounts.length * openingBalance, total: this.total.answer };
  }

  get retries(): number {
    return [...this.clients].reduce((sum, { db }) => sum + (db?.stats().retries ?? 0), 0);
  }

  get problem(): string | undefined {
    const { failure } = this;
    return failure && performance.now() < failure.untilMs ? failure.message : this.total.problem;
  }

  /** The store, as far away as the settings say. */
  link(isMortal = false): FaultyStore {
    const store = this.kills.watch(this.store, isMortal ? () => link.crash() : undefined);
    const run: Store["run"] = (...call) => sleep(this.settings.delayMs).then(() => store.run(...call));
    const link = faultyStore({ ...store, run });
    return link;
  }

  /** Brings the number of clients to what the settings say, and counts the money. */
  tick(): void {
    this.staff(this.settings.clients);
    void this.total.refresh();
  }

  /** No transfer starts until the next `tick`. */
  rest(): void {
    this.staff(0);
  }

  /** Cuts the clients off, since a transfer that waits for hot cells may take long to end by itself. */
  async close(): Promise<void> {
    this.rest();
    for (const { link } of this.tellers) link.crash();
    await Promise.all([this.shared?.db?.close(), ...this.shifts]);
    await this.auditor.db?.close();
  }

  private staff(count: number): void {
    for (const teller of [...this.tellers].slice(count)) teller.isLeaving = true;
    while (this.tellers.size < count) {
      const teller: Teller = { link: this.link(true), isLeaving: false };
      this.tellers.add(teller);
      const shift = this.work(teller)
        .catch((error) => {
          if (!teller.link.crashed)
            this.failure = { message: messageOf(error), untilMs: performance.now() + failureShownMs };
        })
        .finally(() => this.tellers.delete(teller) && this.shifts.delete(shift));
      this.shifts.add(shift);
    }
  }

  private async work(teller: Teller): Promise<void> {
    const books = this.shared ?? (await openBooks(teller.link, this.namespace, this.mode));
    this.clients.add(books);
    try {
      while (!teller.isLeaving) {
        const transfer = drawTransfer(this.settings.contentionPercent);
        const startedMs = performance.now();
        if (await books.run((ledger) => pay(ledger, transfer))) this.overdrafts++;
        this.durations.record(performance.now() - startedMs);
      }
    } finally {
      if (books !== this.shared && this.clients.delete(books)) await books.db?.close();
    }
  }
}
