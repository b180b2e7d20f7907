import pg from "pg";
import { type Bank, openingBalance } from "../workloads/accounts.js";
import type { Assignment } from "../workloads/workload.js";
import { openPool } from "./pool.js";

type Rows = pg.QueryResult<{ id: number; balance: number }>;

/** Room in each page lets an update stay there and leave the index alone. */
const schema = "CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL) WITH (fillfactor = 70)";
const statements = `
  SET default_transaction_isolation = 'repeatable read';
  SET plan_cache_mode = force_generic_plan;
  SET enable_seqscan = off;
  PREPARE read_two (int, int) AS SELECT id, balance FROM accounts WHERE id IN ($1, $2);
  PREPARE write_two (int, int, int, int) AS
    UPDATE accounts SET balance = CASE id WHEN $1 THEN $2 ELSE $4 END WHERE id IN ($1, $3)`;

/** A serialization failure and a deadlock. */
const retryable = ["40001", "40P01"];

export async function postgresBank({ url, loops }: Assignment): Promise<Bank> {
  const connect = async (setUp: string): Promise<pg.Client> => {
    const client = new pg.Client(url);
    await client.connect();
    await client.query(setUp);
    return client;
  };
  const owner = await connect(schema);
  const pool = await openPool(loops, () => connect(statements));
  return {
    create: (ids) => owner.query("INSERT INTO accounts SELECT unnest($1::int[]), $2", [ids, openingBalance]),
    transfer: (from, to, amount) =>
      pool.use(async (client) => {
        while (!(await tryTransfer(client, from, to, amount)));
      }),
    async *balances() {
      const { rows }: Rows = await owner.query("SELECT id, balance FROM accounts");
      for (const { id, balance } of rows) yield [id, balance];
    },
    close: async () => void (await Promise.all([owner, ...pool.all].map((client) => client.end()))),
  };
}

/** Two round trips of one message each. Only our own integers go into the text. */
async function tryTransfer(client: pg.Client, from: number, to: number, amount: number): Promise<boolean> {
  try {
    const [, { rows }] = (await client.query(`BEGIN; EXECUTE read_two(${from}, ${to})`)) as unknown as [Rows, Rows];
    const values = rows.flatMap(({ id, balance }) => [id, balance + (id === to ? amount : -amount)]);
    await client.query(`EXECUTE write_two(${values.join()}); COMMIT`);
    return true;
  } catch (error) {
    if (!(error instanceof pg.DatabaseError && retryable.includes(error.code ?? ""))) throw error;
    await client.query("ROLLBACK");
    return false;
  }
}
