import type { Database } from "../api/database.js";
import { invalid } from "../base/errors.js";
import { LiveBank } from "./bank/live-bank.js";
import { Race } from "./bank/race.js";
import { inspectorRoutes } from "./inspector/routes.js";
import { openSampleData } from "./inspector/sample-data.js";
import { ApplicationMonitor } from "./live/application.js";
import { outageOf } from "./live/outage.js";
import type { Routes } from "./respond.js";
import { stepsRoutes } from "./steps/routes.js";
import { Watched } from "./watched.js";
import { type About, controls, type Settings } from "./wire.js";

/** A visible page asks twice a second. */
const busyIdleMs = 3000;
/** For figures that a page may come back to. The application pays a little for its events until then. */
const keptIdleMs = 5 * 60_000;
/** For what uses no processor while it waits. */
const quietIdleMs = 30 * 60_000;

/** Only the inspector and the application's monitor are given `db`. */
export function createApi(db: Database | undefined): { routes: Routes; close(): Promise<unknown> } {
  const settings = settingsFrom(new URLSearchParams());
  const bank = new Watched(() => LiveBank.open(settings), keptIdleMs);
  const race = new Watched(() => Race.open({ ...settings }), busyIdleMs);
  const sampleData = new Watched(openSampleData, quietIdleMs);
  const application = new Watched(async () => {
    if (!db) throw invalid("This dashboard was started without a database.");
    return new ApplicationMonitor(db);
  }, keptIdleMs);
  const outage = db && outageOf(db);

  const routes: Routes = {
    "GET /api/about": (): About => ({ namespace: db?.client.telemetry.source.namespace ?? null, outage: outage?.() }),
    "GET /api/application": async () => (await application.use()).view(),
    "GET /api/workload": async () => (await bank.use()).view(),
    "POST /api/workload/kill": async () => (await bank.use()).kill(),
    "POST /api/settings": (query) => {
      Object.assign(settings, settingsFrom(query, settings));
      void race.stop();
      return settings;
    },
    "GET /api/comparison": async () => (await race.use()).view(),
    "POST /api/comparison/restart": () => void race.stop(),
    ...stepsRoutes(),
    ...inspectorRoutes(async () => db ?? sampleData.use()),
  };
  return { routes, close: () => Promise.all([bank, race, sampleData, application].map((each) => each.stop())) };
}

/** What the query does not name stays as it is. */
function settingsFrom(query: URLSearchParams, current?: Settings): Settings {
  const read = (name: keyof Settings): number => {
    const { min, max, start } = controls[name];
    const value = Number(query.get(name) ?? current?.[name] ?? start);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw invalid(`${name} must be a whole number from ${min} to ${max}.`);
  };
  return { clients: read("clients"), contentionPercent: read("contentionPercent"), delayMs: read("delayMs") };
}
