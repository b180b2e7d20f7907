import { type Comparison, type Mode, type ModeFigures, modes } from "../src/ui/wire.js";
import { call, watch } from "./api.js";
import { verdict } from "./audit.js";
import { Chart } from "./chart.js";
import { byId, element, fill, pair } from "./dom.js";
import { duration, whole } from "./format.js";
import { sliders } from "./sliders.js";

const looks: Record<Mode, { label: string; color: string; how: string }> = {
  none: { label: "No transactions", color: "grey", how: "Plain reads and writes. One update can overwrite another." },
  "two-phase": { label: "Two-phase", color: "teal", how: "The default. Snapshot isolation, which allows write skew." },
  async: { label: "Async commit", color: "blue", how: "The same isolation, acknowledged a round trip sooner." },
  pessimistic: {
    label: "Pessimistic",
    color: "amber",
    how: "Locks each cell as it reads it, so rivals wait their turn.",
  },
  serializable: { label: "Serializable", color: "violet", how: "Checks its reads again before the commit point." },
};

export function comparisonView(): (signal: AbortSignal) => unknown {
  const showSettings = sliders(byId("comparison-sliders"));
  const lines = modes.map((mode) => looks[mode]);
  const chart = new Chart(byId("race"), { title: "Transfers per second", lines, format: whole, height: 190 });
  byId("restart").addEventListener("click", () => call("POST", "comparison/restart"));

  return (signal) =>
    watch<Comparison>("comparison", signal, (comparison) => {
      showSettings(comparison.settings);
      fill(byId("elapsed"), `running for ${whole(comparison.elapsedMs / 1000)} s`);
      const fastest = Math.max(1, ...comparison.modes.map(({ perSecond }) => perSecond));
      fill(byId("modes"), ...comparison.modes.map((figures) => card(figures, fastest)));
      const { samples } = comparison;
      const rates = modes.map((_, index) => samples.map(({ perSecond }) => perSecond[index] ?? null));
      chart.draw(
        samples.map(({ elapsedMs }) => elapsedMs),
        rates,
      );
    });
}

function card(figures: ModeFigures, fastest: number): HTMLElement {
  const { mode, perSecond, transfers, medianMs, p99Ms, retries, audit, overdrafts } = figures;
  const { label, color, how } = looks[mode];
  const bar = element("span", "");
  bar.style.width = `${(100 * perSecond) / fastest}%`;
  return element(
    "article",
    `card mode ${color}`,
    element("h2", "key", label),
    element("p", "note", how),
    element("p", "figure", whole(perSecond), element("small", "", "transfers/s")),
    element("div", "bar", bar),
    pair("median", duration(medianMs)),
    pair("99th percentile", duration(p99Ms)),
    pair("transfers", whole(transfers)),
    pair("retries", whole(retries)),
    element("hr", ""),
    pair("money", verdict(audit)),
    pair(
      "overdrafts",
      element("span", `badge ${overdrafts ? "bad" : "good"}`, `${overdrafts ? whole(overdrafts) : "none"} seen`),
    ),
  );
}
