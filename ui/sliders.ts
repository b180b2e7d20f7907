import { controls, type Settings } from "../src/ui/wire.js";
import { post } from "./api.js";
import { element, fill } from "./dom.js";

const labels: [name: keyof Settings, label: string, unit: string][] = [
  ["clients", "Clients", ""],
  ["contentionPercent", "Payments on hot accounts", "%"],
  ["delayMs", "Store delay", " ms"],
];

/** Draws the workload's controls. The function that it gives shows the server's settings, which all pages share. */
export function sliders(parent: HTMLElement): (settings: Settings) => void {
  const all = labels.map(([name, label, unit]) => {
    const { min, max, start } = controls[name];
    const input = Object.assign(element("input", ""), { type: "range", min, max, value: start, ariaLabel: label });
    const value = element("b", "", start + unit);
    let [applied, sending, isDragged] = [start, 0, false];
    const show = (): void => {
      // Otherwise a poll would pull back the slider that is being moved.
      if (sending === 0 && !isDragged) input.valueAsNumber = applied;
      fill(value, input.value + unit, input.valueAsNumber !== applied && element("small", "", ` (now ${applied})`));
    };
    input.addEventListener("input", () => {
      isDragged = true;
      show();
    });
    // A drag that ends where it began fires no `change`.
    input.addEventListener("pointerup", () => {
      isDragged &&= input.valueAsNumber !== applied;
    });
    input.addEventListener("change", async () => {
      isDragged = false;
      sending++;
      try {
        applied = (await post<Settings>("settings", { [name]: input.value }))[name];
      } finally {
        sending--;
        show();
      }
    });
    parent.append(element("label", "slider", element("span", "", label, value), input));
    return (settings: Settings): void => {
      applied = settings[name];
      show();
    };
  });
  return (settings) => {
    for (const show of all) show(settings);
  };
}
