import { beforeAll, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../servers/programs.js";
import { hasValkey, startValkey } from "../../servers/valkey.js";
import { App } from "../app.js";

const app = new App();
beforeAll(() => app.install("jest@30.5.2", "jest-environment-jsdom@30", "vitest@4", "redis@6").then(() => {}));

/** A user's test file, for a runner whose `test` and `expect` are globals. */
function writeTests(targets: string[]) {
  const tests = `test.each(${JSON.stringify(targets)})("%s", async (target) => expect(await sum(target)).toBe(55), 30000);`;
  app.write("sum.test.js", `import { sum } from "./sum.mjs";\n${tests}`);
}

async function passedInJest(config: object) {
  const options = ["--runInBand", "--no-cache", "--json", "--config", JSON.stringify({ transform: {}, ...config })];
  const report = await app.run(process.execPath, [
    "--experimental-vm-modules",
    "node_modules/jest/bin/jest.js",
    ...options,
  ]);
  return JSON.parse(report).numPassedTests;
}

test.each([
  ["fake timers from before the import", { fakeTimers: { enableGlobally: true } }],
  ["legacy fake timers", { fakeTimers: { enableGlobally: true, legacyFakeTimers: true } }],
  ["the globals of jsdom", { testEnvironment: "jsdom", setupFiles: ["./text-decoder.cjs"] }],
])("Jest with %s", async (_, config) => {
  writeTests(["memory:", scratchFolder()]);
  app.write("text-decoder.cjs", 'globalThis.TextDecoder = require("node:util").TextDecoder;');
  expect(await passedInJest(config)).toBe(2);
});

test.runIf(hasValkey())("Jest on Valkey, with the two timers that drivers need left real", async () => {
  const server = await startValkey();
  onTestFinished(server.stop);
  writeTests([server.url]);
  expect(await passedInJest({ fakeTimers: { enableGlobally: true, doNotFake: ["nextTick", "setImmediate"] } })).toBe(1);
});

test.each(["node", "jsdom"])("Vitest in %s, with fake timers from before the import", async (environment) => {
  writeTests(["memory:", scratchFolder()]);
  app.write("set-up.js", "vi.useFakeTimers();");
  app.write(
    "vitest.config.js",
    `export default { test: ${JSON.stringify({ globals: true, setupFiles: ["set-up.js"], environment })} };`,
  );
  expect(await app.run(process.execPath, ["node_modules/vitest/vitest.mjs", "run"])).toContain("2 passed");
});
