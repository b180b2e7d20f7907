import uPlot from "uplot";
import { element, fill } from "./dom.js";

export interface Line {
  readonly label: string;
  /** The name of a colour in the style sheet. */
  readonly color: string;
}

export interface ChartOptions {
  readonly title: string;
  readonly lines: readonly Line[];
  readonly format: (value: number) => string;
  readonly height: number;
  /** For rare events: draws bars, and the legend gives their sum. */
  readonly isTally?: boolean;
}

type Values = (number | null)[];

const [minSeconds, font] = [10, "11px Inter, system-ui, sans-serif"];
const compact = new Intl.NumberFormat("en", { notation: "compact" });

/** Looked up at each drawing, so that a chart follows the theme. */
function color(name: string, alpha = ""): () => string {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`) + alpha;
}

/** A value between two gaps has no line to show it. */
function lonePoints({ data }: uPlot, series: number): number[] {
  const values = data[series] as Values;
  const isAt = (at: number): boolean => typeof values[at] === "number";
  return [...values.keys()].filter((at) => isAt(at) && !isAt(at - 1) && !isAt(at + 1));
}

/** A card with curves over the last seconds. Its legend gives the newest values, or those under the pointer. */
export class Chart {
  readonly card: HTMLElement;
  private readonly plot: uPlot;
  private readonly figures: HTMLElement[];

  constructor(
    parent: HTMLElement,
    private readonly options: ChartOptions,
  ) {
    const { title, lines, height } = options;
    this.figures = lines.map(() => element("b", ""));
    const legend = lines.map((line, at) => element("span", `key ${line.color}`, `${line.label} `, this.figures[at]));
    const area = element("div", "plot");
    area.ariaHidden = "true";
    this.card = element("div", "card chart", element("h2", "", title), element("p", "legend", ...legend), area);
    parent.append(this.card);
    this.plot = new uPlot(this.plotOptions(), [[], ...lines.map(() => [])], area);
    new ResizeObserver(() => area.clientWidth && this.plot.setSize({ width: area.clientWidth, height })).observe(area);
  }

  /** The last of `timesMs` is now. */
  draw(timesMs: number[], values: Values[]): void {
    const nowMs = timesMs.at(-1) ?? 0;
    this.plot.setData([timesMs.map((ms) => (ms - nowMs) / 1000), ...values]);
    this.showFigures(this.plot);
  }

  private showFigures({ data, cursor }: uPlot): void {
    const { format, isTally } = this.options;
    this.figures.forEach((figure, line) => {
      const values = data[line + 1] as Values;
      const overall = isTally
        ? values.reduce((sum: number, value) => sum + (value ?? 0), 0)
        : values.findLast((each) => each !== null);
      const value = typeof cursor.idx === "number" ? values[cursor.idx] : overall;
      fill(figure, typeof value === "number" ? format(value) : "–");
    });
  }

  private plotOptions(): uPlot.Options {
    const { lines, height, isTally } = this.options;
    const axis: uPlot.Axis = { stroke: color("muted"), font, ticks: { show: false }, gap: 4 };
    const series = lines.map((line, index): uPlot.Series => {
      const curve = { stroke: color(line.color), width: 1.75, points: { show: false } };
      const points = { show: false, size: 6, fill: color(line.color), filter: lonePoints };
      if (isTally)
        return {
          ...curve,
          fill: color(line.color),
          width: 0,
          paths: uPlot.paths.bars?.({ size: [0.5, 6], align: index ? 1 : -1 }),
        };
      return index === 0 && lines.length < 4
        ? { ...curve, points, fill: color(line.color, "1c") }
        : { ...curve, points };
    });
    return {
      width: 300,
      height,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      hooks: { setCursor: [(plot) => this.showFigures(plot)] },
      scales: {
        x: { time: false, range: (_, min) => [Math.min(min ?? 0, -minSeconds), 0] },
        y: { range: (_, __, max) => [0, Math.max(1.1 * (max ?? 0), 2)] },
      },
      axes: [
        {
          ...axis,
          size: 26,
          gap: 8,
          space: 70,
          incrs: [2, 5, 10, 20, 30, 60],
          grid: { show: false },
          values: (_, ticks) => ticks.map((at) => (at ? `${-at} s ago` : "now")),
        },
        {
          ...axis,
          size: 40,
          space: 22,
          grid: { stroke: color("line"), width: 1 },
          values: (_, ticks) => ticks.map((at) => (at < 10_000 ? String(at) : compact.format(at))),
        },
      ],
      series: [{}, ...series],
    };
  }
}
