import type { About } from "../src/ui/wire.js";
import { call, showProblem } from "./api.js";
import { comparisonView } from "./comparison.js";
import { byId } from "./dom.js";
import { inspectorView } from "./inspector.js";
import { liveView } from "./live.js";
import { stepsView } from "./steps.js";

addEventListener("unhandledrejection", (event) => showProblem((event.reason as Error).message));

// A module that fails raises no `unhandledrejection`.
const about = await call<About>("GET", "about").catch((error: Error) => {
  showProblem(error.message);
  throw error;
});
/** Each shows its view until the signal aborts. */
const views = new Map<string, (signal: AbortSignal) => unknown>([
  ["live", liveView(about)],
  ["comparison", comparisonView()],
  ["steps", stepsView()],
  ["inspector", inspectorView(about)],
]);
let shown: AbortController | undefined;

function show(): void {
  const wanted = location.hash.slice(1);
  const current = views.has(wanted) ? wanted : "live";
  for (const name of views.keys()) byId(`${name}-view`).hidden = name !== current;
  for (const link of document.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  showProblem(undefined);
  shown?.abort();
  shown = new AbortController();
  views.get(current)?.(shown.signal);
}

addEventListener("hashchange", show);
show();
