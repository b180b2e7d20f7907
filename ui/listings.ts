import type {
  CellDetail,
  CellView,
  FailureView,
  Listing,
  LockedPlace,
  LockView,
  Place,
  Query,
  VersionView,
} from "../src/ui/wire.js";
import { advice, failureAdvice, stateBadge } from "./advice.js";
import { get, searchOf } from "./api.js";
import { button, type Child, element, fill, grid, note } from "./dom.js";
import { duration } from "./format.js";
import { visible } from "./names.js";

export function addressOf(query: Query): string {
  return `#inspector?${searchOf(query)}`;
}

export function drawCells({ items }: Listing<CellView>, query: Query): Child[] {
  if (items.length === 0) return [note("deleted" in query ? "No cell is here." : "No live cell is here.")];
  const rows = items.map(({ row, column, value, commitTs, deadlineMs, state }) => [
    link({ table: query.table as string, only: row }, name(row)),
    link({ ...query, row, column }, name(column)),
    element(
      "span",
      "",
      element("code", "", value),
      " ",
      state && stateBadge(state),
      deadlineMs !== undefined && note("expires ", moment(deadlineMs)),
    ),
    String(commitTs ?? "–"),
  ]);
  return [grid(["row", "column", "value", "commit"], rows)];
}

export function drawVersions({ lock, damage, items }: CellDetail, place: Query): Child[] {
  const expires = items.some(({ deadlineMs }) => deadlineMs !== undefined) ? ["expires"] : [];
  const rows = items.map((version) => [
    String(version.commitTs),
    String(version.startTs),
    valueCell(version, place),
    ...expires.map(() => (version.deadlineMs === undefined ? "–" : moment(version.deadlineMs))),
  ]);
  return [
    element("p", "", placeName(place as Query & Place)),
    lock && advice(lock.state, `Locked by transaction ${lock.startTs}. `),
    rows.length > 0 ? grid(["commit", "start", "value", ...expires], rows) : !damage && note("It has no version."),
    damage && advice("damaged", `${damage} `),
  ];
}

export function drawLocks({ items }: Listing<LockView>): Child[] {
  if (items.length === 0) return [note("No lock stands.")];
  const rows = items.map((lock) => [
    placeLink(lock),
    stateBadge(lock.state),
    String(lock.startTs),
    lock.change,
    lock.primary ? placeLink(lock.primary) : "itself",
    duration(lock.ageMs),
  ]);
  const states = [...new Set(items.map(({ state }) => state))];
  return [
    grid(["cell", "state", "transaction", "change", "decided at", "age"], rows),
    ...states.map((state) => advice(state)),
  ];
}

export function drawFailures({ items }: Listing<FailureView>): Child[] {
  if (items.length === 0) return [note("No change is set aside.")];
  const rows = items.map((failure) => [
    name(failure.observer),
    placeLink(failure),
    failure.error,
    String(failure.attempts),
    moment(failure.at),
  ]);
  return [grid(["observer", "cell", "error", "attempts", "last tried"], rows), failureAdvice()];
}

function moment(at: number | string): string {
  return new Date(at).toLocaleString();
}

function valueCell({ value, isCut, commitTs }: VersionView, place: Query): HTMLElement {
  const code = element("code", "", value);
  const more = button("link", "Show all", async () => {
    fill(code, (await get<VersionView>("value", { ...place, commitTs })).value);
    more.remove();
  });
  return element("span", "", code, " ", isCut && more);
}

/** Isolated, so that a right-to-left name cannot reorder its neighbours. */
export function name(text: string): HTMLElement {
  return element("bdi", "", visible(text));
}

export function link(query: Query, label: HTMLElement): HTMLElement {
  return Object.assign(element("a", "", label), { href: addressOf(query) });
}

function placeName({ table, row, column }: Place): HTMLElement {
  return element("span", "", name(table), " / ", name(row), " / ", name(column));
}

function placeLink({ table, row, column, isInternal }: LockedPlace): HTMLElement {
  const label = placeName({ table, row, column });
  return isInternal ? label : link({ table, only: row, row, column }, label);
}
