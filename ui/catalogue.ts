import type { EntryView, IndexView, Listing, ObserverDetail, Query, TableDetail } from "../src/ui/wire.js";
import { stateBadge } from "./advice.js";
import { badge, type Child, element, grid, note } from "./dom.js";
import { link, name } from "./listings.js";
import { visible } from "./names.js";

const indexTones: Record<IndexView["state"], "" | "good" | "warn"> = { ready: "good", building: "warn", computed: "" };

export function drawTable({ items, store }: TableDetail, query: Query): Child[] {
  const rows = items.map((index) => [
    index.state === "ready" ? link({ ...query, index: index.name }, name(index.name)) : name(index.name),
    element("bdi", "", index.columns.map(visible).join(", ")),
    index.unique ? "yes" : "no",
    badge(indexTones[index.state], index.state),
  ]);
  return [
    rows.length > 0 ? grid(["index", "columns", "unique", "state"], rows) : note("This table has no index."),
    store && (store.isHome ? note("It is on the home store.") : note("It is placed on store ", name(store.identity))),
  ];
}

export function drawEntries({ items }: Listing<EntryView>, { table = "" }: Query): Child[] {
  if (items.length === 0) return [note("No entry is here.")];
  const rows = items.map(({ key, row, state }) => [
    element("code", "", key),
    element("span", "", row !== undefined && link({ table, only: row }, name(row)), " ", state && stateBadge(state)),
  ]);
  return [grid(["key", "row"], rows)];
}

export function drawObservers({ items }: Listing<ObserverDetail>): Child[] {
  if (items.length === 0) return [note("No observer is registered.")];
  const rows = items.map((observer) => [
    name(observer.name),
    link({ table: observer.table }, name(observer.table)),
    String(observer.version),
    element("span", "", observerBadge(observer), " ", observer.trouble),
  ]);
  return [grid(["observer", "watches", "version", "state"], rows)];
}

function observerBadge({ workers, pausedWorkers, backfilled, trouble }: ObserverDetail): HTMLElement {
  if (workers === 0) return badge("warn", "no worker");
  if (pausedWorkers > 0)
    return badge("warn", workers > 1 ? `paused in ${pausedWorkers} of ${workers} workers` : "paused");
  if (trouble) return badge("bad", "held up");
  return backfilled ? badge("good", "running") : badge("", "backfilling");
}
