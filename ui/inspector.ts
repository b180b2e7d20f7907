import type { About, Query } from "../src/ui/wire.js";
import { get } from "./api.js";
import { drawEntries, drawObservers, drawTable } from "./catalogue.js";
import { byId, element, fill } from "./dom.js";
import { addressOf, drawCells, drawFailures, drawLocks, drawVersions, name } from "./listings.js";
import { visible } from "./names.js";
import { Pager } from "./pager.js";

/** The address holds all that is chosen, so that it can be sent to someone, and Back works. */
function chosen(): Partial<Record<"table" | "index" | "prefix" | "only" | "deleted" | "row" | "column", string>> {
  return Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));
}

export function inspectorView({ namespace }: About): () => unknown {
  const subject =
    namespace === null ? "sample data, since no store was given" : `namespace “${namespace}” of your store`;
  fill(byId("inspected"), `A read-only look at ${subject}. To share what you see, copy the address.`);
  const select = byId<HTMLSelectElement>("table");
  const [prefix, deleted] = [byId<HTMLInputElement>("prefix"), byId<HTMLInputElement>("deleted")];
  const cells = new Pager(byId("rows"), "cells", drawCells);
  const detail = new Pager(byId("table-detail"), "table", drawTable);
  const entries = new Pager(byId("entries"), "entries", drawEntries);
  const observers = new Pager(byId("observer-details"), "observers", drawObservers);
  const versions = new Pager(byId("versions"), "cell", drawVersions);
  const locks = new Pager(byId("locks"), "locks", drawLocks);
  const failures = new Pager(byId("failures"), "failures", drawFailures);
  let tables: string[] | undefined;
  let wantsLocks = namespace === null;
  locks.say("Finding locks reads every cell of the store, so it runs only when you ask.");

  const showChoice = (): void => {
    const { row, column, index, table = tables?.[0], ...filter } = chosen();
    const names = [...new Set([...(tables ?? []), ...(table === undefined ? [] : [table])])];
    fill(select, ...names.map((each) => new Option(visible(each), each, false, each === table)));
    if (prefix.value !== (filter.prefix ?? "")) prefix.value = filter.prefix ?? "";
    deleted.checked = "deleted" in filter;
    const all = Object.assign(element("a", "", "show all rows"), { href: addressOf({ table: table ?? "" }) });
    const scope =
      filter.only === undefined
        ? ["choose a column to see its versions"]
        : ["only row ", name(filter.only), " · ", all];
    fill(byId("scope"), ...(index === undefined ? scope : ["in the order of ", name(index), " · ", all]));
    fill(byId("rows-title"), index === undefined ? "Cells" : "Index entries");
    byId("rows").hidden = index !== undefined;
    byId("entries").hidden = index === undefined;
    byId("table-detail").hidden = table === undefined;
    if (table !== undefined) void detail.show({ table });
    if (table === undefined) cells.say(tables ? "The store holds no table." : "Loading…");
    else if (index !== undefined) void entries.show({ table, index });
    else void cells.show({ table, ...filter } as Query);
    if (table === undefined || row === undefined || column === undefined) versions.say("No cell is chosen.");
    else
      void versions.show({ table, row, column }).then(() => byId("versions-card").scrollIntoView({ block: "nearest" }));
  };
  const refresh = async (withLocks: boolean): Promise<void> => {
    showChoice();
    void failures.show({});
    void observers.show({});
    if (withLocks) void locks.show({});
    const known = JSON.stringify(tables);
    tables = await get<string[]>("tables");
    if (JSON.stringify(tables) !== known) showChoice();
  };
  const filtered = (): string =>
    addressOf({
      table: select.value,
      ...(prefix.value && { prefix: prefix.value }),
      ...(deleted.checked && { deleted: 1 }),
    });

  for (const control of [select, deleted]) control.addEventListener("change", () => location.assign(filtered()));
  prefix.addEventListener("input", () => {
    history.replaceState(null, "", filtered());
    showChoice();
  });
  byId("refresh").addEventListener("click", () => refresh(wantsLocks));
  byId("find-locks").addEventListener("click", () => {
    wantsLocks = true;
    return locks.show({});
  });
  return () => refresh(namespace === null);
}
