import type { About, Live, Sample, Workload } from "../src/ui/wire.js";
import { call, watch } from "./api.js";
import { verdict } from "./audit.js";
import { Chart, type ChartOptions, type Line } from "./chart.js";
import { byId, element, fill } from "./dom.js";
import { duration, whole } from "./format.js";
import { drawPipeline } from "./pipeline.js";
import { sliders } from "./sliders.js";

type Curve = Omit<ChartOptions, "lines" | "height"> & { lines: (Line & { field: keyof Sample })[] };

const curves: Curve[] = [
  {
    title: "Throughput, per second",
    format: whole,
    lines: [
      { field: "transactionsPerSecond", label: "transactions", color: "teal" },
      { field: "observerRunsPerSecond", label: "observer runs", color: "violet" },
      { field: "commitsPerSecond", label: "all commits", color: "grey" },
    ],
  },
  {
    title: "Latency, ms",
    format: duration,
    lines: [
      { field: "medianMs", label: "median", color: "teal" },
      { field: "p99Ms", label: "99th percentile", color: "amber" },
    ],
  },
  { title: "Conflicts", format: whole, lines: [{ field: "conflictsPerSecond", label: "per second", color: "red" }] },
  {
    title: "Recovered locks",
    format: whole,
    isTally: true,
    lines: [
      { field: "rolledForward", label: "rolled forward", color: "blue" },
      { field: "rolledBack", label: "rolled back", color: "amber" },
    ],
  },
  { title: "Observer backlog", format: whole, lines: [{ field: "backlog", label: "cells", color: "violet" }] },
];

export function liveView({ namespace }: About): (signal: AbortSignal) => void {
  const charts = curves.map((curve) => ({ curve, chart: new Chart(byId("curves"), { ...curve, height: 120 }) }));
  const showSettings = sliders(byId("live-sliders"));
  const application = byId<HTMLInputElement>("source-application");
  // A demonstration would share the application's thread, so there it starts only when asked for.
  application.checked = namespace !== null;
  byId("source").hidden = namespace === null;
  byId("kill").addEventListener("click", () => call("POST", "workload/kill"));

  const render = (live: Live | Workload): void => {
    drawPipeline(live);
    const timesMs = live.samples.map(({ wallMs }) => wallMs);
    for (const { curve, chart } of charts)
      chart.draw(
        timesMs,
        curve.lines.map(({ field }) => live.samples.map((sample) => sample[field])),
      );
    if (!("audit" in live)) return;
    showSettings(live.settings);
    const total = element("b", "", whole(live.audit.total ?? live.audit.expected));
    const killed = `${live.killed} ${live.killed === 1 ? "client" : "clients"} killed`;
    fill(
      byId("audit"),
      element("p", "", "Money ", total, " ", verdict(live.audit)),
      element("p", "note", `scratch data · ${killed}`),
    );
  };

  return (signal) => {
    let source: AbortController | undefined;
    const follow = (): void => {
      source?.abort();
      source = new AbortController();
      byId("live-toolbar").hidden = application.checked;
      const note = application.checked
        ? "What the client in this process does. Other processes show only in the backlog."
        : "Transfers among scratch accounts in memory. Your store is not touched.";
      fill(byId("source-note"), note);
      void watch(application.checked ? "application" : "workload", AbortSignal.any([signal, source.signal]), render);
    };
    byId("source").addEventListener("change", follow, { signal });
    follow();
  };
}
