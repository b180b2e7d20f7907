import { byId } from "./dom.js";

/** `connection` makes the whole page stale. `view` is what a view's figures report, and `action` what a button met. */
type Source = "connection" | "view" | "action";

const actionShownMs = 6000;
const problems: Partial<Record<Source, string | undefined>> = {};
let actionTimer: number | undefined;

/** Each source clears its own problem. An action is not tried again, so its problem goes after a while. */
export function showProblem(source: Source, message: string | undefined): void {
  problems[source] = message;
  if (source === "action") {
    clearTimeout(actionTimer);
    if (message) actionTimer = setTimeout(() => showProblem("action", undefined), actionShownMs);
  }
  const banner = byId("problem");
  const text = problems.connection ?? problems.action ?? problems.view ?? "";
  if (banner.textContent !== text) banner.textContent = text;
  document.body.classList.toggle("stale", problems.connection !== undefined);
}
