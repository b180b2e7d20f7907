import { successor } from "../base/text-order.js";
import type { Source, ViewPage } from "../read/view.js";

/** A row, and all its columns. */
export interface Hit<Columns> {
  row: string;
  value: Partial<Columns>;
}

/** The rows of a page. It has a `last` position unless it is known to be the last page. */
export interface Listed {
  readonly rows: Hit<unknown>[];
  readonly last: string | undefined;
}

/** The scans for one page. They read ahead of it, and a change there must not count as a conflict. */
export class PageReads implements Source {
  readonly pages: ViewPage[] = [];

  constructor(private readonly view: Source) {}

  read: Source["read"] = (cell) => this.view.read(cell);

  page: Source["page"] = async (scan, withValues) => {
    const page = await this.view.page(scan, withValues);
    this.pages.push(page);
    return page;
  };

  /** Nothing beyond this row of heads was used. */
  endAt(headRow: string, reverse: boolean): void {
    for (const page of this.pages) page.narrow?.({ row: reverse ? headRow : successor(headRow), column: "" });
  }
}
