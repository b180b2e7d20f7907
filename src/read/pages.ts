import { scanRows } from "../encoding/keys.js";
import type { Session } from "../io/session.js";
import type { Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import type { Source, ViewPage } from "./view.js";

/** The cells whose keys start with `prefix`, as a snapshot sees them. */
export async function* viewPages(session: Session, view: Source, prefix: string): AsyncGenerator<ViewPage["cells"]> {
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { cells, edge }: ViewPage = await view.page(scan, true);
    yield cells;
    scan = edge && scanAfter(scan, edge);
  }
}
