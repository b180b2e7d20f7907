// Bundles the dashboard's page, with uPlot, so that the package serves it offline.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
const outdir = join(root, "dist/ui/assets");
const banner = "/*! Includes uPlot (MIT). Its licence is in licenses.txt. */";

await build({
  absWorkingDir: join(root, "ui"),
  entryPoints: ["app.ts", "app.css", "index.html", "icon.svg"],
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  banner: { js: banner, css: banner },
  outdir,
});
const licence = await readFile(join(root, "node_modules/uplot/LICENSE"), "utf8");
await writeFile(join(outdir, "licenses.txt"), `app.js and app.css include uPlot.\n\n${licence}`);
