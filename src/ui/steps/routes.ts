import { oneOf } from "../../transaction/options.js";
import type { Routes } from "../respond.js";
import { roles } from "../wire.js";
import { Scene } from "./scene.js";

const keptScenes = 64;

/** Each tab names a scene of its own. A scene holds no timer, so one that is forgotten needs no closing. */
export function stepsRoutes(): Routes {
  const scenes = new Map<string | null, Promise<Scene>>();
  const sceneOf = (query: URLSearchParams): Promise<Scene> => {
    const tab = query.get("tab");
    const scene = scenes.get(tab) ?? Scene.open();
    scenes.delete(tab);
    scenes.set(tab, scene);
    for (const leastUsed of [...scenes.keys()].slice(0, -keptScenes)) scenes.delete(leastUsed);
    return scene;
  };
  return {
    "GET /api/steps": async (query) => (await sceneOf(query)).view(),
    "POST /api/steps/act": async (query) => {
      const role = oneOf("role", query.get("role"), roles);
      const action = oneOf("action", query.get("action"), ["start", "step", "run", "crash"]);
      return (await sceneOf(query)).act(role, action);
    },
    "POST /api/steps/expire": async (query) => (await sceneOf(query)).expire(),
    "POST /api/steps/reset": async (query) => {
      scenes.delete(query.get("tab"));
      return (await sceneOf(query)).view();
    },
  };
}
