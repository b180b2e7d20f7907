import { setTimeout as sleep } from "node:timers/promises";
import { createCluster } from "redis";
import { type Bank, openingBalance } from "../workloads/accounts.js";
import { type Assignment, pagesOf, rowKey } from "../workloads/workload.js";
import { driverOptions, redisUrl } from "./plain.js";

/** Writes the balance, if one is given, and unlocks; but only for the lock's owner. */
const releaseScript = `
if redis.call("GET", KEYS[2]) ~= ARGV[1] then return 0 end
if ARGV[2] then redis.call("SET", KEYS[1], ARGV[2]) end
return redis.call("DEL", KEYS[2])`;

/** In the slot of its account. */
const lockKey = (key: string): string => `{${key}}lock`;

/** Two round trips, on one pipelined connection for each shard. A crash between the two writes loses money. */
export async function lockBank({ url, rows }: Assignment): Promise<Bank> {
  const cluster = await createCluster({ rootNodes: [{ url: redisUrl(url) }], ...driverOptions }).connect();
  const sha = String(await cluster.scriptLoad(releaseScript));
  const send = (key: string, command: string[]): Promise<unknown> => cluster.sendCommand(key, false, command);
  const lockAndRead = (key: string, token: string): Promise<unknown[]> =>
    Promise.all([send(key, ["SET", lockKey(key), token, "NX", "PX", "30000"]), send(key, ["GET", key])]);
  const release = (key: string, ...args: string[]): Promise<unknown> =>
    send(key, ["EVALSHA", sha, "2", key, lockKey(key), ...args]);
  let tokens = 0;

  async function tryTransfer(from: string, to: string, amount: number): Promise<boolean> {
    const token = `${process.pid}:${tokens++}`;
    const [[hasFrom, fromBalance], [hasTo, toBalance]] = await Promise.all([
      lockAndRead(from, token),
      lockAndRead(to, token),
    ]);
    if (!hasFrom || !hasTo) {
      if (hasFrom || hasTo) await release(hasFrom ? from : to, token);
      return false;
    }
    await Promise.all([
      release(from, token, `${Number(fromBalance) - amount}`),
      release(to, token, `${Number(toBalance) + amount}`),
    ]);
    return true;
  }

  return {
    create: (ids) => Promise.all(ids.map(rowKey).map((key) => send(key, ["SET", key, `${openingBalance}`]))),
    async transfer(from, to, amount) {
      while (!(await tryTransfer(rowKey(from), rowKey(to), amount))) await sleep(Math.random() * 4);
    },
    async *balances() {
      for (const ids of pagesOf(rows)) {
        const balances = await Promise.all(ids.map(rowKey).map((key) => send(key, ["GET", key])));
        for (const [at, id] of ids.entries()) yield [id, Number(balances[at])];
      }
    },
    close: () => cluster.close(),
  };
}
