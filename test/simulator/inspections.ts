import type { CellCursor } from "../../src/admin/index.js";
import type { Database } from "../../src/index.js";
import { holdsValue } from "../../src/protocol/head.js";
import type { Action } from "./scenario.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

/** An operator's calls. They take no snapshot, so a value that they show need only have been committed at some time. */
export async function inspect(
  world: World,
  name: string,
  db: Database,
  { what, cell }: Action & { kind: "inspect" },
): Promise<void> {
  const { library } = world;
  const demand = (holds: boolean, fault: string) => holds || world.violate("admin", `${name}: ${fault}`);
  const note = (of: string, value: unknown) => world.noteRead(`${name}(${world.now()})`, 0, of, value as string);
  switch (what) {
    case "check": {
      const { faults, messages } = await library.check(db);
      return void demand(faults === 0, `check found ${messages}`);
    }
    case "locks": {
      const names = (await collect(library.listLocks(db))).map(({ table, row, column }) => `${table}/${row}/${column}`);
      const own = names.filter((each) => each.startsWith("lists/"));
      return void demand(isAscending(own), `the locks are ${own}`);
    }
    case "resolve":
      return void (await library.resolveLocks(db));
    case "tables": {
      const isLive = () => [...(world.referee?.book.pages.values() ?? [])].filter(({ head }) => holdsValue(head));
      const heads = new Set(isLive().map(({ head }) => head));
      const tables = await library.listTables(db);
      const missed = isLive().find(
        ({ head, cell }) => heads.has(head) && cell.table === "lists" && !tables.includes("lists"),
      );
      demand(!missed, "a table with a value is not listed");
      return void demand(isAscending(tables) && tables.every((table) => /^[a-z]/.test(table)), `tables ${tables}`);
    }
    case "cells": {
      const names: string[] = [];
      let after: CellCursor | undefined;
      do {
        const { cells, next } = await library.inspectCells(db, "lists", { after, limit: 2 });
        for (const { row, column, content } of cells) {
          names.push(`${row}/${column}`);
          if (content.kind === "value") note(`${row}/${column}`, content.value);
        }
        after = next;
      } while (after);
      return void demand(isAscending(names), `the pages held ${names}`);
    }
    case "history": {
      const [row, column] = cell.split("/");
      const versions = await collect((await library.cellHistory(db, { table: "lists", row, column })).versions);
      for (const { value } of versions) if (value !== undefined) note(cell, value);
      const times = versions.map(({ commitTs }) => commitTs);
      return void demand(isAscending(times.toReversed()), `${cell} has versions at ${times}`);
    }
  }
}

/** A list of what is in the catalogue is that of the store, whatever its client has last heard. */
export async function checkListing(world: World, db: Database, kind: "indexes" | "observers"): Promise<void> {
  const before = world.referee?.book.control;
  const listed = await (kind === "indexes" ? world.library.listIndexes(db) : db.observers());
  if (!before || before.catalogueId !== world.referee?.book.control.catalogueId) return;
  const [shown, stored] = [listed, before[kind]].map((all) => String(all.map(({ name }) => name).sort()));
  if (shown !== stored) world.violate("admin", `the ${kind} were listed as [${shown}], and are [${stored}]`);
}

function isAscending<T>(items: readonly T[]): boolean {
  return items.every((item, index) => index === 0 || items[index - 1] < item);
}
