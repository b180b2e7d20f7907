import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const source = join(root, "src");

/** Each source file, and those that it imports, types included. */
const imports = new Map(
  readdirSync(source, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => {
      const found = readFileSync(join(source, file), "utf8").matchAll(/(?:from |import\()"(\.[^"]+)\.js"/g);
      return [file, [...found].map(([, path]) => relative(source, join(source, dirname(file), `${path}.ts`)))];
    }),
);

test("no source file imports itself, by however long a way", () => {
  const cleared = new Set<string>();
  const circles: string[] = [];
  const visit = (file: string, way: string[]) => {
    if (way.includes(file)) circles.push([...way.slice(way.indexOf(file)), file].join(" → "));
    else if (!cleared.has(file)) {
      for (const next of imports.get(file) ?? []) visit(next, [...way, file]);
      cleared.add(file);
    }
  };
  for (const file of imports.keys()) visit(file, []);

  expect(cleared.size).toBeGreaterThan(100);
  expect(circles).toEqual([]);
});

test("imports point down the layers that the manual lists", () => {
  const manual = readFileSync(join(root, "docs/how-it-works.md"), "utf8");
  const rows = manual
    .split("## Layers")[1]
    .split("\n## ")[0]
    .matchAll(/^\| (`[^|]+)\|/gm);
  const layers = [...rows].flatMap(([, names]) => [...names.matchAll(/`([^`]+)`/g)].map(([, name]) => name));
  const depthOf = (file: string) => layers.indexOf(file.split(sep)[0]);

  expect([...imports.keys()].filter((file) => depthOf(file) < 0)).toEqual([]);
  const pairs = [...imports].flatMap(([file, targets]) => targets.map((target) => [file, target]));
  expect(pairs.filter(([file, target]) => depthOf(target) < depthOf(file))).toEqual([]);
});
