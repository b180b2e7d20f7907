import type { Live, StageFigures } from "../src/ui/wire.js";
import { byId, type Child, element, fill, note, pair } from "./dom.js";
import { counted, duration, whole } from "./format.js";

const stages = [
  ["wait", "Wait", "For a turn or a lock"],
  ["begin", "Begin", "Takes a snapshot"],
  ["read", "Read", "From that snapshot"],
  ["prewrite", "Prewrite", "Locks what it writes"],
  ["validate", "Validate", "Rechecks its reads"],
  ["commit-point", "Commit point", "One write decides"],
  ["secondaries", "Secondaries", "Frees other locks"],
] as const;

/** Not every kind of commit has these. */
const optionalStages: string[] = ["prewrite", "validate", "secondaries"];

const idle: StageFigures = { perSecond: 0, count: 0, failed: 0, medianMs: null, p99Ms: null };

interface Box {
  readonly className: string;
  /** Of what flows into it. */
  readonly perSecond: number;
  readonly content: Child[];
}

/** Stages are timed only in the process that runs them, so with no `isLocal` work there are none to draw. */
export function drawPipeline(live: Live, isLocal: boolean): void {
  const shown = stages.filter(([stage]) => isLocal && (live.stages[stage] || !optionalStages.includes(stage)));
  drawLane(
    byId("transaction-lane"),
    shown.map(([stage, label, meaning]) => stageBox(stage, label, meaning, live.stages[stage])),
  );
  fill(
    byId("transactions-note"),
    isLocal
      ? `${counted(live.commits, "commit")} and ${counted(live.conflicts, "conflict")} in this process. A transaction passes these stages in turn; after a conflict, it starts again.`
      : "This process has run none. To time your application's stages, call startDashboard({ db }) in it.",
  );

  const runs = live.observers.flatMap(({ name, table, runs }) =>
    runs ? stageBox("observer run", name, `Runs when ${table} changes`, runs) : [],
  );
  const notify = live.stages.notify ? [stageBox("observer", "Notify", "Marks a changed cell", live.stages.notify)] : [];
  drawLane(byId("observer-lane"), live.observers.length > 0 ? [...notify, backlogBox(live), ...runs] : []);
  const watching = live.observers.map(
    ({ name, table, workers }) =>
      `${name} watches ${table} (${workers ? counted(workers, "worker") : "no worker runs it"})`,
  );
  fill(
    byId("observers-note"),
    `Functions that run after a cell changes: ${watching.join(", ") || "none is registered"}.`,
  );
}

function stageBox(className: string, label: string, meaning: string, figures = idle): Box {
  const { perSecond, count, failed, medianMs, p99Ms } = figures;
  const content = [
    element("h3", "", label),
    note(meaning),
    element("p", "figure", whole(perSecond), element("small", "", "/s")),
    pair("median", duration(medianMs)),
    pair("slowest 1%", duration(p99Ms)),
    pair("done", whole(count)),
    pair("failed", element("span", failed > 0 ? "bad" : "", whole(failed))),
  ];
  return { className, perSecond, content };
}

function backlogBox({ observers, stages }: Live): Box {
  const sum = (field: "backlog" | "setAside"): number => observers.reduce((total, each) => total + each[field], 0);
  const content = [
    element("h3", "", "Backlog"),
    note("Changes that wait for a run"),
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
