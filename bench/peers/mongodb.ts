import { type ClientSession, MongoClient, type TransactionOptions } from "mongodb";
import { type Bank, openingBalance } from "../workloads/accounts.js";
import type { Assignment } from "../workloads/workload.js";

const guarantees: TransactionOptions = { readConcern: "snapshot", writeConcern: { w: "majority", journal: true } };

/** Three round trips: one `find`, one `bulkWrite` and the commit. */
export async function mongodbBank({ url, loops }: Assignment): Promise<Bank> {
  const client = await new MongoClient(url, { minPoolSize: loops, maxPoolSize: loops }).connect();
  const accounts = client.db().collection<{ _id: number; balance: number }>("accounts");
  await client.db("admin").command({ shardCollection: accounts.namespace, key: { _id: "hashed" } });

  async function move(session: ClientSession, from: number, to: number, amount: number): Promise<void> {
    const found = await accounts.find({ _id: { $in: [from, to] } }, { session }).toArray();
    const updates = found.map(({ _id, balance }) => ({
      updateOne: { filter: { _id }, update: { $set: { balance: balance + (_id === to ? amount : -amount) } } },
    }));
    await accounts.bulkWrite(updates, { session, ordered: false });
  }

  return {
    create: (ids) => accounts.insertMany(ids.map((_id) => ({ _id, balance: openingBalance }))),
    transfer: (from, to, amount) =>
      client.withSession((session) => session.withTransaction(() => move(session, from, to, amount), guarantees)),
    async *balances() {
      for await (const { _id, balance } of accounts.find()) yield [_id, balance];
    },
    close: () => client.close(),
  };
}
