import { inspect } from "node:util";
import { cellHistory, inspectCells, listLocks, listTables, type StoredCell } from "../../admin/index.js";
import type { Database } from "../../api/database.js";
import { invalid } from "../../base/errors.js";
import type { Routes } from "../respond.js";
import type { CellDetail, CellPage, FailureView, Listing, LockView } from "../wire.js";

const pageCells = 50;
const listedItems = 100;

/** Reads records as they are stored. It takes no snapshot, so it neither waits for a lock nor resolves one. */
export function inspectorRoutes(database: () => Promise<Database>): Routes {
  return {
    "GET /api/tables": async () => listTables(await database()),
    "GET /api/cells": async (query) => cellPage(await database(), query),
    "GET /api/cell": async (query) => cellDetail(await database(), query),
    "GET /api/locks": async (): Promise<Listing<LockView>> => firstOf(listLocks(await database()), (lock) => lock),
    "GET /api/failures": async (): Promise<Listing<FailureView>> =>
      firstOf((await database()).failures(), (failure) => ({ ...failure, at: failure.at.toISOString() })),
  };
}

async function cellPage(db: Database, query: URLSearchParams): Promise<CellPage> {
  const after = query.has("row") ? { row: required(query, "row"), column: required(query, "column") } : undefined;
  const options = { prefix: query.get("prefix") ?? undefined, after, limit: pageCells };
  const { cells, next } = await inspectCells(db, required(query, "table"), options);
  return {
    cells: cells.map(({ row, column, commitTs, content, lock }) => {
      return { row, column, commitTs, value: summary(content), locked: lock !== undefined };
    }),
    next,
  };
}

async function cellDetail(db: Database, query: URLSearchParams): Promise<CellDetail> {
  const name = { table: required(query, "table"), row: required(query, "row"), column: required(query, "column") };
  const { lock, versions } = await cellHistory(db, name);
  return {
    lock,
    versions: await firstOf(versions, ({ commitTs, startTs, change, value }) => {
      return { commitTs, startTs, value: change === "delete" ? "(deleted)" : shown(value, 4000) };
    }),
  };
}

function summary(content: StoredCell["content"]): string {
  if (content.kind === "value") return shown(content.value, 200);
  return content.kind === "long" ? `(${content.bytes.toLocaleString("en")} bytes)` : "(no value)";
}

/** As Node prints it, which tells a bigint, a date or bytes from a string. */
function shown(value: unknown, maxLength: number): string {
  const text = inspect(value, { depth: 8, maxStringLength: maxLength });
  return text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
}

async function firstOf<From, To>(all: AsyncIterable<From>, view: (item: From) => To): Promise<Listing<To>> {
  const items: To[] = [];
  for await (const item of all) {
    if (items.length === listedItems) return { items, more: true };
    items.push(view(item));
  }
  return { items, more: false };
}

function required(query: URLSearchParams, name: string): string {
  const value = query.get(name);
  if (value === null) throw invalid(`The request names no ${name}.`);
  return value;
}
