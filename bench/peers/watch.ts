import { setTimeout as sleep } from "node:timers/promises";
import type { Bank } from "../workloads/accounts.js";
import { type Assignment, rowKey } from "../workloads/workload.js";
import { type Connection, connect, plainCells } from "./plain.js";
import { openPool } from "./pool.js";

const longestBackoffMs = 64;

/** `WATCH` belongs to a connection, so each transfer needs one to itself. */
export async function watchBank(assignment: Assignment, backsOff = false): Promise<Bank> {
  const cells = await plainCells(assignment);
  const pool = await openPool(assignment.loops, () => connect(assignment.url));
  return {
    ...cells,
    transfer: (from, to, amount) =>
      pool.use(async (client) => {
        for (let tries = 1; !(await tryTransfer(client, rowKey(from), rowKey(to), amount)); tries++) {
          if (backsOff) await sleep(Math.random() * Math.min(2 ** tries, longestBackoffMs));
        }
      }),
    close: async () => void (await Promise.all([cells, ...pool.all].map((client) => client.close()))),
  };
}

/** Two round trips. */
async function tryTransfer(client: Connection, from: string, to: string, amount: number): Promise<boolean> {
  const [, [fromBalance, toBalance]] = await Promise.all([
    client.sendCommand(["WATCH", from, to]),
    client.sendCommand<string[]>(["MGET", from, to]),
  ]);
  const [, , replies] = await Promise.all([
    client.sendCommand(["MULTI"]),
    client.sendCommand(["MSET", from, `${Number(fromBalance) - amount}`, to, `${Number(toBalance) + amount}`]),
    client.sendCommand(["EXEC"]),
  ]);
  return replies !== null;
}
