import { createClient } from "redis";
import { type Cells, openingBalance } from "../workloads/accounts.js";
import { type Assignment, pagesOf, rowKey } from "../workloads/workload.js";

/** The driver's default is a timer for each command, which costs more than a `GET`. Our adapter turns it off too. */
export const driverOptions = { RESP: 2, commandOptions: { timeout: undefined } } as const;

export interface Connection {
  sendCommand<Reply>(command: string[]): Promise<Reply>;
  close(): Promise<void>;
}

export function redisUrl(url: string): string {
  return url.replace(/^valkey/, "redis");
}

export function connect(url: string): Promise<Connection> {
  return createClient({ url: redisUrl(url), ...driverOptions }).connect();
}

/** One connection for all loops, so the driver pipelines their commands. */
export async function plainCells({ url, rows }: Assignment): Promise<Cells> {
  const client = await connect(url);
  return {
    create: (ids) => client.sendCommand(["MSET", ...ids.flatMap((id) => [rowKey(id), `${openingBalance}`])]),
    read: (id) => client.sendCommand(["GET", rowKey(id)]),
    write: (id, balance) => client.sendCommand(["SET", rowKey(id), `${balance}`]),
    async *balances() {
      for (const ids of pagesOf(rows)) {
        const balances = await client.sendCommand<string[]>(["MGET", ...ids.map(rowKey)]);
        for (const [at, id] of ids.entries()) yield [id, Number(balances[at])];
      }
    },
    close: () => client.close(),
  };
}
