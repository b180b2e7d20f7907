import { invalid } from "../../base/errors.js";
import { bucketOf } from "../../base/hash.js";
import { backoffMs, systemRuntime } from "../../base/runtime.js";
import { sleep } from "../../base/unfaked.js";
import type { Answers, Get, Page, Scan, ScanRow } from "../contract.js";
import { keyFromBytes, keyToBytes } from "../key-bytes.js";
import { keyRange } from "../key-range.js";
import { mergePages } from "../merge-pages.js";
import type { Batch } from "../remote/batch.js";
import { buckets, counterKeyOf, type Item, itemKeyOf, partitionOf, recordOf, sortKeyOf } from "./layout.js";
import type { Table } from "./table.js";

/** The limit of `BatchGetItem`. */
export const maxGets = 100;

export async function get(table: Table, gets: Get[], batch: Batch): Promise<Answers["get"][]> {
  const keys = gets.map((key) => itemKeyOf(batch.namespace, key));
  return (await getItems(table, keys, batch)).map((item) => item && recordOf(item));
}

export async function count(table: Table, batch: Batch): Promise<number> {
  const [counter] = await getItems(table, [counterKeyOf(batch.namespace)], batch);
  return Number(counter?.n?.N ?? 0);
}

/** The service shows its clock only in the `Date` header of a reply, in whole seconds. */
export async function time({ sdk, client, TableName }: Table, batch: Batch): Promise<number> {
  const command = new sdk.BatchGetItemCommand({
    RequestItems: { [TableName]: { Keys: [counterKeyOf(batch.namespace)] } },
  });
  let ms = Number.NaN;
  command.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      ms = Date.parse((result.response as { headers: Record<string, string> }).headers.date ?? "");
      return result;
    },
    { step: "deserialize" },
  );
  await client.send(command, { abortSignal: batch.signal });
  if (Number.isNaN(ms)) throw invalid("DynamoDB's reply has no Date header. Let any proxy on the way pass it on.");
  return ms;
}

async function getItems({ sdk, client, TableName }: Table, keys: Item[], batch: Batch): Promise<(Item | undefined)[]> {
  const idOf = (item: Item): string => sortKeyOf(item).toString("latin1");
  const items = new Map<string, Item>();
  // The service refuses a request that names a key twice.
  let Keys = [...new Map(keys.map((key) => [idOf(key), key])).values()];
  for (let tries = 0; Keys.length > 0; tries++) {
    if (tries > 0) await sleep(backoffMs(systemRuntime, tries, 10, 250), undefined, { signal: batch.signal });
    const command = new sdk.BatchGetItemCommand({ RequestItems: { [TableName]: { Keys, ConsistentRead: true } } });
    const { Responses, UnprocessedKeys } = await client.send(command, { abortSignal: batch.signal });
    for (const item of Responses?.[TableName] ?? []) items.set(idOf(item), item);
    // Throttled, or past the size of one reply. Such a key is not absent.
    Keys = UnprocessedKeys?.[TableName]?.Keys ?? [];
  }
  return keys.map((key) => items.get(idOf(key)));
}

export async function scan(table: Table, scan: Scan | ScanRow, batch: Batch): Promise<Page> {
  if (scan.kind === "scanRow") return query(table, bucketOf(scan.row, buckets), scan, batch);
  // Every item read is paid for, and the merge keeps only the first. Twice a bucket's fair share mostly fills a page.
  const share = { ...scan, limit: Math.min(scan.limit, 4 + Math.ceil((2 * scan.limit) / buckets)) };
  const pages = Array.from({ length: buckets }, (_, bucket) => query(table, bucket, share, batch));
  return mergePages(await Promise.all(pages), scan);
}

/** One bucket's page of a scan. */
async function query(table: Table, bucket: number, scan: Scan | ScanRow, batch: Batch): Promise<Page> {
  const range = keyRange(scan);
  const start = keyToBytes(range.start);
  const end = keyToBytes(range.end);
  // The service refuses an inverted range.
  if (start.compare(end) >= 0) return { records: [], more: false };
  const input = {
    TableName: table.TableName,
    KeyConditionExpression: "pk = :pk AND sk BETWEEN :start AND :end",
    ExpressionAttributeValues: {
      ":pk": partitionOf(batch.namespace, bucket),
      ":start": { B: start },
      ":end": { B: end },
    },
    ProjectionExpression: scan.keysOnly ? "sk, r" : undefined,
    ConsistentRead: true,
    ScanIndexForward: !scan.reverse,
    Limit: scan.limit + 1,
  };
  let ExclusiveStartKey: Item | undefined;
  for (;;) {
    const command = new table.sdk.QueryCommand({ ...input, ExclusiveStartKey });
    const { Items = [], LastEvaluatedKey } = await table.client.send(command, { abortSignal: batch.signal });
    // BETWEEN includes its end.
    const items = Items.filter((item) => !sortKeyOf(item).equals(end));
    if (items.length > 0 || !LastEvaluatedKey) {
      const records = items
        .slice(0, scan.limit)
        .map((item) => ({ ...keyFromBytes(sortKeyOf(item)), ...recordOf(item) }));
      return { records, more: LastEvaluatedKey !== undefined || items.length > scan.limit };
    }
    // An empty page need not be the last.
    ExclusiveStartKey = LastEvaluatedKey;
  }
}
