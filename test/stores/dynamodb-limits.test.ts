import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { open, table } from "percolator-kv";
import { dynamodbStore } from "percolator-kv/dynamodb";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startDynamo } from "../servers/dynamodb.js";

let server: Awaited<ReturnType<typeof startDynamo>>;
beforeAll(async () => {
  server = await startDynamo();
});
afterAll(() => server?.stop());

const accounts = table<{ data: Uint8Array }>("accounts");

/** A store whose requests are refused as `refusals` says, and whose writes are billed by the emulator. */
function setUp() {
  const client = new DynamoDBClient();
  onTestFinished(() => client.destroy());
  const refusals: Record<string, string> = {};
  const bill = { writeUnits: 0 };
  client.middlewareStack.add(
    (next, context) => async (args) => {
      const action = context.commandName.replace("Command", "");
      const name = refusals[action];
      if (name) throw Object.assign(new Error(`refused dynamodb:${action}`), { name: `${name}Exception` });
      if (!/^(Put|Update|Delete)Item$/.test(action)) return next(args);
      const reply = await next({ ...args, input: { ...args.input, ReturnConsumedCapacity: "TOTAL" } });
      bill.writeUnits += reply.output.ConsumedCapacity.CapacityUnits;
      return reply;
    },
    { step: "initialize" },
  );
  const TableName = randomUUID();
  return { client, TableName, store: dynamodbStore(client, { table: TableName }), refusals, bill };
}

const denial = (action: string) => ({
  code: "INVALID_ARGUMENT",
  message: expect.stringContaining(`dynamodb:${action}`),
});

test.each(["BatchGetItem", "Query", "PutItem", "DeleteItem", "UpdateItem"])(
  "open names a missing right to %s",
  async (action) => {
    const { store, refusals } = setUp();
    await (await open(store)).close();
    refusals[action] = "AccessDenied";
    await expect(open(store)).rejects.toMatchObject(denial(action));
  },
);

test("trying the rights writes nothing, and being throttled at it refuses nobody", async () => {
  const { client, TableName, store, refusals } = setUp();
  refusals.Query = "Throttling";
  await store.connect({ namespace: "test", durability: "verify", create: true });
  expect((await client.send(new ScanCommand({ TableName }))).Items).toEqual([]);
});

test("a right that is taken away fails a transaction, with no retry", async () => {
  const { store, refusals } = setUp();
  await using db = await open(store);
  refusals.PutItem = "AccessDenied";
  const writing = db.transaction((tx) => tx.set(accounts, "wang", "data", new Uint8Array(1)));
  await expect(writing).rejects.toMatchObject(denial("PutItem"));
  expect(db.stats().storeRetries).toBe(0);
});

test("a long value that is throttled until its time is up names the limit", async () => {
  const { store, refusals } = setUp();
  await using db = await open(store);
  refusals.PutItem = "ProvisionedThroughputExceeded";
  const writing = db.transaction((tx) => tx.set(accounts, "wang", "data", new Uint8Array(256 * 1024)), {
    timeoutMs: 500,
  });
  await expect(writing).rejects.toMatchObject({
    code: "STORE_UNAVAILABLE",
    message: expect.stringMatching(/1 MB a second.*timeoutMs/),
  });
  delete refusals.PutItem;
});

test.each([8, 900, 1900])("a transfer of %i-byte values costs the write units in the docs", async (bytes) => {
  const { store, bill } = setUp();
  const transfers = 24;
  const db = await open(store, { retentionMs: Infinity });
  const transfer = () =>
    db.transaction(async (tx) => {
      await Promise.all(["wang", "li"].map((row) => tx.get(accounts, row, "data")));
      for (const row of ["wang", "li"]) tx.set(accounts, row, "data", new Uint8Array(bytes));
    });
  bill.writeUnits = 0;
  for (let done = 0; done < transfers; done++) await transfer();
  await db.close();
  const docs = readFileSync(join(import.meta.dirname, "../../docs/stores/dynamodb.md"), "utf8");
  const documented = RegExp(`^\\| ${bytes.toLocaleString("en")} bytes +\\| ([\\d.]+)`, "m").exec(docs)?.[1];
  expect(Math.abs(bill.writeUnits / transfers / Number(documented) - 1)).toBeLessThan(0.2);
});
