import type { Kill } from "../src/ui/wire.js";
import { badge, type Child, element, note } from "./dom.js";
import { counted } from "./format.js";

const shownKills = 2;

const meanings: Record<Kill["outcome"], string> = {
  ordered: "Waiting for a client to get there.",
  locked: "Its locks stand until another client meets them.",
  "rolled forward": "The payment was already decided, so the client that met its lock completed it.",
  "rolled back": "Nothing was decided yet, so once its locks expired, another client undid the payment.",
};

/** What became of the payments of killed clients, and why. */
export function killReport(kills: Kill[]): Child[] {
  if (kills.length === 0)
    return [note("Kill a client in the middle of a payment, and see the others finish or undo it.")];
  const count = (wanted: Kill["outcome"]): number => kills.filter(({ outcome }) => outcome === wanted).length;
  const killed = counted(kills.length - count("ordered"), "client");
  const lines = kills.slice(-shownKills).map(({ number, moment, outcome }) => {
    const tone = outcome === "rolled forward" ? "good" : outcome === "rolled back" ? "warn" : "";
    return note(badge(tone, outcome), ` No. ${number}, just ${moment} its commit point. ${meanings[outcome]}`);
  });
  const tally = `${killed} killed: ${count("rolled forward")} rolled forward, ${count("rolled back")} rolled back`;
  return [element("p", "", element("b", "", tally)), ...lines.reverse()];
}
