import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { hasMongo, startMongoReplicaSet } from "../../servers/mongodb.js";
import { condaInstall, findProgram, hasProgram, scratchFolder } from "../../servers/programs.js";
import { hasValkey, startValkey } from "../../servers/valkey.js";
import { App } from "../app.js";

const app = new App();
beforeAll(() => app.install("redis@6", "mongodb@7").then(() => {}));

const runtimes = [
  { name: "bun", flags: [], install: "npm install --global bun" },
  { name: "deno", flags: ["run", "--allow-all"], install: condaInstall("deno") },
];

for (const { name, flags, install } of runtimes) {
  describe.runIf(hasProgram(name, install))(name, () => {
    const run = (...args: string[]) => app.run(findProgram(name) ?? name, [...flags, ...args]);

    test("the embedded store keeps the store contract", async () => {
      expect(await run("conform.mjs", "embedded", scratchFolder())).toBe("checked\n");
    });

    test("transactions and an observer run in memory, and in a folder that Node uses at the same time", async () => {
      expect(await run("print-sum.mjs", "memory:")).toBe("55\n");
      const args = ["print-sum.mjs", scratchFolder()];
      expect(await Promise.all([run(...args), app.run(process.execPath, args)])).toEqual(["55\n", "55\n"]);
    });

    test.for([
      ["Valkey", hasValkey(), startValkey],
      ["MongoDB", hasMongo(), () => startMongoReplicaSet(1)],
    ] as const)("they run on %s", async ([, installed, start], { skip }) => {
      skip(!installed);
      const server = await start();
      onTestFinished(server.stop);
      expect(await run("print-sum.mjs", server.url)).toBe("55\n");
    });

    test("a short data file opens if it is sound, and is refused if it is not", async () => {
      expect(await run("short-file.mjs", scratchFolder())).toBe("opened\nCORRUPT\n");
    });

    test("a process ends with its store open or in mid-commit, and the command finds no fault", async () => {
      const folder = scratchFolder();
      for (const how of ["exit", "open"]) expect(await run("leave.mjs", folder, how)).toBe("written\n");
      const report = await run("node_modules/percolator-kv/dist/cli/main.js", "check", "--json", "--store", folder);
      expect(JSON.parse(report)).toMatchObject({ faults: 0 });
    });
  });
}
