import type { Live, StageFigures } from "../src/ui/wire.js";
import { byId, type Child, element, fill, pair } from "./dom.js";
import { duration, whole } from "./format.js";

const stages = [
  ["begin", "Begin"],
  ["read", "Read"],
  ["prewrite", "Prewrite"],
  ["validate", "Validate"],
  ["commit-point", "Commit point"],
  ["secondaries", "Secondaries"],
] as const;

const idle: StageFigures = { perSecond: 0, count: 0, failed: 0, medianMs: null, p99Ms: null };

interface Box {
  readonly className: string;
  /** Of what flows into it. */
  readonly perSecond: number;
  readonly content: Child[];
}

export function drawPipeline(live: Live): void {
  const shown = stages.filter(([stage]) => stage !== "validate" || live.stages.validate);
  drawLane(
    byId("transaction-lane"),
    shown.map(([stage, label]) => stageBox(stage, label, live.stages[stage])),
  );
  const { count, failed } = live.stages.transaction ?? idle;
  fill(
    byId("transactions-note"),
    `${whole(count)} finished, ${whole(failed)} failed. The stages count every attempt, and observers' runs too.`,
  );

  const runs = live.observers.map(({ name, runs }) => stageBox("observer run", name, runs));
  const notify = stageBox("observer", "Notify", live.stages.notify);
  drawLane(byId("observer-lane"), runs.length > 0 ? [notify, backlogBox(live), ...runs] : []);
  const watching = live.observers.map(({ name, table }) => `${name} watches ${table}`).join(", ");
  fill(byId("observers-note"), watching || "none is registered");
}

function stageBox(className: string, label: string, figures = idle): Box {
  const { perSecond, count, failed, medianMs, p99Ms } = figures;
  const content = [
    element("h3", "", label),
    element("p", "figure", whole(perSecond), element("small", "", "/s")),
    pair("median", duration(medianMs)),
    pair("p99", duration(p99Ms)),
    pair("done", whole(count)),
    pair("failed", element("span", failed > 0 ? "bad" : "", whole(failed))),
  ];
  return { className, perSecond, content };
}

function backlogBox({ observers, stages }: Live): Box {
  const sum = (field: "backlog" | "setAside"): number => observers.reduce((total, each) => total + each[field], 0);
  const content = [
    element("h3", "", "Backlog"),
    element("p", "figure", whole(sum("backlog")), element("small", "", "cells")),
    ...observers.map(({ name, backlog }) => pair(name, whole(backlog))),
    pair("set aside", element("span", sum("setAside") > 0 ? "bad" : "", whole(sum("setAside")))),
  ];
  return { className: "observer backlog", perSecond: stages.notify?.perSecond ?? 0, content };
}

/** Keeps the boxes that are there, so that the flow between them does not start again at each poll. */
function drawLane(lane: HTMLElement, boxes: Box[]): void {
  while (lane.children.length > boxes.length) lane.lastElementChild?.remove();
  boxes.forEach(({ className, perSecond, content }, index) => {
    const box = lane.children[index] ?? lane.appendChild(element("li", ""));
    box.className = perSecond > 0 ? `${className} flowing` : className;
    fill(box, ...content);
  });
}
