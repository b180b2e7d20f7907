import { controls, type Settings } from "../src/ui/wire.js";
import { call } from "./api.js";
import { element, fill } from "./dom.js";

const labels: [name: keyof Settings, label: string, unit: string][] = [
  ["clients", "Clients", ""],
  ["contentionPercent", "Contention", "%"],
  ["delayMs", "Store delay", " ms"],
];

/** Draws the workload's controls. The function that it gives shows the server's settings, which all pages share. */
export function sliders(parent: HTMLElement): (settings: Settings) => void {
  let known = "";
  let sending = 0;
  const send = async (): Promise<void> => {
    sending++;
    await call("POST", "settings", Object.fromEntries(all.map(({ name, input }) => [name, input.value]))).finally(
      () => sending--,
    );
  };
  const all = labels.map(([name, label, unit]) => {
    const { min, max, start } = controls[name];
    const input = Object.assign(element("input", ""), { type: "range", min, max, value: start, ariaLabel: label });
    const value = element("b", "");
    const showValue = (): void => fill(value, input.value + unit);
    input.addEventListener("input", showValue);
    input.addEventListener("change", send);
    showValue();
    parent.append(element("label", "slider", element("span", "", label, value), input));
    return { name, input, showValue };
  });
  return (settings) => {
    // Otherwise a poll would pull back the slider that is being moved.
    if (sending > 0 || JSON.stringify(settings) === known) return;
    known = JSON.stringify(settings);
    for (const { name, input, showValue } of all) {
      input.valueAsNumber = settings[name];
      showValue();
    }
  };
}
