import type { Patch } from "../library.js";
import type { schedules } from "../schedules.js";

export interface PlantedBug {
  name: string;
  /** What shows that it is real, whatever the random search finds: a schedule, or a test file that it fails. */
  proof: keyof typeof schedules | `test/${string}.test.ts`;
  patches: Patch[];
}

export function bug(name: string, proof: PlantedBug["proof"], ...patches: Patch[]): PlantedBug {
  return { name, proof, patches };
}
