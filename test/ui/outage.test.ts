import { observer, open, table } from "percolator-kv";
import { expect, onTestFinished, test } from "vitest";
import type { Application } from "../../src/ui/wire.js";
import { hasValkey, startValkey } from "../servers/valkey.js";
import { testDashboard } from "./dashboard.js";

const accounts = table<{ balance: number }>("accounts");
const patience = { timeout: 30_000, interval: 100 };

test.skipIf(!hasValkey())(
  "on Valkey, it shows another client's work, reports an outage, and goes on after it",
  async () => {
    const server = await startValkey();
    onTestFinished(() => server.stop());
    await using application = await open(server.url);
    await application.startWorker([observer("audit", accounts, "balance", () => {})]);
    // As `percolator ui --store` opens it.
    await using db = await open(server.url, { create: false, retentionMs: Infinity });
    const { get } = await testDashboard({ db });
    const outage = () => expect.poll(async () => (await get("about")).outage ?? "none", patience);
    let balance = 0;
    const showsWork = async () => {
      const { commits } = application.stats();
      const workAndLook = async () => {
        balance++;
        await application.transaction((tx) => tx.set(accounts, "wang", "balance", balance));
        const { clients, samples, observers, problem }: Application = await get("application");
        const isCounted = clients.length === 1 && clients[0].commits > commits && !clients[0].isThisProcess;
        return {
          isCounted,
          isDrawn: Number(samples.at(-1)?.commitsPerSecond) > 0,
          workers: observers[0]?.workers,
          problem,
        };
      };
      await expect
        .poll(workAndLook, patience)
        .toEqual({ isCounted: true, isDrawn: true, workers: 1, problem: undefined });
      expect((await get("cells?table=accounts")).items).toMatchObject([{ row: "wang", value: `${balance}` }]);
    };

    await showsWork();
    await outage().toBe("none");
    server.pause();
    await outage().toMatch(/^The store/);
    expect((await get("application")).clients).toHaveLength(1);
    await server.restart();
    await outage().toBe("none");
    await showsWork();
  },
);
