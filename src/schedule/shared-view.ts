import { ignore } from "../base/errors.js";
import { limits } from "../contention/policy.js";
import type { Cell } from "../encoding/cell.js";
import { overdueOf } from "../read/horizon.js";
import type { Source, ViewPage } from "../read/view.js";
import type { Scan, ScanRow } from "../store/contract.js";
import type { Attempt } from "../transaction/attempt.js";
import { withWrites } from "../transaction/scan.js";
import type { Runs } from "./runs.js";

/** What the members of a group read: its snapshot, with the writes of those who ran before. Nothing is fetched twice. */
export class SharedView implements Source {
  /** Reads that went to the store. */
  endedReads = 0;
  begunReads = 0;
  private readonly cells = new Map<string, ReturnType<Source["read"]>>();
  private readonly pages = new Map<string, Promise<ViewPage>>();

  constructor(private readonly attempt: Attempt) {}

  get isReading(): boolean {
    return this.begunReads > this.endedReads;
  }

  /** Fetches in one round trip what the first members' earlier runs needed, and gives the number of those. */
  async readAhead(members: readonly Runs[]): Promise<number> {
    let [count, others] = [0, 0];
    for (const { cells, needs } of members) {
      if (this.cells.size + others >= limits.groupReads) break;
      const knownPages = this.pages.size;
      count++;
      for (const cell of [...cells, ...(needs?.read ?? [])]) this.stored(cell);
      for (const scan of needs?.ranges ?? []) this.storedPage(scan);
      // A few larger members fill the group.
      if (needs?.isSmall === false)
        others += needs.written.length + (this.pages.size > knownPages ? needs.readCount : 0);
    }
    const reads: Promise<unknown>[] = [...this.cells.values(), ...this.pages.values()];
    await Promise.all(reads).catch((error) => (overdueOf(error) ? Promise.allSettled(reads) : Promise.reject(error)));
    return count;
  }

  read(cell: Cell): ReturnType<Source["read"]> {
    const own = this.attempt.buffer.get(cell);
    return own ? Promise.resolve(own) : this.stored(cell);
  }

  async page(scan: Scan | ScanRow): Promise<ViewPage> {
    return withWrites(await this.storedPage(scan), scan, this.attempt.buffer);
  }

  private stored(cell: Cell): ReturnType<Source["read"]> {
    return this.cells.get(cell.id) ?? this.fetch(this.cells, cell.id, this.attempt.view.read(cell));
  }

  private storedPage(scan: Scan | ScanRow): Promise<ViewPage> {
    const id = JSON.stringify(scan);
    return this.pages.get(id) ?? this.fetch(this.pages, id, this.attempt.view.page(scan, true));
  }

  /**
   * A read that fails is not validated, so nothing that a member made of the failure may stand. An overdue cell is a
   * conflict for each member that reads it, and so need not end the rest.
   */
  private fetch<T>(known: Map<string, Promise<T>>, id: string, reading: Promise<T>): Promise<T> {
    known.set(id, reading);
    this.begunReads++;
    reading.catch((error) => overdueOf(error) || this.attempt.doom(error)).then(() => this.endedReads++, ignore);
    return reading;
  }
}
