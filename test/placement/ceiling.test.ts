import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { memoryStore, open, type Store } from "percolator-kv";
import { dynamodbStore } from "percolator-kv/dynamodb";
import { expect, onTestFinished, test } from "vitest";
import { editionKey } from "../../src/encoding/keys.js";
import { keyToBytes } from "../../src/store/key-bytes.js";
import { startDynamo } from "../servers/dynamodb.js";
import { accounts } from "../suite/site.js";

const [clients, transfersEach] = [6, 8];
const editionItem = keyToBytes(editionKey).toString();

/** DynamoDB limits the requests to any one item, so what counts is how many the busiest item gets. */
test('with "*" on DynamoDB, no item there gets a request for each transaction', async () => {
  const server = await startDynamo();
  const sdk = new DynamoDBClient({});
  onTestFinished(async () => {
    sdk.destroy();
    await server.stop();
  });
  let requests = new Map<string, number>();
  const count = (what: string) => requests.set(what, (requests.get(what) ?? 0) + 1);
  sdk.middlewareStack.add(
    (next) => (call) => {
      const { Key, Item, RequestItems } = call.input;
      for (const key of RequestItems?.percolator.Keys ?? [Key ?? Item]) {
        if (key) count(key.pk.S.endsWith("#counter") ? "counter" : Buffer.from(key.sk.B).toString());
      }
      return next(call);
    },
    { step: "initialize" },
  );
  const dynamo = dynamodbStore(sdk, { table: "percolator" });
  const measure = async (name: string, home: Store, place = {}) => {
    const dbs = [];
    while (dbs.length < clients) dbs.push(await open(home, { namespace: name, place, retentionMs: Infinity }));
    requests = new Map();
    const startedMs = performance.now();
    const work = dbs.map(async (db, client) => {
      for (let made = 0; made < transfersEach; made++) {
        await db.transaction(async (tx) => {
          const rows = [`${client}-${made}-from`, `${client}-${made}-to`];
          const [from = 0, to = 0] = await Promise.all(rows.map((row) => tx.get(accounts, row, "balance")));
          tx.set(accounts, rows[0], "balance", from - 1);
          tx.set(accounts, rows[1], "balance", to + 1);
        });
      }
      await db.close();
    });
    await Promise.all(work);
    const { counter = 0, home: atHome = 0, [editionItem]: edition = 0, ...items } = Object.fromEntries(requests);
    const seconds = (performance.now() - startedMs) / 1000;
    return { counter, atHome, busiest: Math.max(...Object.values(items)), edition, seconds };
  };
  const memory = memoryStore();
  const counted: Store = {
    ...memory,
    run(namespace, operations) {
      count("home");
      return memory.run(namespace, operations);
    },
  };
  const transfers = clients * transfersEach;

  const alone = await measure("alone", dynamo);
  const placed = await measure("placed", counted, { "*": dynamo });

  console.log(`Requests for ${transfers} transfers:`, { alone, placed });
  expect(alone.counter).toBeGreaterThanOrEqual(2 * transfers);
  expect(placed.counter).toBe(0);
  expect(placed.busiest).toBeLessThan(transfers / 2);
  // Its requests go by the clock. A client also raises it with its first write, and as it closes.
  expect(placed.edition).toBeLessThanOrEqual(4 * clients * (placed.seconds + 2));
});
