import type { About } from "../src/ui/wire.js";
import { get, pause } from "./api.js";
import { comparisonView } from "./comparison.js";
import { byId } from "./dom.js";
import { inspectorView } from "./inspector.js";
import { liveView } from "./live.js";
import { showProblem } from "./problems.js";
import { stepsView } from "./steps.js";

const [pulseMs, patienceMs] = [1000, 3000];

/** Gives a function that shows the view that the address names. */
function router(about: About): () => void {
  /** Each shows its view until the signal aborts. */
  const views = new Map<string, (signal: AbortSignal) => unknown>([
    ["live", liveView(about)],
    ["comparison", comparisonView()],
    ["steps", stepsView()],
    ["inspector", inspectorView(about)],
  ]);
  let shown: AbortController | undefined;
  const show = (): void => {
    const [wanted = ""] = location.hash.slice(1).split("?");
    const current = views.has(wanted) ? wanted : "live";
    for (const name of views.keys()) byId(`${name}-view`).hidden = name !== current;
    for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a"))
      link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
    showProblem("view", undefined);
    showProblem("action", undefined);
    shown?.abort();
    shown = new AbortController();
    views.get(current)?.(shown.signal);
  };
  addEventListener("hashchange", show);
  show();
  return show;
}

/** Whatever the view, says when the server or the store stops answering, and shows the view afresh when they are back. */
async function keepPulse(): Promise<void> {
  let show: (() => void) | undefined;
  let lostAt: string | undefined;
  for (; ; await pause(pulseMs)) {
    if (document.hidden && show) continue;
    const trouble = await get<About>("about", {}, AbortSignal.timeout(patienceMs)).then(
      (about) => {
        show ??= router(about);
        return about.outage;
      },
      (error: Error) => error.message,
    );
    if (lostAt && !trouble) show?.();
    lostAt = trouble && (lostAt ?? new Date().toLocaleTimeString());
    showProblem("connection", trouble && show ? `Stale since ${lostAt}. ${trouble} Still trying.` : trouble);
  }
}

addEventListener("unhandledrejection", (event) => showProblem("action", (event.reason as Error).message));
void keepPulse();
