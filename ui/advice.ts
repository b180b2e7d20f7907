import type { CellView, LockState } from "../src/ui/wire.js";
import { badge, type Child, element } from "./dom.js";

type State = NonNullable<CellView["state"]>;

const resolve = "percolator locks --resolve";

const states: Record<State, { tone: "good" | "warn" | "bad"; label: string; text: string; command?: string }> = {
  alive: {
    tone: "warn",
    label: "locked",
    text: "Nothing is decided yet, and the lock has not expired. Leave it. If it stays for long, look for a transaction that your application has not ended.",
  },
  expired: {
    tone: "bad",
    label: "lock expired",
    text: "Its client has stopped before the commit point. The next client that meets the lock undoes the change. To do so now, run this on the same store:",
    command: resolve,
  },
  committing: {
    tone: "good",
    label: "committing",
    text: "An async commit with all its locks in place. Its client, or the next that meets the lock, completes it. To do so now, run this on the same store:",
    command: resolve,
  },
  committed: {
    tone: "good",
    label: "committed, still locked",
    text: "Its transaction has committed, and readers get the new value. The next client that meets the lock removes it. To do so now, run this on the same store:",
    command: resolve,
  },
  "rolled back": {
    tone: "warn",
    label: "undone, still locked",
    text: "Its transaction was undone, and the change will never show. The next client that meets the lock removes it. To do so now, run this on the same store:",
    command: resolve,
  },
  undecidable: {
    tone: "bad",
    label: "primary damaged",
    text: "The cell that decides its transaction is damaged. To find all the damage, run",
    command: "percolator check",
  },
  damaged: {
    tone: "bad",
    label: "damaged",
    text: "Reads of a damaged record fail with CORRUPT. To find all the damage, run",
    command: "percolator check",
  },
};

export function stateBadge(state: State): HTMLElement {
  return badge(states[state].tone, states[state].label);
}

/** What a state means, and what to do about it. */
export function advice(state: LockState | "damaged", ...lead: Child[]): HTMLElement {
  const { tone, text, command } = states[state];
  const cure = command && element("code", "", command);
  return element("p", `advice ${tone}`, stateBadge(state), " ", ...lead, `${text} `, cure);
}

export function failureAdvice(): HTMLElement {
  const text = "The observer kept throwing, so these changes were set aside; none is lost. Mend the cause, then run ";
  const [command, method] = ["percolator observers --retry", "db.retryFailures()"].map((each) =>
    element("code", "", each),
  );
  return element("p", "advice warn", text, command, " or call ", method);
}
