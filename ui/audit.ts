import type { Audit } from "../src/ui/wire.js";
import { element } from "./dom.js";
import { whole } from "./format.js";

/** What became of the money since the bank opened. */
export function verdict({ expected, total }: Audit): HTMLElement {
  if (total === undefined) return element("span", "badge", "not counted");
  if (total === expected) return element("span", "badge good", "none lost");
  return element("span", "badge bad", `${whole(Math.abs(total - expected))} ${total < expected ? "lost" : "made up"}`);
}
