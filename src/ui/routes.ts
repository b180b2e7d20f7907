import type { Database } from "../api/database.js";
import { invalid } from "../base/errors.js";
import { oneOf } from "../transaction/options.js";
import { LiveBank } from "./bank/live-bank.js";
import { Race } from "./bank/race.js";
import { inspectorRoutes } from "./inspector/routes.js";
import { openSampleData } from "./inspector/sample-data.js";
import { Monitor } from "./live/monitor.js";
import type { Routes } from "./respond.js";
import { Scene } from "./steps/scene.js";
import { Watched } from "./watched.js";
import { type About, controls, roles, type Settings } from "./wire.js";

/** A visible page asks twice a second. */
const busyIdleMs = 3000;
/** For what uses no processor while it waits. */
const quietIdleMs = 30 * 60_000;

/** Only the inspector and the application's monitor are given `db`. */
export function createApi(db: Database | undefined): { routes: Routes; close(): Promise<unknown> } {
  const settings = settingsFrom(new URLSearchParams());
  const bank = new Watched(() => LiveBank.open(settings), busyIdleMs);
  const race = new Watched(() => Race.open({ ...settings }), busyIdleMs);
  const scene = new Watched(Scene.open, quietIdleMs);
  const sampleData = new Watched(openSampleData, quietIdleMs);
  const application = new Watched(async () => {
    if (!db) throw invalid("This dashboard was started without a database.");
    return new Monitor(db, (event) => event.client === db.client.name);
  }, busyIdleMs);

  const routes: Routes = {
    "GET /api/about": (): About => ({ namespace: db?.client.telemetry.source.namespace ?? null }),
    "GET /api/application": async () => (await application.use()).view(),
    "GET /api/workload": async () => (await bank.use()).view(),
    "POST /api/workload/kill": async () => (await bank.use()).kill(),
    "POST /api/settings": (query) => {
      Object.assign(settings, settingsFrom(query));
      return race.stop();
    },
    "GET /api/comparison": async () => (await race.use()).view(),
    "POST /api/comparison/restart": () => race.stop(),
    "GET /api/steps": async () => (await scene.use()).view(),
    "POST /api/steps/act": async (query) => {
      const role = oneOf("role", query.get("role"), roles);
      const action = oneOf("action", query.get("action"), ["start", "step", "run", "crash"]);
      return (await scene.use()).act(role, action);
    },
    "POST /api/steps/expire": async () => (await scene.use()).expire(),
    "POST /api/steps/reset": async () => {
      void scene.stop();
      return (await scene.use()).view();
    },
    ...inspectorRoutes(async () => db ?? sampleData.use()),
  };
  return { routes, close: () => Promise.all([bank, race, scene, sampleData, application].map((each) => each.stop())) };
}

function settingsFrom(query: URLSearchParams): Settings {
  const read = (name: keyof Settings): number => {
    const { min, max, start } = controls[name];
    const value = Number(query.get(name) ?? start);
    if (Number.isInteger(value) && value >= min && value <= max) return value;
    throw invalid(`${name} must be a whole number from ${min} to ${max}.`);
  };
  return { clients: read("clients"), contentionPercent: read("contentionPercent"), delayMs: read("delayMs") };
}
