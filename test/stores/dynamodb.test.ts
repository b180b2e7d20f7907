import { randomUUID } from "node:crypto";
import { CreateTableCommand, DynamoDBClient, ListTablesCommand, ScanCommand } from "@aws-sdk/client-dynamodb";
import { open, table } from "percolator-kv";
import { dynamodbStore } from "percolator-kv/dynamodb";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { everything, key, numberedKeys, Probe, wholeRow } from "../../src/testing/conformance/probe.js";
import { trappedHooks } from "../hazards/traps.js";
import { startDynamo } from "../servers/dynamodb.js";
import { describeStore } from "../suite/index.js";

let server: Awaited<ReturnType<typeof startDynamo>>;
beforeAll(async () => {
  server = await startDynamo();
});
afterAll(() => server?.stop());

describeStore("dynamodb", async () => ({ ...server, stop: async () => {} }), { randomRuns: 3 });

const options = { namespace: "test", durability: "verify", create: true } as const;
const value = Buffer.from("value");
const exception = (name: string) => Object.assign(new Error(name), { name: `${name}Exception`, $metadata: {} });

/**
 * A store on a new table, through a client whose requests are logged and can be answered as the service would.
 * The hooks sit below the SDK's retries, and take the reply as a function.
 */
function setUp(table = randomUUID()) {
  const client = new DynamoDBClient();
  onTestFinished(() => client.destroy());
  const sent: { name: string; input: object }[] = [];
  const hooks = trappedHooks<[reply: () => Promise<object>, input: object], Promise<object>>();
  client.middlewareStack.add(
    (next, context) => async (args) => {
      const name = context.commandName.replace("Command", "");
      sent.push({ name, input: args.input });
      if (!hooks[name]) return next(args);
      return { output: await hooks[name](async () => (await next(args)).output, args.input), response: {} };
    },
    { step: "finalizeRequest", priority: "low" },
  );
  const store = dynamodbStore(client, { table });
  const probe = new Probe(store, options.namespace);
  const inputs = (name: string) => sent.filter((request) => request.name === name).map(({ input }) => input);
  return { client, table, store, probe, hooks, sent, inputs };
}

async function connected() {
  const setup = setUp();
  await setup.store.connect(options);
  setup.sent.length = 0;
  return setup;
}

describe("first use", () => {
  test("racing clients create one table, and each can write at once", async () => {
    const table = randomUUID();
    const counts = Array.from({ length: 8 }, async () => {
      const { store, probe } = setUp(table);
      await store.connect(options);
      return probe.increment();
    });
    expect((await Promise.all(counts)).sort()).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  });

  test("a new table that is not yet listed is waited for", async () => {
    const { store, hooks, probe } = setUp();
    let misses = 3;
    hooks.DescribeTable = (reply) => (misses-- > 0 ? Promise.reject(exception("ResourceNotFound")) : reply());
    await store.connect(options);
    expect(misses, "every miss was met, and then the table").toBeLessThan(0);
    expect(await probe.increment()).toBe(1);
  });

  test("with `create: false`, or without the right to, the error says what to create", async () => {
    const { store, client, table, hooks } = setUp();
    const refusal = {
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining(`create-table --table-name ${table}`),
    };
    await expect(store.connect({ ...options, create: false })).rejects.toMatchObject(refusal);
    hooks.CreateTable = () => Promise.reject(exception("AccessDenied"));
    await expect(store.connect(options)).rejects.toMatchObject(refusal);
    expect((await client.send(new ListTablesCommand())).TableNames).not.toContain(table);
  });

  test("a table with other keys is refused", async () => {
    const { store, client, table } = setUp();
    await client.send(
      new CreateTableCommand({
        TableName: table,
        AttributeDefinitions: [{ AttributeName: "pk", AttributeType: "S" }],
        KeySchema: [{ AttributeName: "pk", KeyType: "HASH" }],
        BillingMode: "PAY_PER_REQUEST",
      }),
    );
    await expect(store.connect(options)).rejects.toThrow("sort key sk (B)");
  });

  test("a global table is refused unless it is strongly consistent, and so are unreadable settings", async () => {
    const { store, hooks } = await connected();
    const describedAs = (extra: object) => {
      hooks.DescribeTable = async (reply) =>
        reply().then((found) => ({ ...found, Table: { ...found.Table, ...extra } }));
      return store.connect(options);
    };
    const Replicas = [{ RegionName: "eu-west-1" }];
    for (const extra of [
      { Replicas },
      { Replicas, MultiRegionConsistency: "EVENTUAL" },
      { GlobalTableVersion: "2017.11.29" },
    ]) {
      await expect(describedAs(extra)).rejects.toMatchObject({ code: "STORE_UNSAFE" });
    }
    await describedAs({ Replicas, MultiRegionConsistency: "STRONG" });
    hooks.DescribeTable = () => Promise.reject(exception("AccessDenied"));
    await expect(store.connect(options)).rejects.toMatchObject({ code: "STORE_UNSAFE" });
    await store.connect({ ...options, durability: "trust" });
  });
});

