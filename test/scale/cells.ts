import { observer, table } from "percolator-kv";

export const cells = table<{ text: string }>("cells");

export const rowAt = (index: number) => String(index).padStart(8, "0");
export const kilobyteAt = (index: number) => rowAt(index).repeat(128);

/** It writes nothing, so a run costs only what the library adds. */
export const watcher = observer("watcher", cells, "text", () => {});
