import { invalid } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import { damaged } from "./failure.js";
import type { Router } from "./router.js";
import { counterField, markerField } from "./script.js";
import { slotCount, slotOf } from "./slots.js";

/** A share of a namespace's rows: a hash of records and a sorted set of their keys, in one slot. */
export interface Bucket {
  readonly records: string;
  readonly index: string;
  readonly slot: number;
}

const maxBuckets = 1024;

export function isBucketCount(count: number): boolean {
  return Number.isInteger(count) && count >= 1 && count <= maxBuckets;
}

/** Each bucket that a batch touches costs a call, so there are only enough to balance the shards and let them grow. */
export function defaultBucketCount(primaries: number | undefined): number {
  return primaries === undefined ? 1 : Math.min(maxBuckets, Math.max(12, 4 * primaries));
}

function prefixOf(router: Router, namespace: string): string {
  return `${router.dialer.keyPrefix}${namespace}:`;
}

export function layoutKeyOf(router: Router, namespace: string): string {
  return `${prefixOf(router, namespace)}layout`;
}

/** Reads the namespace's number of buckets, which its first client has chosen for good, or creates the namespace. */
export async function openLayout(router: Router, options: ConnectOptions, countIfNew: number): Promise<Bucket[]> {
  const key = layoutKeyOf(router, options.namespace);
  const send = (...command: [string, string, ...string[]]) =>
    router.send(slotOf(command[1]), command, options.durability);
  const read = () => send("HMGET", key, "buckets", "ready") as Promise<(Buffer | null)[]>;

  let [count, ready] = await read();
  if (!ready && !options.create) throw invalid(`The server holds no namespace "${options.namespace}".`);
  if (!count) {
    await send("HSETNX", key, "buckets", String(countIfNew));
    [count, ready] = await read();
  }
  if (!isBucketCount(Number(count))) throw damaged(`${key} holds no number of buckets`);
  const buckets = bucketsOf(prefixOf(router, options.namespace), Number(count));
  if (ready) return buckets;

  // Only a namespace that was ready has counted. Creating it again would pass the buckets of a wiped shard off as empty.
  const [counter] = (await send("HMGET", (buckets[0] as Bucket).records, counterField)) as unknown[];
  if (counter && !(await read())[1]) throw damaged(`${key} is missing`);

  // Neither key is ever empty. So a missing one was lost, and a migrating slot does not answer TRYAGAIN throughout.
  await Promise.all(
    buckets.flatMap(({ records, index }) => [send("HSET", records, markerField, "1"), send("ZADD", index, "0", "")]),
  );
  await send("HSET", key, "ready", "1");
  return buckets;
}

/** Bucket i of n is tagged with the least number whose slot lies in the i-th n-th of all slots. */
function bucketsOf(prefix: string, count: number): Bucket[] {
  const tags = new Map<number, number>();
  for (let tag = 0; tags.size < count; tag++) {
    const bucket = Math.floor((slotOf(String(tag)) * count) / slotCount);
    if (!tags.has(bucket)) tags.set(bucket, tag);
  }
  return Array.from({ length: count }, (_, bucket) => {
    const records = `${prefix}{${tags.get(bucket)}}:records`;
    return { records, index: `${prefix}{${tags.get(bucket)}}:index`, slot: slotOf(records) };
  });
}
