/** Calls `work` on every item, at most `limit` at a time. After a failure it starts no more, and throws the first. */
export async function concurrently<Item>(
  limit: number,
  items: Iterable<Item>,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  // A loop that throws closes the generator for all the others.
  const queue = (function* () {
    yield* items;
  })();
  const lanes = Array.from({ length: limit }, async () => {
    for (const item of queue) await work(item);
  });
  for (const lane of await Promise.allSettled(lanes)) if (lane.status === "rejected") throw lane.reason;
}
