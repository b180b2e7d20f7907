import { randomUUID } from "node:crypto";
import { Binary, MongoClient } from "mongodb";
import { mongodbStore } from "percolator-kv/mongodb";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { everything, key, numberedKeys, Probe, wholeRow } from "../../src/testing/conformance/probe.js";
import { adminCommand, hasMongo, startMongod, startMongoReplicaSet, startMongoSharded } from "../servers/mongodb.js";
import { describeStore } from "../suite/index.js";

const installed = hasMongo();
const options = { namespace: "test", durability: "verify", create: true } as const;
const value = Buffer.from("value");
const strictApi = { serverApi: { version: "1", strict: true, deprecationErrors: true } };
const unsafe = (message: RegExp) => ({ code: "STORE_UNSAFE", message: expect.stringMatching(message) });
const errors = (count: number) => Array.from({ length: count }, () => expect.any(Error));

/** A store on the user's own client, whose commands are logged. */
function setUp(url: string, collection: string = randomUUID(), settings = {}) {
  const client = new MongoClient(url, { monitorCommands: true, appName: collection, ...settings });
  onTestFinished(() => client.close());
  const sent: object[] = [];
  client.on("commandStarted", ({ command }) => sent.push(command));
  const store = mongodbStore(client, { collection });
  const commands = (name: string) => sent.filter((command) => name in command);
  return { client, collection, store, sent, commands, probe: new Probe(store, options.namespace) };
}

async function connected(...args: Parameters<typeof setUp>) {
  const setup = setUp(...args);
  await setup.store.connect(options);
  setup.sent.length = 0;
  return setup;
}

async function useEveryCommand(probe: Probe) {
  const revision = await probe.put(key("a"), "value");
  expect(await probe.read(key("a"))).toEqual({ text: "value", revision });
  expect([(await probe.scan(everything)).length, await probe.increment()]).toEqual([1, 1]);
}

async function setJournalDefault(host: string, writeConcernMajorityJournalDefault: boolean) {
  const { config } = await adminCommand(host, { replSetGetConfig: 1 });
  const changed = { ...config, version: config.version + 1, writeConcernMajorityJournalDefault };
  await adminCommand(host, { replSetReconfig: changed, force: true });
}