describe("what the service does and the emulator does not", () => {
  test("every read is consistent, none is a table scan, and one row is one query", async () => {
    const { probe, sent, inputs, table } = await connected();
    await probe.all(numberedKeys(250).map((key) => ({ kind: "get", ...key })));
    await probe.scan(everything);
    await probe.scan(wholeRow("a"));
    const reads = inputs("BatchGetItem").map((input) => input.RequestItems[table]);
    expect(reads.map((read) => read.Keys.length).sort()).toEqual([100, 100, 50]);
    expect([inputs("Query").length, sent.length]).toEqual([17, 20]);
    expect([...reads, ...inputs("Query")].every((read) => read.ConsistentRead)).toBe(true);
  });

  test("an unprocessed key is asked for again, and is never taken for absent", async () => {
    const { probe, hooks, table, inputs } = await connected();
    const keys = numberedKeys(4);
    const revisions = await probe.fill(keys);
    hooks.BatchGetItem = async (reply) => {
      const output = await reply();
      const [first, ...rest] = output.Responses[table];
      const UnprocessedKeys = rest.length ? { [table]: { Keys: rest.map(({ pk, sk }) => ({ pk, sk })) } } : {};
      return { ...output, Responses: { [table]: [first] }, UnprocessedKeys };
    };
    const gets = keys.map((key) => ({ kind: "get" as const, ...key }));
    expect((await probe.all(gets)).map((record) => record?.revision)).toEqual(revisions);
    expect(inputs("BatchGetItem").map((input) => input.RequestItems[table].ConsistentRead)).toEqual(
      gets.map(() => true),
    );

    const partial = hooks.BatchGetItem;
    hooks.BatchGetItem = (reply, input) =>
      input.RequestItems[table].Keys.length < 4 ? Promise.reject(exception("AccessDenied")) : partial(reply, input);
    expect(await probe.store.run("test", gets)).toEqual(gets.map(() => expect.any(Error)));
  });

  test.each([false, true])("short and empty pages end no scan (reverse: %s)", async (reverse) => {
    const { probe, hooks } = await connected();
    const keys = [...numberedKeys(20), key("s", "a"), key("s", "b"), key("s", "c")];
    await probe.fill(keys);
    // Each query first meets an empty page that ends at its bound, then a page of one item.
    hooks.Query = async (reply, { ExclusiveStartKey, ExpressionAttributeValues: values }) => {
      const output = await reply();
      const [first] = output.Items;
      const bound = values[reverse ? ":end" : ":start"];
      if (first && !ExclusiveStartKey && Buffer.compare(first.sk.B, bound.B) !== 0) {
        return { ...output, Items: [], LastEvaluatedKey: { pk: values[":pk"], sk: bound } };
      }
      return first ? { ...output, Items: [first], LastEvaluatedKey: { pk: first.pk, sk: first.sk } } : output;
    };
    const found = await probe.scan({ ...everything, end: key("s", "c"), reverse });
    const expected = keys.slice(0, -1);
    expect(found.map(({ row, column }) => ({ row, column }))).toEqual(reverse ? expected.reverse() : expected);
  });

  test("a write whose reply is lost is not resent, even by a client that retries", async () => {
    const { probe, hooks, sent } = await connected();
    const expected = await probe.put(key("old"), "old");
    sent.length = 0;
    const lost = (reply) =>
      reply().then(() => Promise.reject(Object.assign(new Error("reset"), { code: "ECONNRESET" })));
    Object.assign(hooks, { PutItem: lost, DeleteItem: lost, UpdateItem: lost, BatchGetItem: lost });
    const answers = await probe.store.run("test", [
      { kind: "swap", ...key("new"), expected: undefined, value },
      { kind: "remove", ...key("old"), expected },
      { kind: "increment", amount: 1 },
      { kind: "get", ...key("new") },
    ]);
    expect(answers).toEqual(answers.map(() => expect.any(Error)));
    const names = sent.map(({ name }) => name);
    expect(names.filter((name) => name !== "BatchGetItem").sort()).toEqual(["DeleteItem", "PutItem", "UpdateItem"]);
    expect(names.filter((name) => name === "BatchGetItem").length).toBeGreaterThan(1);
  });

  test("a throttled write is an error for that write alone, never a mismatch", async () => {
    const { probe, hooks } = await connected();
    const throttled = exception("ProvisionedThroughputExceeded");
    hooks.PutItem = (reply, { Item }) => (Item.v ? reply() : Promise.reject(throttled));
    const answers = await probe.store.run("test", [
      { kind: "swap", ...key("a"), expected: undefined, value: Buffer.alloc(0) },
      { kind: "swap", ...key("b"), expected: undefined, value },
    ]);
    expect(answers).toEqual([throttled, expect.any(String)]);
  });

  test("transactions commit, each once, while every third request is throttled", async () => {
    const { store, hooks } = setUp();
    let requests = 0;
    const throttle = (reply) => (++requests % 3 ? reply() : Promise.reject(exception("Throttling")));
    const db = await open(store);
    onTestFinished(() => db.close());
    Object.assign(hooks, { PutItem: throttle, DeleteItem: throttle, UpdateItem: throttle, BatchGetItem: throttle });
    const counts = table("counts");
    const addOne = () =>
      db.transaction(async (tx) => {
        for (const row of ["a", "b"]) tx.set(counts, row, "n", ((await tx.get(counts, row, "n")) ?? 0) + 1);
      });
    await Promise.all([addOne(), addOne(), addOne()]);
    const read = (tx) => Promise.all(["a", "b"].map((row) => tx.get(counts, row, "n")));
    expect(await db.transaction(read)).toEqual([3, 3]);
    expect(requests, "enough for some to be throttled").toBeGreaterThan(9);
    // The transactions delete nothing. Closing removes the client's lease.
    await db.close();
  });
});

test("the stored layout is fixed, and the user's client outlives the store", async () => {
  const { probe, store, client, table } = await connected();
  const revision = await probe.put(key("ab", "cd"), "value");
  await probe.increment(7);
  await store.close();
  const { Items } = await client.send(new ScanCommand({ TableName: table }));
  const bytes = (text: string) => ({ B: new TextEncoder().encode(text) });
  expect(Items?.sort((a, b) => a.pk.S.localeCompare(b.pk.S))).toEqual([
    { pk: { S: "test#13" }, sk: bytes("bc\0cd"), r: { S: revision }, v: bytes("value") },
    { pk: { S: "test#counter" }, sk: bytes("\0"), n: { N: "7" } },
  ]);
});
