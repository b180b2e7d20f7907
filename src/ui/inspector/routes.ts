import { type CellVersion, listTables } from "../../admin/index.js";
import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { hasCode, invalid, messageOf } from "../../base/errors.js";
import { wholeAtLeast } from "../../transaction/options.js";
import type { Routes } from "../respond.js";
import type { CellDetail, FailureView, Listing, LockView, Place, VersionView } from "../wire.js";
import { cellPage, pageItems } from "./cells.js";
import { entryPage, tableDetail } from "./indexes.js";
import { lockedHeads, lockView } from "./locks.js";
import { observerDetails } from "./observers.js";
import { shown } from "./shown.js";
import { committedHistory } from "./versions.js";

const previewLength = 1000;

/** Reads records as they are stored. It takes no snapshot, so it neither waits for a lock nor resolves one. */
export function inspectorRoutes(database: () => Promise<Database>): Routes {
  return {
    "GET /api/tables": async () => listTables(await database()),
    "GET /api/cells": async (query) =>
      cellPage(await database(), {
        table: required(query, "table"),
        prefix: query.get("prefix") ?? undefined,
        row: query.get("only") ?? undefined,
        withDeleted: query.has("deleted"),
        after: query.has("afterRow")
          ? { row: required(query, "afterRow"), column: required(query, "afterColumn") }
          : undefined,
      }),
    "GET /api/table": async (query) => tableDetail(await database(), required(query, "table")),
    "GET /api/entries": async (query) =>
      entryPage(
        await database(),
        { table: required(query, "table"), name: required(query, "index") },
        query.get("afterRow") ?? undefined,
      ),
    "GET /api/observers": async () => observerDetails(await database()),
    "GET /api/cell": async (query) => cellDetail(await database(), query),
    "GET /api/value": async (query) => wholeValue(await database(), query),
    "GET /api/locks": async (query): Promise<Listing<LockView>> => {
      const session = sessionOf(await database());
      const { items, next } = await pageOf(lockedHeads(session), query, (found) => lockView(session, found));
      return { items: (await Promise.all(items)) as LockView[], next };
    },
    "GET /api/failures": async (query): Promise<Listing<FailureView>> =>
      pageOf((await database()).failures(), query, (failure) => ({ ...failure, at: failure.at.toISOString() })),
  };
}

async function cellDetail(db: Database, query: URLSearchParams): Promise<CellDetail> {
  const detail: CellDetail = { lock: undefined, damage: undefined, items: [], next: undefined };
  async function* untilDamage(): AsyncGenerator<CellVersion> {
    try {
      const { lock, versions } = await committedHistory(db, placeOf(query));
      detail.lock = lock;
      yield* versions;
    } catch (error) {
      if (!hasCode(error, "CORRUPT")) throw error;
      detail.damage = messageOf(error);
    }
  }
  const page = await pageOf(untilDamage(), query, (version) => versionView(version, previewLength));
  return { ...detail, ...page };
}

async function wholeValue(db: Database, query: URLSearchParams): Promise<VersionView> {
  const commitTs = Number(required(query, "commitTs"));
  for await (const version of (await committedHistory(db, placeOf(query))).versions) {
    if (version.commitTs === commitTs) return versionView(version, Infinity);
  }
  throw invalid("That version has been collected. Press Refresh.");
}

function versionView({ commitTs, startTs, change, value, deadlineMs }: CellVersion, maxLength: number): VersionView {
  return {
    commitTs,
    startTs,
    deadlineMs,
    ...(change === "delete" ? { value: "(deleted)", isCut: false } : shown(value, maxLength)),
  };
}

async function pageOf<From, To>(
  all: AsyncIterable<From>,
  query: URLSearchParams,
  view: (item: From) => To,
): Promise<Listing<To>> {
  const skip = wholeAtLeast("skip", Number(query.get("skip")), 0);
  const page: From[] = [];
  let seen = 0;
  for await (const item of all) {
    if (seen++ >= skip && page.push(item) > pageItems) break;
  }
  return {
    items: page.slice(0, pageItems).map(view),
    next: page.length > pageItems ? { skip: skip + pageItems } : undefined,
  };
}

function placeOf(query: URLSearchParams): Place {
  return { table: required(query, "table"), row: required(query, "row"), column: required(query, "column") };
}

function required(query: URLSearchParams, name: string): string {
  const value = query.get(name);
  if (value === null) throw invalid(`The request names no ${name}.`);
  return value;
}
