import { type ActorView, type LogEntry, type PaperCell, type Role, roles, type Walkthrough } from "../src/ui/wire.js";
import { get, post } from "./api.js";
import { badge, button, byId, element, enable, fill, grid } from "./dom.js";

const cast: Record<Role | "clock", { name: string; aim: string; color: string }> = {
  transfer: { name: "Transfer", aim: "wang pays li 30", color: "teal" },
  reader: { name: "Reader", aim: "reads li, then wang", color: "blue" },
  rival: { name: "Rival", aim: "li pays wang 5", color: "violet" },
  clock: { name: "Clock", aim: "", color: "grey" },
};

export function stepsView(): () => unknown {
  const tab = crypto.randomUUID();
  const show = ({ actors, cells, log }: Walkthrough): void => {
    for (const { role, show } of cards) show(actors[role]);
    fill(byId("cells"), paperTable(cells));
    fill(byId("log"), ...log.map(logItem).reverse());
    // A client answers its caller right after its commit point, which must not push that line out of sight.
    const latest = log.slice(log.at(-2)?.mark === "commit point" ? -2 : -1);
    fill(byId("latest"), ...latest.map(logItem));
  };
  const send = async (path: string, query = {}): Promise<void> => show(await post(`steps/${path}`, { tab, ...query }));
  const cards = roles.map((role) => ({ role, show: actorCard(role, (action) => send("act", { role, action })) }));
  byId("expire").addEventListener("click", () => send("expire"));
  byId("reset").addEventListener("click", () => send("reset"));
  return async () => show(await get("steps", { tab }));
}

function actorCard(role: Role, act: (action: string) => unknown): (view: ActorView) => void {
  const { name, aim, color } = cast[role];
  const [state, status] = [element("span", ""), element("p", "status")];
  const start = button("", "Start", () => act("start"));
  const moves = [
    button("primary", "Step", () => act("step")),
    button("", "Run", () => act("run")),
    button("danger", "Crash", () => act("crash")),
  ];
  const heading = element("div", "heading", element("h2", "key", name), element("span", "note", aim), state);
  const card = element("article", `card actor ${color}`, heading, status, element("div", "buttons", start, ...moves));
  card.ariaLabel = name;
  byId("actors").append(card);
  return (view) => {
    state.className = `badge ${{ idle: "", running: "good", crashed: "bad", done: "" }[view.state]}`;
    fill(state, view.state);
    fill(status, view.status);
    enable(start, view.state !== "running");
    for (const move of moves) enable(move, view.state === "running");
  };
}

function paperTable(cells: PaperCell[]): HTMLElement {
  const entry = (className: string, ts: number, text: string): HTMLElement =>
    element("span", `entry ${className}`, element("i", "", `${ts}:`), ` ${text}`);
  const rows = cells.map(({ row, versions, lock }) => {
    const current = versions.find(({ commitTs }) => commitTs !== null);
    const age = (version: PaperCell["versions"][number]): string =>
      version === current ? "current" : version.commitTs === null ? "pending" : "";
    const data = versions.map((version) => entry(age(version), version.startTs, String(version.value)));
    const writes = versions.map((version) =>
      version.commitTs === null
        ? element("span", "entry", "\u00a0")
        : entry(age(version), version.commitTs, `data @ ${version.startTs}`),
    );
    const held = lock && entry("pending", lock.startTs, lock.primary ? `primary @ ${lock.primary}` : "I am primary");
    const expired = lock?.expired && element("span", "badge bad", "expired");
    return [
      element("b", "", row),
      element("div", "", ...data),
      element("div", "", held, expired),
      element("div", "", ...writes),
    ];
  });
  return grid(["row", "data", "lock", "write"], rows);
}

function logItem({ who, text, mark, looks = 0 }: LogEntry): HTMLElement {
  const { name, color } = cast[who];
  const marks = [mark && badge(mark === "roll back" ? "warn" : "good", mark), looks > 1 && badge("", `${looks} looks`)];
  return element("li", color, element("b", "key", name), element("span", "", `${text} `, ...marks));
}
