import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Side } from "./comparisons.js";
import { Contender, type Settings } from "./contender.js";
import { spreadOf } from "./statistics.js";

/** A figure that needs no rounds. */
export interface Cost {
  readonly name: string;
  readonly label: string;
  readonly value: number;
  readonly unit: "bytes" | "ms";
}

export const costs: Record<string, (settings: Settings) => Promise<Cost[]>> = {
  bytes: bytesPerCell,
  import: importTime,
};

const stores: Side[] = [
  { label: "One cell in Valkey's memory", server: "valkey", task: { kind: "write" } },
  { label: "The same as a plain Valkey key", server: "valkey", task: { kind: "set" } },
  { label: "One cell in the embedded store's file", server: "embedded", task: { kind: "write" } },
];

async function bytesPerCell(settings: Settings): Promise<Cost[]> {
  const found: Cost[] = [];
  for (const side of stores) {
    const contender = await Contender.start({ ...side, rows: (usual) => usual * 10 }, { loops: 1 }, settings);
    const storedBytes = contender.server.storedBytes as () => Promise<number>;
    const emptyBytes = await storedBytes();
    await contender.load();
    const value = ((await storedBytes()) - emptyBytes) / contender.rows;
    found.push({ name: "bytes", label: side.label, value, unit: "bytes" });
    await contender.stop();
  }
  return found;
}

async function importTime({ buildFolder, rounds }: Settings): Promise<Cost[]> {
  const entry = pathToFileURL(join(buildFolder, "src/index.js")).href;
  const script =
    "const at = performance.now(); await import(process.argv[1]); console.log(`%d`, performance.now() - at)";
  const once = (): number =>
    Number(execFileSync(process.execPath, ["--input-type=module", "--eval", script, entry], { encoding: "utf8" }));
  const { median } = spreadOf(Array.from({ length: rounds }, once));
  return [{ name: "import", label: "Importing the package, without a driver", value: median, unit: "ms" }];
}
