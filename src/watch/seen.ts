import type { Cell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { named, readyId } from "../entries/registry.js";
import { currentControl } from "../io/control.js";
import type { Timestamp } from "../protocol/head.js";
import type { Version } from "../read/reader.js";
import type { Source, View, ViewPage } from "../read/view.js";
import type { Scan, ScanRow } from "../store/contract.js";
import { scanAfter, scanThrough } from "../store/key-range.js";
import type { IndexRead } from "../transaction/list-index.js";

/** A stretch of a scan, and how many cells it held. */
interface Stretch {
  readonly scan: Scan | ScanRow;
  readonly count: number;
}

/**
 * What one run of a watch's function saw. It has changed if a put is newer than that run, or a cell has gone.
 * Unlike a transaction's validation that needs no history, so a watch holds none back, however long it waits.
 */
export class Seen {
  constructor(
    private readonly ts: Timestamp,
    private readonly cells: readonly { readonly cell: Cell; readonly isPresent: boolean }[],
    private readonly stretches: readonly Stretch[],
    private readonly indexes: readonly IndexRead[],
  ) {}

  get isEmpty(): boolean {
    return this.cells.length === 0 && this.stretches.length === 0 && this.indexes.length === 0;
  }

  async hasChanged(view: View): Promise<boolean> {
    const cells = this.cells.map(async ({ cell, isPresent }) => {
      const { version } = await view.read(cell, false);
      return version.put ? this.isNew(version) : isPresent;
    });
    const stretches = this.stretches.map((stretch) => this.differs(view, stretch));
    return (await Promise.all([...cells, ...stretches])).includes(true) || this.hasOtherIndex(view);
  }

  /** Nobody writes the entries of a dropped index, so an empty stretch of one would never differ. A missing one has no stretch. */
  private async hasOtherIndex({ session }: View): Promise<boolean> {
    if (this.indexes.length === 0) return false;
    const control = await currentControl(session);
    return this.indexes.some(({ table, name, id }) => readyId(named(control, table, name)) !== id);
  }

  private async differs(view: View, stretch: Stretch): Promise<boolean> {
    let count = 0;
    for (let scan = { ...stretch.scan, limit: view.session.tuning.pageRecords }; ; ) {
      const { cells, edge } = await view.page(scan, false);
      if (cells.some(({ version }) => this.isNew(version as Version))) return true;
      count += cells.length;
      if (!edge) return count !== stretch.count;
      scan = scanAfter(scan, edge);
    }
  }

  private isNew({ commitTs }: Version): boolean {
    return (commitTs as Timestamp) > this.ts;
  }
}

/** Passes reads on to a view, and notes them. */
export class Witness implements Source {
  readonly indexes = new Set<IndexRead>();
  private readonly cells = new CellMap<{ readonly cell: Cell; readonly isPresent: boolean }>();
  private readonly stretches: (() => Stretch)[] = [];

  constructor(private readonly view: View) {}

  async read(cell: Cell): ReturnType<View["read"]> {
    const found = await this.view.read(cell).catch(this.fail);
    this.cells.set({ cell, isPresent: found.version.put !== undefined });
    return found;
  }

  /** A scan that stops early has not seen the rest of its page. */
  async page(scan: Scan | ScanRow, withValues: boolean): Promise<ViewPage> {
    const page = await this.view.page(scan, withValues).catch(this.fail);
    const keys = page.cells.map(({ cell }) => cell.key);
    const { edge } = page;
    let steps = 0;
    this.stretches.push(() => {
      const last = keys[steps - 1];
      if (last) return { scan: scanThrough(scan, last), count: steps };
      return { scan: edge ? scanThrough(scan, edge) : scan, count: keys.length };
    });
    return { ...page, onStep: () => steps++ };
  }

  async seen(): Promise<Seen> {
    const stretches = this.stretches.map((stretch) => stretch());
    return new Seen((await this.view.ready).ts, this.cells.values(), stretches, [...this.indexes]);
  }

  /** A read that failed is not watched, so nothing that the function makes of the failure may stand. */
  private readonly fail = (error: unknown): never => {
    this.view.session.doom(error);
    throw error;
  };
}
