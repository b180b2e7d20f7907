import { hasSubscribers } from "node:diagnostics_channel";
import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore, observer, open, type Store, table, telemetryChannel } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { startDashboard } from "percolator-kv/ui";
import { expect, test } from "vitest";
import { createApi } from "../../src/ui/routes.js";
import type { Application } from "../../src/ui/wire.js";
import { waitUntil } from "../servers/programs.js";
import { recordEvents } from "../telemetry/events.js";
import { testDashboard } from "./dashboard.js";

const accounts = table<{ balance: number }>("accounts");

/** `fetch` would not send these headers. */
function statusOf(url: string, method: string, headers: Record<string, string>) {
  return new Promise((resolve, reject) => {
    request(url, { method, headers }, (response) => resolve(response.resume().statusCode))
      .on("error", reject)
      .end();
  });
}

test("listens on loopback, and answers only its own page", async () => {
  const { url } = await testDashboard();
  const { hostname, port, origin } = new URL(url);
  expect(hostname).toBe("127.0.0.1");
  const foreign = [
    { host: "other.test" },
    { host: `localhost.other.test:${port}` },
    { host: `other.test:${port}`, origin: `http://other.test:${port}` },
    { origin: "http://other.test" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
  ];
  for (const headers of foreign) {
    expect(await statusOf(`${url}api/tables`, "GET", headers), JSON.stringify(headers)).toBe(403);
    expect(await statusOf(`${url}api/steps/reset`, "POST", headers), JSON.stringify(headers)).toBe(403);
  }
  expect(await statusOf(url, "GET", { host: "other.test" })).toBe(403);
  for (const headers of [{}, { origin, "sec-fetch-site": "same-origin" }, { host: "localhost:9000" }])
    expect(await statusOf(`${url}api/about`, "GET", headers)).toBe(200);
});

test("without the link's secret, every request for data gets 401", async () => {
  await using db = await open("memory:");
  const [{ url, get }, other] = [await testDashboard({ db }), await testDashboard()];
  const { origin, pathname } = new URL(url);
  expect(pathname).toMatch(/^\/[\da-f]{32}\/$/);
  const lastChanged = `${pathname.slice(0, -2)}${pathname.at(-2) === "0" ? "1" : "0"}/`;
  const wrong = ["/", new URL(other.url).pathname, lastChanged, `${pathname.slice(0, -2)}/`, `/${"é".repeat(32)}/`];
  const routes = Object.keys(createApi(undefined).routes).map((name) => name.split(" /"));
  expect(routes).toContainEqual(["GET", "api/cell"]);
  for (const [method, path] of routes) {
    for (const start of wrong) expect(await statusOf(origin + start + path, method, {}), start + path).toBe(401);
    expect(await statusOf(`${origin}//`, method, {})).toBe(401);
  }
  for (const path of ["/", "/api/about"])
    expect(await (await fetch(origin + path)).text()).not.toContain(pathname.slice(1, -1));
  expect(await get("about")).toEqual({ namespace: "percolator" });
});

test("bad requests and options are refused with their cause", async () => {
  const { url, get, post } = await testDashboard();
  await expect(post("settings?clients=1000")).rejects.toThrow("400: clients must be a whole number from 1 to 32");
  await expect(post("steps/act?role=__proto__&action=step")).rejects.toThrow("400: role must be");
  await expect(get("cell?table=accounts")).rejects.toThrow("400: The request names no row");
  await expect(get("application")).rejects.toThrow("400: This dashboard was started without a database");
  await expect(get("steps/reset")).rejects.toThrow("404");
  expect(await statusOf(`${url}..%2findex.js`, "GET", {})).toBe(404);

  await expect(startDashboard({ port: Number(new URL(url).port) })).rejects.toThrow(/cannot listen on port.*in use/);
  await expect(startDashboard({ port: 1.5 })).rejects.toThrow(/port must be/);
  await expect(startDashboard({ db: "./data" } as never)).rejects.toThrow(/db must be a database/);
});

test("a cell with a name near the limit can be inspected", async () => {
  await using db = await open("memory:");
  const row = "王".repeat(5000);
  await db.transaction((tx) => tx.set(accounts, row, "balance", 7));
  const { get } = await testDashboard({ db });
  expect((await get(`cell?table=accounts&row=${row}&column=balance`)).items).toMatchObject([{ value: "7" }]);
});

test("no view changes the user's store, even where an expired lock stands", async () => {
  const store = memoryStore();
  const link = faultyStore(store);
  await using doomed = await open(link, { lockTtlMs: 1 });
  const dying = await doomed.begin();
  await dying.getForUpdate(accounts, "wang", "balance");
  link.crash();
  const kinds = new Set<string>();
  const watched: Store = {
    ...store,
    run(namespace, operations) {
      for (const { kind } of operations) kinds.add(kind);
      return store.run(namespace, operations);
    },
  };
  await using db = await open(watched, { retentionMs: Infinity });
  const { get, post, close } = await testDashboard({ db });
  const cell = "table=accounts&row=wang&column=balance";
  for (const path of ["tables", "cells?table=accounts", `cell?${cell}`, "failures", "application", "about"])
    await get(path);
  await Promise.all([get("table?table=accounts"), get("observers")]);
  expect((await get("locks")).items).toMatchObject([{ row: "wang", change: "lock" }]);
  await Promise.all([get("workload"), get("comparison"), post("steps/act?role=transfer&action=run")]);
  await close();
  expect(kinds).toContain("scan");
  expect([...kinds].filter((kind) => ["put", "swap", "remove"].includes(kind))).toEqual([]);
});

test("the application's view counts the events of its database and no other's", async () => {
  await using db = await open("memory:");
  await using other = await open("memory:");
  const worker = await db.startWorker([observer("audit", accounts, "balance", () => {})]);
  await worker.close();
  const { get, close } = await testDashboard({ db });
  expect(hasSubscribers(telemetryChannel)).toBe(false);
  await get("application");
  for (const row of ["a", "b", "c"])
    for (const each of [db, other]) await each.transaction((tx) => tx.set(accounts, row, "balance", 1));
  await expect
    .poll(() => get("application"), { timeout: 20_000 })
    .toMatchObject({
      stages: { transaction: { count: 3, failed: 0 }, "commit-point": { count: 3 } },
      observers: [{ name: "audit", backlog: 3 }],
    });
  await close();
  expect(hasSubscribers(telemetryChannel)).toBe(false);
});

test("each tab has a scene of its own", async () => {
  const { get, post } = await testDashboard();
  await post("steps/act?tab=a&role=transfer&action=step");
  expect((await get("steps?tab=b")).log).toEqual([]);
  await post("steps/reset?tab=b");
  expect((await get("steps?tab=a")).log).toHaveLength(1);
});

test("demonstrations stop once nobody asks for them, and the live figures stay", async () => {
  await using db = await open("memory:");
  const { get, post } = await testDashboard({ db });
  await post("settings?clients=1&delayMs=25");
  await get("application");
  const manual = await db.begin();
  manual.set(accounts, "wang", "balance", 1);
  await manual.commit();
  const events = recordEvents();
  await Promise.all([get("workload"), get("comparison")]);
  await waitUntil("they run", () => events.some((event) => event.kind === "count" && event.counter === "asyncCommits"));
  await waitUntil(
    "all is quiet",
    async () => {
      events.length = 0;
      await sleep(700);
      return events.length === 0;
    },
    30_000,
  );
  const application: Application = await get("application");
  expect(application.commits).toBe(1);
  expect(application.samples.filter(({ commitPointMs }) => commitPointMs !== null)).toHaveLength(1);
  expect((await get("workload")).commits).toBeGreaterThan(0);
});
