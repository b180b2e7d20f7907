import { createClient, createCluster } from "redis";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { waitUntil } from "../servers/programs.js";
import { hasValkey, startValkeyCluster, type ValkeyCluster, type ValkeyNode } from "../servers/valkey.js";
import { connected, failure, get, increment, put, rowsOf, texts } from "./valkey-setup.js";

const rows = rowsOf(300);

describe.runIf(hasValkey())("a cluster", () => {
  let cluster: ValkeyCluster;
  beforeAll(async () => {
    cluster = await startValkeyCluster(["--cluster-node-timeout", "3000"]);
  });
  afterAll(() => cluster?.stop());

  const keysOn = (node: ValkeyNode, pattern: string) => node.command("KEYS", pattern) as Promise<string[]>;
  const slotOf = (key: string) => cluster.nodes[0].command("CLUSTER", "KEYSLOT", key) as Promise<number>;

  async function clusterClient(options = {}) {
    const client = createCluster({ rootNodes: [{ url: cluster.url.replace("valkey", "redis") }], ...options });
    onTestFinished(() => client.destroy());
    return client.on("error", () => {}).connect();
  }

  test("is found from any node, spreads rows evenly, and scans them in order", async () => {
    const { run, traits } = await connected(cluster.url, { namespace: "spread" });
    await run(...rows.map((row) => put(row)));
    expect(traits.ordered).toBe(false);
    for (const node of cluster.nodes) {
      const keys = await keysOn(node, "spread:*:records");
      const sizes = (await Promise.all(keys.map((key) => node.command("HLEN", key)))) as number[];
      expect(keys).toHaveLength(4);
      expect(sizes.reduce((sum, size) => sum + size)).toBeGreaterThan(70);
      expect(await (await connected(node.url, { namespace: "spread" })).scanRows()).toEqual(rows);
    }
  });

  test("is refused if any one primary is unsafe", async () => {
    const node = cluster.nodes[2];
    await node.command("CONFIG", "SET", "appendfsync", "everysec");
    onTestFinished(async () => void (await node.command("CONFIG", "SET", "appendfsync", "always")));
    const refusal = failure("STORE_UNSAFE", new RegExp(`${node.port}.*appendfsync always`));
    await expect(connected(cluster.url)).rejects.toMatchObject(refusal);
    await expect(connected(await clusterClient())).rejects.toMatchObject(refusal);
  });

  test("is not reached through a client of one node", async () => {
    const client = await createClient({ url: cluster.url.replace("valkey", "redis") }).connect();
    onTestFinished(() => client.destroy());
    await expect(connected(client)).rejects.toMatchObject(failure("INVALID_ARGUMENT", /createCluster/));
  });

  test("serves the other shards while one is down, and all of them after its restart", async () => {
    const { store, namespace, run, eventually } = await connected(cluster.url);
    await run(...rows.map((row) => put(row)));
    await cluster.nodes[1].kill();
    const answers = await store.run(namespace, rows.map(get));
    await cluster.nodes[1].restart();
    const codes = new Set(answers.map((answer) => (answer as { code?: string }).code));
    expect(codes).toEqual(new Set([undefined, "STORE_UNAVAILABLE"]));
    expect(texts(await eventually(...rows.map(get)))).toEqual(rows);
    await cluster.healthy();
  });

  test("follows a slot to a new node at every stage of its migration, also on the user's client", async () => {
    const own = await connected(cluster.url, { namespace: "app:moving" });
    const client = await clusterClient({ keyPrefix: "app:", clientSideCache: { ttl: 0, maxEntries: 0 } });
    const borrowed = await connected(client, { namespace: "moving" });
    await own.run(...rows.map((row) => put(row)));
    const slot = await slotOf((await keysOn(cluster.nodes[0], "app:moving:*:records"))[0]);
    const [source, target] = [cluster.nodes[0], await cluster.addNode()];

    let rounds = 0;
    let halfMoved = 0;
    async function everythingWorks() {
      for (const { run, scanRows } of [own, borrowed]) {
        expect(texts(await run(...rows.map(get)))).toEqual(rows);
        rounds++;
        const fresh = rowsOf(100).map((row) => `${row}-${rounds}`);
        const writing = run(...fresh.map((row) => put(row)));
        if ((await keysOn(target, "app:moving:{*")).length === 1) {
          await expect(writing).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /TRYAGAIN/));
          halfMoved++;
          continue;
        }
        await writing;
        expect(await scanRows()).toEqual(expect.arrayContaining([...rows, ...fresh]));
      }
    }
    await cluster.migrateSlot(slot, target, everythingWorks);
    await everythingWorks();
    expect(halfMoved).toBeGreaterThan(0);
    expect(await source.command("INFO", "errorstats")).toMatch(/ASK.*MOVED/s);
    await borrowed.store.close();
    expect(client.isOpen).toBe(true);
  });

  test("counts without a repeat while the counter's slot moves", async () => {
    const { eventually } = await connected(cluster.url, { namespace: "counting" });
    await eventually(increment);
    const keys = await keysOn(cluster.nodes[0], "counting:*:records");
    const counters = await Promise.all(keys.map((key) => cluster.nodes[0].command("HGET", key, "counter")));
    const slot = await slotOf(keys[counters.indexOf("1")]);
    const counts: unknown[] = [];
    let moving = true;
    const loops = [0, 1, 2].map(async () => {
      while (moving) counts.push(...(await eventually(increment)));
    });
    for (const target of [1, 2, 0]) await cluster.migrateSlot(slot, cluster.nodes[target]);
    moving = false;
    await Promise.all(loops);
    expect(counts.length).toBeGreaterThan(3);
    expect(new Set(counts).size).toBe(counts.length);
  });

  test("with a replica that may take over refuses only new clients; no replica is read until it is promoted", async () => {
    const primary = cluster.nodes[1];
    const replica = cluster.nodes[3] ?? (await cluster.addNode());
    const flagsOf = async (node: ValkeyNode, seenBy: ValkeyNode) =>
      new RegExp(`^${node.id} \\S+ (\\S+ \\S+)`, "m").exec(String(await seenBy.command("CLUSTER", "NODES")))?.[1] ?? "";
    const running = await connected(cluster.url);
    for (const key of await keysOn(replica, "*:records")) await cluster.migrateSlot(await slotOf(key), primary);
    await replica.command("CLUSTER", "REPLICATE", primary.id);
    await waitUntil("the primary knows", async () => (await flagsOf(replica, primary)).includes(primary.id));
    await expect(connected(cluster.url)).rejects.toMatchObject(failure("STORE_UNSAFE", /cluster-replica-no-failover/));
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 5_000);
    await running.eventually(...rows.map((row) => put(row))).finally(() => clock.mockRestore());
    await replica.command("CONFIG", "SET", "cluster-replica-no-failover", "yes");
    await waitUntil("the primary knows", async () => (await flagsOf(replica, primary)).includes("nofailover"));
    await waitUntil("it has synced", async () => String(await replica.command("INFO")).includes("link_status:up"));

    const own = await connected(replica.url, { namespace: "failover" });
    const borrowed = await connected(await clusterClient({ useReplicas: true }), { namespace: "failover" });
    await own.run(...rows.map((row) => put(row)));
    await replica.command("CONFIG", "RESETSTAT");
    for (const { run } of [own, borrowed]) expect(texts(await run(...rows.map(get)))).toEqual(rows);
    expect(await replica.command("INFO", "commandstats")).not.toMatch(/hmget|eval/);

    await waitUntil("it has caught up", async () => {
      const [a, b] = await Promise.all([primary, replica].map((node) => node.command("INFO", "replication")));
      return /master_repl_offset:\d+/.exec(String(a))?.[0] === /master_repl_offset:\d+/.exec(String(b))?.[0];
    });
    await primary.kill();
    await replica.command("CLUSTER", "FAILOVER", "TAKEOVER");
    for (const { eventually } of [own, borrowed]) expect(texts(await eventually(...rows.map(get)))).toEqual(rows);
  });
});
