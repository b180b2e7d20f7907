import { type Comparison, type Mode, type ModeFigures, modes } from "../src/ui/wire.js";
import { post, watch } from "./api.js";
import { verdict } from "./audit.js";
import { Chart } from "./chart.js";
import { byId, element, fill, note, pair } from "./dom.js";
import { duration, whole } from "./format.js";
import { sliders } from "./sliders.js";

/** How each works, and no claim on its rank: the summary takes that from the figures. */
const looks: Record<Mode, { label: string; color: string; how: string }> = {
  none: { label: "No transactions", color: "grey", how: "Plain reads and writes. One update can overwrite another." },
  "two-phase": {
    label: "Two-phase",
    color: "teal",
    how: "Locks what it writes, then commits. What it only read is not checked, so overdrafts can slip through.",
  },
  async: {
    label: "Async commit",
    color: "blue",
    how: "As two-phase, but it answers as soon as its locks are in place.",
  },
  pessimistic: {
    label: "Pessimistic",
    color: "amber",
    how: "Locks all three cells as it reads them. When two transfers clash, one waits or starts again.",
  },
  serializable: {
    label: "Serializable",
    color: "violet",
    how: "Two-phase, and it starts again if anything that it read has changed.",
  },
  "one-phase": {
    label: "One-phase",
    color: "green",
    how: "Checks its reads and writes in one step, with no locks. The default, where the store can do it.",
  },
  group: {
    label: "Group commit",
    color: "pink",
    how: "As one-phase, but all share one client, which commits clashing transfers together.",
  },
};

export function comparisonView(): (signal: AbortSignal) => unknown {
  const showSettings = sliders(byId("comparison-sliders"));
  const lines = modes.map((mode) => looks[mode]);
  const chart = new Chart(byId("race"), { title: "Transfers per second", lines, format: whole, height: 190 });
  byId("restart").addEventListener("click", () => post("comparison/restart"));

  return (signal) =>
    watch<Comparison>("comparison", signal, (comparison) => {
      showSettings(comparison.settings);
      fill(byId("elapsed"), `running for ${whole(comparison.elapsedMs / 1000)} s`);
      const fastest = Math.max(1, ...comparison.modes.map(({ perSecond }) => perSecond));
      fill(byId("modes"), ...comparison.modes.map((figures) => card(figures, fastest)), summary(comparison.modes));
      const { samples } = comparison;
      const rates = modes.map((_, index) => samples.map(({ perSecond }) => perSecond[index] ?? null));
      chart.draw(
        samples.map(({ elapsedMs }) => elapsedMs),
        rates,
      );
    });
}

function retryRate({ retries, transfers }: ModeFigures): number {
  return (100 * retries) / Math.max(1, transfers);
}

function summary(all: ModeFigures[]): HTMLElement {
  const most = (measure: (figures: ModeFigures) => number, among: ModeFigures[]): string => {
    const [first] = among.toSorted((a, b) => measure(b) - measure(a));
    return first && measure(first) > 0 ? looks[first.mode].label : "–";
  };
  const sound = all.filter(
    ({ mode, audit, overdrafts }) => mode !== "none" && audit.total === audit.expected && !overdrafts,
  );
  return element(
    "article",
    "card summary",
    element("h2", "", "So far"),
    ...[
      ["Fastest with no fault seen", most(({ perSecond }) => perSecond, sound)],
      ["Most retries for each transfer", most(retryRate, all)],
    ].flatMap(([label, mode]) => [note(label), element("p", "verdict", mode)]),
  );
}

function card(figures: ModeFigures, fastest: number): HTMLElement {
  const { mode, perSecond, transfers, medianMs, p99Ms, audit, overdrafts } = figures;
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
    pair("slowest 1%", duration(p99Ms)),
    pair("transfers", whole(transfers)),
    pair("retries in 100 transfers", whole(retryRate(figures))),
    element("hr", ""),
    pair("money", verdict(audit)),
    pair(
      "overdrafts",
      element("span", `badge ${overdrafts ? "bad" : "good"}`, `${overdrafts ? whole(overdrafts) : "none"} seen`),
    ),
  );
}
