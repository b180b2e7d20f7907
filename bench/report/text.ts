import type { Cost } from "../costs.js";
import { profileParts } from "../profile.js";
import type { Result, SideResult } from "../result.js";
import { figureNames, percent, ratioPhrase, rounded, targetPhrase, withSpread } from "./phrases.js";

export function resultText({ name, ours, against, ratios, shares }: Result): string {
  const ratioLines = ratios.map(
    (ratio) => `  ${figureNames[ratio.figure]} ${ratioPhrase(ratio)}, target ${targetPhrase(ratio)}`,
  );
  const profile = shares
    ? [`    ${shares.map((share, at) => `${profileParts[at]} ${percent(share)}`).join("; ")}`]
    : [];
  return [name, ...sideLines(ours), ...profile, ...(against ? sideLines(against) : []), ...ratioLines, ""].join("\n");
}

function sideLines(side: SideResult): string[] {
  const figures = [
    `${withSpread(side.rate)} a second`,
    `median ${rounded(side.medianMs.median)} ms, p99 ${rounded(side.p99Ms.median)} ms`,
    `CPU µs: client ${rounded(side.clientCpuUs)}, server ${rounded(side.serverCpuUs)}`,
    `heap ${rounded(side.heapBytes / 2 ** 20)} MiB`,
  ];
  return [`  ${side.label}`, `    ${figures.join("; ")}`];
}

export function costText({ name, label, value, unit }: Cost): string {
  return `${name}\n  ${label}: ${rounded(value)} ${unit}\n`;
}
