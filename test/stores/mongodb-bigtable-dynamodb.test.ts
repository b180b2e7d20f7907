import { execFile } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { inspect, promisify } from "node:util";
import type { Store } from "percolator-kv";
import { bigtableStore } from "percolator-kv/bigtable";
import { dynamodbStore } from "percolator-kv/dynamodb";
import { mongodbStore } from "percolator-kv/mongodb";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { remoteStore } from "../../src/store/remote/store.js";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { dynamoEnv, startDynamo } from "../servers/dynamodb.js";
import { hasMongo, startMongod } from "../servers/mongodb.js";
import { freePort } from "../servers/programs.js";
import { useFakeClock } from "./fake-clock.js";

const options = { namespace: "test", durability: "trust", create: true } as const;
const value = Buffer.from("value");

afterEach(() => {
  vi.unstubAllEnvs();
});

function storesAt(port: number) {
  const env = { ...dynamoEnv(port), BIGTABLE_EMULATOR_HOST: `127.0.0.1:${port}` };
  for (const [name, text] of Object.entries(env)) vi.stubEnv(name, text);
  return [
    mongodbStore(`mongodb://user:hunter2@127.0.0.1:${port}/bank`),
    bigtableStore("bigtable://project/instance/table"),
    dynamodbStore("dynamodb://table"),
  ];
}

async function expectUnavailable(store: Store) {
  const error = await store.connect(options).catch((error) => error);
  await store.close();
  expect(error).toMatchObject({ code: "STORE_UNAVAILABLE" });
  expect(inspect(error, { depth: null })).not.toContain("hunter2");
}

// The drivers' own limits are 30 s, 60 s and none.
test("a server that is down or silent is reported soon, without the password", { timeout: 28_000 }, async () => {
  const silent = createServer((socket) =>
    socket
      .on("error", () => {})
      .resume()
      .unref(),
  ).listen(0, "127.0.0.1");
  onTestFinished(() => void silent.close());
  await once(silent, "listening");
  const [mongodb, ...others] = storesAt(await freePort());
  // The others read their endpoint from the environment, so they finish before it changes.
  await Promise.all(others.map(expectUnavailable));
  await Promise.all([mongodb, ...storesAt(silent.address().port)].map(expectUnavailable));
  // No socket is left to keep the process alive.
  await expect.poll(() => process.getActiveResourcesInfo(), { timeout: 10_000 }).not.toContain("TCPSocketWrap");
});

test.each([
  [mongodbStore, "mongodb://user:hunter2@"],
  [mongodbStore, "mongodb://user:hun/hunter2@127.0.0.1/bank"],
  [mongodbStore, "mongodb://user:hunter2@127.0.0.1/bank?nonsense=1"],
  [bigtableStore, "bigtable://project/instance"],
  [bigtableStore, "bigtable://user:hunter2@project/instance/table"],
  [bigtableStore, "bigtable://project/instance/table?profile=typo"],
  [dynamodbStore, "dynamodb://"],
  [dynamodbStore, "dynamodb://key:hunter2@table"],
  [dynamodbStore, "dynamodb://table?region=typo"],
])("a bad URL is refused, without the password (%#)", async (newStore, url) => {
  storesAt(await freePort());
  const error = await newStore(url)
    .connect(options)
    .catch((error) => error);
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringContaining("URL") });
  expect(inspect(error, { depth: null })).not.toContain("hunter2");
});

async function startStandalone() {
  const mongod = await startMongod();
  return { url: `mongodb://${mongod.host}/bank`, stop: mongod.kill };
}

test.for([
  ["mongodb", hasMongo(), startStandalone],
  ["bigtable", hasBigtable(), startBigtable],
  ["dynamodb", true, startDynamo],
] as const)("a process exits by itself after closing a %s store", async ([name, installed, start], { skip }) => {
  skip(!installed);
  const server = await start();
  onTestFinished(server.stop);
  const script = `
    import { ${name}Store } from "./src/store/${name}/index.ts";
    const store = ${name}Store(process.argv[1]);
    await store.connect(${JSON.stringify(options)});
    const [count] = await store.run("test", [{ kind: "increment", amount: 7 }, { kind: "get", row: "a", column: "" }]);
    await store.close();
    console.log(JSON.stringify(count));`;
  const args = ["--import", "tsx", "--input-type=module", "--eval", script, server.url];
  expect(await promisify(execFile)(process.execPath, args, { timeout: 40_000 })).toEqual({ stdout: "7\n", stderr: "" });
});

describe("a batch of many requests", () => {
  const puts = Array.from({ length: 200 }, (_, at) => ({ kind: "put" as const, row: `${at}`, column: "", value }));

  /** Answers the first hundred writes, but for one, and no later write. */
  async function stallingStore() {
    const sent: string[] = [];
    const write = ([{ row }], { signal }) => {
      sent.push(row);
      if (row === "5") return Promise.reject("thrown text");
      return Number(row) < 100
        ? Promise.resolve([row])
        : once(signal, "abort").then(() => Promise.reject(signal.reason));
    };
    const connection = {
      maxGets: 1,
      maxWrites: 1,
      write,
      isDenied: () => false,
      prepare: async () => {},
      close: async () => {},
    };
    const store = remoteStore("Test", 1000, async () => connection);
    await store.connect(options);
    useFakeClock();
    return { store, sent };
  }

  test("hands over the answers that it has before the library gives up on it, and sends no more", async () => {
    const { store, sent } = await stallingStore();
    const running = store.run("test", puts);
    await vi.advanceTimersByTimeAsync(9900);
    const answers = await running;
    expect(answers.map((answer) => (answer instanceof Error ? "error" : answer))).toEqual(
      puts.map(({ row }, at) => (at < 100 && at !== 5 ? row : "error")),
    );
    expect(sent).toHaveLength(164);
  });

  test("ends when the store is closed", async () => {
    const { store, sent } = await stallingStore();
    const running = store.run("test", puts);
    await vi.advanceTimersByTimeAsync(1);
    await store.close();
    expect((await running).at(-1)).toMatchObject({ code: "CLOSED" });
    expect([sent.length, vi.getTimerCount()]).toEqual([164, 0]);
    await expect(store.run("test", puts)).rejects.toMatchObject({ code: "CLOSED" });
  });
});
