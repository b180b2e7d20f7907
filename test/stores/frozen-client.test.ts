import { setImmediate } from "node:timers/promises";
import { open } from "percolator-kv";
import { expect, onTestFinished, test } from "vitest";
import { requestTimeoutMs } from "../../src/io/batcher.js";
import { hasMongo, startMongod } from "../servers/mongodb.js";
import { hasPostgres, startPostgres } from "../servers/postgres.js";
import { scratchFolder } from "../servers/programs.js";
import { hasValkey, startValkey } from "../servers/valkey.js";
import { setBalances } from "../suite/site.js";

async function startStandalone() {
  const { host, kill } = await startMongod();
  return { url: `mongodb://${host}/bank?durability=trust`, stop: kill };
}

const starters = Object.entries({
  embedded: async () => ({ url: scratchFolder(), stop: async () => {} }),
  valkey: hasValkey() && startValkey,
  postgres: hasPostgres() && startPostgres,
  mongodb: hasMongo() && startStandalone,
}).filter(([, start]) => start);

// One test for all, since the freeze has to outlast the longest limit.
test("a client that was frozen does not blame a store that answered meanwhile", async () => {
  const errors = [];
  const clients = [];
  for (const [name, start] of starters) {
    const server = await start();
    onTestFinished(() => server.stop());
    for (const timeoutMs of [undefined, 5000]) {
      const db = await open(server.url, { namespace: `n${timeoutMs}`, timeoutMs, onError: (e) => errors.push(e) });
      onTestFinished(() => db.close());
      clients.push({ name, db });
    }
  }
  let isRunning = true;
  const loops = clients.flatMap(({ db }) =>
    [..."abcdefgh"].map(async (row) => {
      for (let turn = 0; isRunning; turn++) await setBalances(db, { [row]: turn }).catch((e) => errors.push(e));
    }),
  );
  const commitMore = async () => {
    const least = clients.map(({ db }) => db.stats().commits + 20);
    await expect
      .poll(() => clients.every(({ db }, at) => db.stats().commits > least[at]), { timeout: 20_000 })
      .toBe(true);
  };

  await commitMore();
  // From here, Node runs the timers that are due before it reads any socket.
  await setImmediate();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, requestTimeoutMs + 100);
  await commitMore();
  isRunning = false;
  await Promise.all(loops);

  expect(errors).toEqual([]);
  expect(clients.filter(({ db }) => db.stats().storeRetries > 0).map(({ name }) => name)).toEqual([]);
});
