import type { About, CellDetail, CellPage, FailureView, Listing, LockView, Place } from "../src/ui/wire.js";
import { call, showProblem } from "./api.js";
import { button, byId, type Child, element, enable, fill, grid } from "./dom.js";
import { duration } from "./format.js";

const asking = new Map<string, unknown>();

/** Fills a part of the page from an answer, unless a later question has been asked for that part. */
async function load<Answer>(id: string, path: string, query: object, draw: (answer: Answer) => Child[]): Promise<void> {
  const question = call<Answer>("GET", path, { ...query });
  asking.set(id, question);
  const answer = await question;
  if (asking.get(id) === question) fill(byId(id), ...draw(answer));
}

export function inspectorView({ namespace }: About): () => unknown {
  const subject =
    namespace === null ? "sample data, since no store was given" : `namespace “${namespace}” of your store`;
  fill(byId("inspected"), `A read-only look at ${subject}. Records are shown as stored, and locks are left standing.`);
  fill(byId("versions"), note("No cell is chosen."));
  fill(byId("locks"), note("Finding locks reads every cell of the store, so it runs only when you ask."));
  const showCells = cellPager();
  const refresh = async (): Promise<unknown> => {
    showProblem(undefined);
    return Promise.all([showTables().then(showCells), showFailures(), namespace === null && showLocks()]);
  };
  byId("refresh").addEventListener("click", refresh);
  byId("find-locks").addEventListener("click", showLocks);
  return refresh;
}

async function showTables(): Promise<void> {
  const select = byId<HTMLSelectElement>("table");
  const tables = await call<string[]>("GET", "tables");
  const chosen = select.value;
  fill(select, ...tables.map((table) => new Option(table, table, false, table === chosen)));
}

/** Gives a function that shows the first page. */
function cellPager(): () => Promise<void> {
  const [select, prefix] = [byId<HTMLSelectElement>("table"), byId<HTMLInputElement>("prefix")];
  let trail: CellPage["next"][] = [];
  let next: CellPage["next"];
  const show = async (cursors: CellPage["next"][]): Promise<void> => {
    const table = select.value;
    if (!table) return fill(byId("rows"), note("The store holds no table."));
    await load<CellPage>("rows", "cells", { table, prefix: prefix.value, ...cursors.at(-1) }, (page) => {
      [trail, next] = [cursors, page.next];
      enable(byId("previous"), trail.length > 0);
      enable(byId("next"), next !== undefined);
      return [page.cells.length > 0 ? cellTable(table, page) : note("No cells here.")];
    });
  };
  select.addEventListener("change", () => show([]));
  prefix.addEventListener("input", () => show([]));
  byId("previous").addEventListener("click", () => show(trail.slice(0, -1)));
  byId("next").addEventListener("click", () => next && show([...trail, next]));
  return () => show([]);
}

function cellTable(table: string, { cells }: CellPage): HTMLElement {
  const rows = cells.map(({ row, column, value, commitTs, locked }) => [
    name(row),
    button("link", visible(column), () => showVersions({ table, row, column })),
    element("span", "", element("code", "", value), " ", locked && element("span", "badge warn", "locked")),
    String(commitTs ?? "–"),
  ]);
  return grid(["row", "column", "value", "commit"], rows);
}

async function showVersions(place: Place): Promise<void> {
  await load<CellDetail>("versions", "cell", place, ({ lock, versions }) => [
    element("p", "", placeName(place)),
    lock &&
      element(
        "p",
        "note",
        element("span", "badge warn", "locked"),
        ` by transaction ${lock.startTs}, for a ${lock.change}`,
      ),
    ...listing(versions, "It has no version.", ["commit", "start", "value"], ({ commitTs, startTs, value }) => [
      String(commitTs),
      String(startTs),
      element("code", "", value),
    ]),
  ]);
  byId("versions-card").scrollIntoView({ block: "nearest" });
}

function showLocks(): Promise<void> {
  return load<Listing<LockView>>("locks", "locks", {}, (locks) =>
    listing(locks, "No lock stands.", ["cell", "transaction", "change", "primary", "age"], (lock) => [
      placeName(lock),
      String(lock.startTs),
      lock.change,
      lock.primary ? placeName(lock.primary) : "itself",
      // Only the primary is renewed, so the age of a secondary says nothing about expiry.
      element(
        "span",
        "",
        `${duration(lock.ageMs)} `,
        !lock.primary && lock.ageMs >= lock.ttlMs && element("span", "badge bad", "expired"),
      ),
    ]),
  );
}

function showFailures(): Promise<void> {
  return load<Listing<FailureView>>("failures", "failures", {}, (failures) =>
    listing(failures, "No change is set aside.", ["observer", "cell", "error", "attempts", "last tried"], (failure) => [
      name(failure.observer),
      placeName(failure),
      failure.error,
      String(failure.attempts),
      new Date(failure.at).toLocaleString(),
    ]),
  );
}

function listing<Item>(
  { items, more }: Listing<Item>,
  empty: string,
  headers: string[],
  row: (item: Item) => Child[],
): Child[] {
  if (items.length === 0) return [note(empty)];
  return [grid(headers, items.map(row)), more && note(`These are the first ${items.length}.`)];
}

function note(text: string): HTMLElement {
  return element("p", "note", text);
}

/** Quotes a name that would otherwise be invisible, or look like another. */
function visible(text: string): string {
  return /^$|^[\s"]|\s$|\p{Cc}/u.test(text) ? JSON.stringify(text) : text;
}

/** Isolated, so that a right-to-left name cannot reorder its neighbours. */
function name(text: string): HTMLElement {
  return element("bdi", "", visible(text));
}

function placeName({ table, row, column }: Place): HTMLElement {
  return element("span", "", name(table), " / ", name(row), " / ", name(column));
}
