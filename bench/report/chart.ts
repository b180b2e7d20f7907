import type { Ratio, Result } from "../result.js";
import { figureNames, targetPhrase } from "./phrases.js";

const width = 920;
const plot = { left: 350, right: 690, top: 64 };
const rowHeight = 40;

/** It paints its own background, so it stays legible on a page whose theme is not the browser's. */
const style = `
  svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #d8dee4; --ahead: #3b8eea; --behind: #e0791f }
  @media (prefers-color-scheme: dark) { svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #a0a8b2; --grid: #30363d } }
  text { font: 13px system-ui, sans-serif; fill: var(--ink) }
  .paper { fill: var(--paper) } .ahead { fill: var(--ahead) } .behind { fill: var(--behind) }
  .faint { fill: var(--faint); font-size: 12px } .strong { font-weight: 700 }
  .grid { stroke: var(--grid) } .ink { stroke: var(--ink) } .target { fill: var(--ink); stroke: var(--paper) }`;

type Scale = (ratio: number) => number;

/** Bars grow from 1× on a logarithmic axis, so half the rate is as long a bar as twice the rate. */
export function chart(results: Result[]): string {
  const rows = results.flatMap((result) => result.ratios.map((ratio) => ({ result, ratio })));
  const powers = rows.flatMap(({ ratio }) => [ratio.low, ratio.high, ratio.target?.ratio ?? 1].map(Math.log2));
  const [least, most] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const x: Scale = (ratio) =>
    Math.round(plot.left + ((Math.log2(ratio) - least) / (most - least)) * (plot.right - plot.left));
  const bottom = plot.top + rows.length * rowHeight;
  const ticks = Array.from({ length: most - least + 1 }, (_, at) => 2 ** (least + at));
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${bottom + 12}" width="${width}" role="img">`,
    "<title>percolator-kv divided by what it is compared with</title>",
    `<style>${style}\n</style>`,
    '<rect class="paper" width="100%" height="100%"/>',
    ...legend(),
    ...ticks.flatMap((tick) => [
      `<path class="${tick === 1 ? "ink" : "grid"}" d="M${x(tick)} ${plot.top}V${bottom}"/>`,
      text(x(tick), plot.top - 8, tick < 1 ? `1/${1 / tick}` : `${tick}×`, "faint", "middle"),
    ]),
    ...rows.flatMap(({ result, ratio }, at) => row(result, ratio, x, plot.top + (at + 0.5) * rowHeight)),
    "</svg>\n",
  ].join("\n");
}

function legend(): string[] {
  const key = (left: number, mark: string, label: string): string =>
    `<g transform="translate(${left} 22)">${mark}${text(22, 4, label, "faint")}</g>`;
  return [
    text(16, 26, "Ours divided by theirs", "strong"),
    text(16, 42, "For latency and heap, lower is better", "faint"),
    key(plot.left, '<rect class="ahead" y="-7" width="16" height="14"/>', "we are ahead"),
    key(plot.left + 125, '<rect class="behind" y="-7" width="16" height="14"/>', "we are behind"),
    key(plot.left + 255, diamond(8, 0), "target"),
    key(plot.left + 335, whisker(0, 16, 0), "lowest to highest round"),
  ];
}

function row({ ours, against }: Result, ratio: Ratio, x: Scale, y: number): string[] {
  const { figure, median, low, high, target } = ratio;
  const isAhead = figure === "rate" ? median >= 1 : median <= 1;
  const [left, right] = [x(Math.min(1, median)), x(Math.max(1, median))];
  const verdict = target && `target ${targetPhrase(ratio)}`;
  return [
    text(16, y - 3, ours.label),
    text(16, y + 12, `against ${against?.label}`, "faint"),
    `<rect class="${isAhead ? "ahead" : "behind"}" x="${left}" y="${y - 10}" width="${right - left}" height="20"/>`,
    whisker(x(low), x(high), y),
    ...(target ? [diamond(x(target.ratio), y)] : []),
    text(plot.right + 20, y - 3, `${median.toFixed(2)}× the ${figureNames[figure]}`),
    text(plot.right + 20, y + 12, verdict ?? "no target", target?.isMet === false ? "faint strong" : "faint"),
  ];
}

function whisker(left: number, right: number, y: number): string {
  return `<path class="ink" d="M${left} ${y - 4}v8M${left} ${y}H${right}M${right} ${y - 4}v8"/>`;
}

function diamond(x: number, y: number): string {
  return `<path class="target" d="M${x} ${y - 7}l6 7-6 7-6-7z"/>`;
}

function text(x: number, y: number, content: string, classes = "", anchor = "start"): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text x="${x}" y="${y}" class="${classes}" text-anchor="${anchor}">${escaped}</text>`;
}
