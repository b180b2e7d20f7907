import type { About, Application, Sample, Workload } from "../src/ui/wire.js";
import { post, watch } from "./api.js";
import { verdict } from "./audit.js";
import { Chart, type ChartOptions, type Line } from "./chart.js";
import { clientTable } from "./clients.js";
import { byId, element, fill } from "./dom.js";
import { duration, rate, whole } from "./format.js";
import { killReport } from "./kills.js";
import { drawPipeline } from "./pipeline.js";
import { sliders } from "./sliders.js";

type Curve = Omit<ChartOptions, "lines" | "height"> & {
  lines: (Line & { field: keyof Sample })[];
  /** Known only of transactions in this process. */
  isLocal?: boolean;
};

const curves: Curve[] = [
  {
    title: "Throughput, per second",
    format: rate,
    lines: [
      { field: "commitsPerSecond", label: "commits", color: "teal" },
      { field: "observerRunsPerSecond", label: "of which observer runs", color: "violet" },
    ],
  },
  {
    title: "Latency, ms",
    format: duration,
    isLocal: true,
    lines: [
      { field: "medianMs", label: "median", color: "teal" },
      { field: "p99Ms", label: "slowest 1%", color: "amber" },
      { field: "commitPointMs", label: "commit point alone", color: "blue" },
    ],
  },
  { title: "Conflicts", format: rate, lines: [{ field: "conflictsPerSecond", label: "per second", color: "red" }] },
  {
    title: "Recovered locks",
    format: whole,
    isTally: true,
    isLocal: true,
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
  byId("kill").addEventListener("click", () => post("workload/kill"));

  const render = (live: Application | Workload): void => {
    const isLocal = "audit" in live || Object.keys(live.stages).length > 0;
    drawPipeline(live, isLocal);
    const timesMs = live.samples.map(({ wallMs }) => wallMs);
    byId("curves").classList.toggle("few", !isLocal);
    for (const { curve, chart } of charts) {
      chart.card.hidden = curve.isLocal === true && !isLocal;
      const values = curve.lines.map(({ field }) => live.samples.map((sample) => sample[field]));
      chart.draw(timesMs, values);
    }
    if ("clients" in live) fill(byId("clients"), clientTable(live.clients));
    else renderBank(live);
  };
  const renderBank = (live: Workload): void => {
    showSettings(live.settings);
    const total = element("b", "", whole(live.audit.total ?? live.audit.expected));
    fill(byId("audit"), "Money in all accounts ", total, " ", verdict(live.audit));
    fill(byId("kills"), ...killReport(live.kills));
  };

  return (signal) => {
    let source: AbortController | undefined;
    const follow = (): void => {
      source?.abort();
      source = new AbortController();
      byId("live-toolbar").hidden = application.checked;
      byId("demo-intro").hidden = application.checked;
      byId("clients-card").hidden = !application.checked;
      void watch(application.checked ? "application" : "workload", AbortSignal.any([signal, source.signal]), render);
    };
    byId("source").addEventListener("change", follow, { signal });
    follow();
  };
}