async function raceToCreate(url: string) {
  const collection = randomUUID();
  const counts = Array.from({ length: 8 }, async () => (await connected(url, collection)).probe.increment());
  expect((await Promise.all(counts)).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  return collection;
}

describe.runIf(installed)("on two shards", () => {
  let server: Awaited<ReturnType<typeof startMongoSharded>>;
  beforeAll(async () => {
    server = await startMongoSharded();
  });
  afterAll(() => server?.stop());

  describeStore("mongodb", async () => ({ ...server, stop: async () => {} }), { randomRuns: 3 });

  test("racing clients shard one collection, whose rows spread over both shards and stay whole", async () => {
    const { probe, client, collection, commands } = await connected(server.url, await raceToCreate(server.url));
    await probe.fill(numberedKeys(200).flatMap(({ row }) => [key(row, "a"), key(row, "b")]));
    const stats = await client.db().command({ collStats: collection });
    expect(Object.values(stats.shards).map(({ count }) => count > 100)).toEqual([true, true]);

    const planOf = async (scan) => {
      await probe.one(scan);
      const { find, filter, sort, hint, limit } = commands("find").at(-1);
      const explain = { find, filter, sort, hint, limit };
      return (await client.db().command({ explain, verbosity: "executionStats" })).executionStats;
    };
    expect((await planOf(wholeRow("r0007"))).executionStages.shards).toHaveLength(1);
    // A scan walks the index only as far as its limit.
    for (const reverse of [false, true]) {
      expect((await planOf({ ...everything, reverse, limit: 5 })).totalKeysExamined).toBeLessThanOrEqual(14);
    }
  });

  test("a batch is one bulk write and one query, whatever the client's own settings", async () => {
    const careless = { w: 0, readPreference: "secondary", readConcernLevel: "available", useBigInt64: true, raw: true };
    const { probe, commands } = await connected(server.url, "percolator", careless);
    const keys = numberedKeys(300);
    const revisions = await probe.fill(keys);
    const records = await probe.all(keys.map((key) => ({ kind: "get", ...key })));
    expect(records.map((record) => record?.revision)).toEqual(revisions);
    expect(await probe.increment()).toBe(1);
    const durable = { writeConcern: { w: "majority", j: true } };
    expect([commands("bulkWrite"), commands("findAndModify"), commands("getMore")]).toMatchObject([
      [durable],
      [durable],
      [],
    ]);
    expect(commands("find")).toMatchObject([{ readConcern: { level: "linearizable" } }]);
  });

  test("the stored layout is fixed, and the user's client outlives the store", async () => {
    const { probe, store, client } = await connected(server.url, "percolator");
    const revision = await probe.on("layout").put(key("a\0\x01b", "c\0"), "value");
    await probe.on("layout").increment(7);
    await store.close();
    const stored = client.db().collection("percolator");
    expect(await stored.find({ _id: /^layout/ }, { sort: { _id: 1 } }).toArray()).toEqual([
      { _id: "layout", h: 976907234, n: 7 },
      { _id: "layout\0a\x01\x01\x01\x02b\0c\0", h: 410615375, r: revision, v: new Binary(value) },
    ]);
  });

  test("racing first puts of one record all succeed", async () => {
    const { probe } = await connected(server.url, "percolator");
    for (const record of numberedKeys(10)) {
      const revisions = await Promise.all([1, 2, 3, 4].map(() => probe.on("puts").put(record, "value")));
      expect(revisions).toContain((await probe.on("puts").read(record))?.revision);
    }
  });

  test("with `create: false` the error says what to create", async () => {
    const connecting = setUp(server.url, "absent").store.connect({ ...options, create: false });
    await expect(connecting).rejects.toThrow('sh.shardCollection("percolator.absent", {"h":"hashed"})');
  });

  test.each([
    { capped: true, size: 4096 },
    { collation: { locale: "en", strength: 1 } },
    { viewOn: "other", pipeline: [] },
  ])("a collection made with %j is refused, even on trust", async (settings) => {
    const { client, collection, store } = setUp(server.url);
    await client.db().createCollection(collection, settings);
    await expect(store.connect({ ...options, durability: "trust" })).rejects.toMatchObject({ code: "STORE_UNSAFE" });
  });

  test.each([
    [{ r: "hashed" }, false],
    [{ h: 1, r: 1 }, false],
    [{ _id: "hashed" }, true],
  ])("a collection sharded on %j is judged, also by a user who may not read the catalog", async (shardKey, isSafe) => {
    const { client, collection, store, probe, commands } = setUp(server.url);
    await client.db("admin").command({ shardCollection: `percolator.${collection}`, key: shardKey });
    const judge = async () => {
      const connecting = store.connect({ ...options, durability: "trust" });
      if (isSafe) await connecting;
      else await expect(connecting).rejects.toMatchObject(unsafe(/"r":.*sh.reshardCollection/));
    };
    await judge();
    const data = { failCommands: ["find"], appName: collection, errorCode: 13 };
    await client.db("admin").command({ configureFailPoint: "failCommand", mode: { times: 1 }, data });
    await judge();
    expect(commands("listIndexes")).toHaveLength(1);
    if (isSafe) await useEveryCommand(probe);
  });

  test("a client of the strict Stable API is told how to shard the collection, and then works", async () => {
    const { store, probe, collection } = setUp(server.url, undefined, strictApi);
    await expect(store.connect(options)).rejects.toThrow(`sh.shardCollection("percolator.${collection}"`);
    await connected(server.url, collection);
    await store.connect(options);
    await useEveryCommand(probe);
  });

  test("a shard whose majority does not wait for the journal is refused, unless trusted", async () => {
    const { store } = await connected(server.url, "percolator");
    await setJournalDefault(server.shards[1], false);
    await expect(store.connect(options)).rejects.toMatchObject(unsafe(/shard.*writeConcernMajorityJournalDefault/));
    await store.connect({ ...options, durability: "trust" });
    await setJournalDefault(server.shards[1], true);
    await store.connect(options);
  });
});

describe.runIf(installed)("on a replica set", () => {
  let server: Awaited<ReturnType<typeof startMongoReplicaSet>>;
  beforeAll(async () => {
    // Elections are slow here, so that a primary which is cut off goes on believing in itself.
    server = await startMongoReplicaSet(2, {
      settings: { electionTimeoutMillis: 60_000, heartbeatIntervalMillis: 250 },
    });
  });
  afterAll(() => server?.stop());
  const onPrimary = async (command: object) => adminCommand((await server.primary()).host, command);
  const writes = [
    { kind: "swap", ...key("a"), expected: undefined, value },
    { kind: "increment", amount: 1 },
  ] as const;

  test("racing clients create one collection", async () => {
    await raceToCreate(server.url);
  });

  test("a primary that cannot reach a majority answers no read and no write, though a majority read passes", async () => {
    const { probe, client, collection, commands } = await connected(server.url);
    const revision = await probe.put(key("old"), "old");
    const primary = await server.primary();
    const secondary = server.members.find((member) => member !== primary);
    secondary.signal("SIGSTOP");
    onTestFinished(() => void secondary.signal("SIGCONT"));
    const operations = [{ kind: "get", ...key("old") }, everything, wholeRow("old"), { kind: "count" }, ...writes];
    const running = operations.map((operation) => probe.one(operation));
    const majority = client.db().collection(collection, { readConcern: { level: "majority" } });
    expect(await majority.findOne()).toMatchObject({ r: revision });
    expect(await Promise.race([...running, new Promise((resolve) => setTimeout(resolve, 1000, "none"))])).toBe("none");
    // Reads that wait ask for a journal sync, a bounded number of times.
    await expect.poll(() => commands("delete").length, { timeout: 5000 }).toBe(4 * 7);
    expect(commands("delete")[0]).toMatchObject({ deletes: [{ q: { _id: "" } }], writeConcern: { j: true } });
    secondary.signal("SIGCONT");
    expect((await Promise.all(running))[0]).toMatchObject({ revision });
  });

  test.each([
    ["an unmet write concern", { writeConcernError: { code: 64, errmsg: "waiting for replication timed out" } }],
    ["a lost connection", { closeConnection: true }],
    ["a step-down", { errorCode: 189, errorLabels: ["RetryableWriteError"] }],
  ])("after %s a write is an error, and is not resent", async (_, fault) => {
    const { store, collection, commands } = await connected(server.url, undefined, { retryWrites: true });
    const data = { failCommands: ["bulkWrite", "findAndModify"], appName: collection, ...fault };
    await onPrimary({ configureFailPoint: "failCommand", mode: "alwaysOn", data });
    for (const write of writes) expect(await store.run("test", [write])).toEqual(errors(1));
    expect([commands("bulkWrite").length, commands("findAndModify").length]).toEqual([1, 1]);
  });

  test("a write that the server refuses is an error for that write alone, never a mismatch", async () => {
    const { client, collection, store } = setUp(server.url);
    await client.db().createCollection(collection, { validator: { v: { $ne: value } } });
    await store.connect(options);
    const answers = await store.run("test", [writes[0], { ...writes[0], row: "b", value: Buffer.from("other") }]);
    expect(answers).toEqual([expect.any(Error), expect.any(String)]);
  });

  test("a direct connection to a secondary is refused", async () => {
    const primary = await server.primary();
    const { host } = server.members.find((member) => member !== primary);
    const connecting = setUp(`mongodb://${host}/bank?directConnection=true`).store.connect(options);
    await expect(connecting).rejects.toThrow("not a primary");
  });

  test.each([
    ["a user's roles", 13],
    ["Atlas Free or Flex", 8000],
  ])("a set whose configuration is hidden by %s is let in", async (_, errorCode) => {
    const { store, probe, collection, commands } = setUp(server.url);
    const data = { failCommands: ["replSetGetConfig"], appName: collection, errorCode };
    await onPrimary({ configureFailPoint: "failCommand", mode: "alwaysOn", data });
    await store.connect(options);
    expect([commands("replSetGetConfig").length, await probe.increment()]).toEqual([1, 1]);
  });

  test("a client of the strict Stable API works", async () => {
    await useEveryCommand((await connected(server.url, undefined, strictApi)).probe);
  });

  test("a read preference that no member meets is no obstacle, and the client keeps it", async () => {
    const url = `${server.url}&readPreference=secondary&readPreferenceTags=nowhere:1&maxStalenessSeconds=90`;
    const { client, probe } = await connected(url, undefined, { serverSelectionTimeoutMS: 2000 });
    await useEveryCommand(probe);
    expect(client.db().collection("other").readPreference).toMatchObject({ mode: "secondary" });

    const byUrl = mongodbStore(url, { collection: randomUUID() });
    onTestFinished(byUrl.close);
    await byUrl.connect(options);
    await useEveryCommand(new Probe(byUrl, options.namespace));
  });

  test("a set whose majority does not wait for the journal is refused", async () => {
    await setJournalDefault((await server.primary()).host, false);
    for (const settings of [{}, strictApi]) {
      await expect(connected(server.url, undefined, settings)).rejects.toMatchObject(unsafe(/JournalDefault to true/));
    }
  });
});

describe.runIf(installed)("on a standalone server with users", () => {
  let mongod: Awaited<ReturnType<typeof startMongod>>;
  const urlOf = (user: string) => `mongodb://${user}:hunter2@${mongod.host}/bank?authSource=admin`;
  const trust = { ...options, durability: "trust" } as const;
  beforeAll(async () => {
    mongod = await startMongod(["--auth"]);
    await adminCommand(mongod.host, { createUser: "root", pwd: "hunter2", roles: ["root"] });
    for (const role of ["read", "readWrite"]) {
      await adminCommand(`root:hunter2@${mongod.host}`, {
        createUser: role,
        pwd: "hunter2",
        roles: [{ role, db: "bank" }],
        writeConcern: { j: true },
      });
    }
  });
  afterAll(() => mongod?.kill());

  test("it is refused unless trusted, and the role readWrite is enough", async () => {
    const { store, probe } = setUp(urlOf("readWrite"));
    await expect(store.connect(options)).rejects.toMatchObject({ code: "STORE_UNSAFE" });
    await store.connect(trust);
    const revision = await probe.put(key("a"), "value");
    expect(await probe.read(key("a"))).toEqual({ text: "value", revision });
    expect(await probe.all([{ kind: "time" }, { kind: "count" }])).toEqual([expect.any(Number), 0]);
  });

  test("a store connects once its server is back", async () => {
    const { store, probe } = setUp(urlOf("readWrite"), undefined, { serverSelectionTimeoutMS: 2000 });
    await mongod.kill();
    await expect(store.connect(trust)).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    await mongod.restart();
    await store.connect(trust);
    expect(await probe.increment()).toBe(1);
  });

  test("a user who may only read is told so, and not made to retry", async () => {
    const collection = randomUUID();
    await setUp(urlOf("readWrite"), collection).store.connect(trust);
    const { store, probe } = setUp(urlOf("read"), collection);
    await store.connect(trust);
    const denial = { code: "INVALID_ARGUMENT", message: expect.stringContaining("denies") };
    await expect(probe.put(key("a"), "value")).rejects.toMatchObject(denial);
    await expect(probe.increment()).rejects.toMatchObject(denial);
  });

  test("without the right to create the collection, the error says what to create", async () => {
    await expect(setUp(urlOf("read"), "absent").store.connect(trust)).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining('db.getSiblingDB("bank").createCollection("absent")'),
    });
  });
});
