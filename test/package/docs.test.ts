import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const pages = ["README.md", "CHANGELOG.md"]
  .concat(readdirSync(join(root, "docs"), { recursive: true }).map((name) => join("docs", String(name))))
  .filter((name) => name.endsWith(".md"))
  .map((name) => ({ name, text: readFileSync(join(root, name), "utf8") }));

test("every TypeScript block in the docs compiles", () => {
  // Inside the checkout, so that the blocks find its packages.
  mkdirSync(join(root, ".scratch"), { recursive: true });
  const folder = mkdtempSync(join(root, ".scratch/docs-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const { name, text } of pages) {
    for (const block of text.matchAll(/^```(?:ts|typescript)\n(.*?)^```/gms)) {
      const line = text.slice(0, block.index).split("\n").length;
      // A block that starts with a file's name may be imported by others.
      const file = /^\/\/ (\S+\.ts)\n/.exec(block[1])?.[1] ?? `${name.replaceAll("/", "_")}_${line}.mts`;
      writeFileSync(join(folder, file), block[1]);
    }
  }
  expect(readdirSync(folder).length).toBeGreaterThan(10);
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ extends: "../../tsconfig.json", include: ["."] }));
  const tsc = spawnSync("npx", ["tsc", "-p", folder], { cwd: root, encoding: "utf8" });
  expect(tsc.stdout + tsc.stderr).toBe("");
  expect(tsc.status).toBe(0);
});

test("every link in the docs leads to a file and a heading", () => {
  const anchors = (path) =>
    [...readFileSync(path, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const links = pages.flatMap(({ name, text }) =>
    [...text.replace(/^```.*?^```/gms, "").matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(
      ([link, file, anchor]) => {
        const path = file ? join(root, dirname(name), file) : join(root, name);
        return { link: `${name}: ${link}`, works: existsSync(path) && (!anchor || anchors(path).includes(anchor)) };
      },
    ),
  );
  expect(links.length).toBeGreaterThan(10);
  expect(links.filter(({ works }) => !works)).toEqual([]);
});
