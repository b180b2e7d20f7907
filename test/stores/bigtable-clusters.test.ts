import { randomUUID } from "node:crypto";
import { Bigtable, v2 } from "@google-cloud/bigtable";
import { bigtableStore } from "percolator-kv/bigtable";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { everything, key, Probe } from "../../src/testing/conformance/probe.js";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { startBigtableCluster } from "../servers/bigtable-cluster.js";

const value = Buffer.from("value");
const unsafe = (message: RegExp) => ({ code: "STORE_UNSAFE", message: expect.stringMatching(message) });

describe.runIf(hasBigtable())("an instance of two clusters", () => {
  let server: Awaited<ReturnType<typeof startBigtable>>;
  beforeAll(async () => {
    server = await startBigtable();
  });
  afterAll(() => server?.stop());

  const clientAt = (apiEndpoint: string) => new Bigtable({ projectId: "project", apiEndpoint, metricsEnabled: false });

  async function connectedTo(id: string, table: string, { namespace = "test", place = "trailers" } = {}) {
    const cluster = await startBigtableCluster(server.env.BIGTABLE_EMULATOR_HOST, id, place);
    const store = bigtableStore(clientAt(cluster.host), { instance: "instance", table });
    onTestFinished(() => store.close().finally(cluster.stop));
    await store.connect({ namespace, durability: "trust", create: true });
    return { cluster, store, probe: new Probe(store, namespace) };
  }

  /** What `cbt deleterow` does. */
  async function deleteRow(table: string, row: string) {
    const { options } = clientAt(server.env.BIGTABLE_EMULATOR_HOST);
    const client = new v2.BigtableClient({ ...options.BigtableClient, universeDomain: "googleapis.com" });
    const tableName = `projects/project/instances/instance/tables/${table}`;
    await client.mutateRow({ tableName, rowKey: Buffer.from(row), mutations: [{ deleteFromRow: {} }] });
    await client.close();
  }

  test("a namespace refuses clients of the other cluster, even on trust", async () => {
    const table = randomUUID();
    await connectedTo("east", table);
    await expect(connectedTo("west", table)).rejects.toMatchObject(
      unsafe(RegExp(`lives on .*"east".*reaches "west".*deleterow ${table} 'test#cluster'`)),
    );
    const { probe } = await connectedTo("east", table);
    expect([await probe.scan(everything), await probe.increment()]).toEqual([[], 1]);
    await connectedTo("west", table, { namespace: "other" });
  });

  test.each(["headers", "trailers"])("no answer counts once the profile is rerouted (named in %s)", async (place) => {
    const { cluster, store, probe } = await connectedTo("east", randomUUID(), { place });
    const operations = [
      { kind: "get", ...key("a") },
      everything,
      { kind: "put", ...key("b"), value },
      { kind: "swap", ...key("c"), expected: undefined, value },
      { kind: "increment", amount: 1 },
      { kind: "count" },
      { kind: "time" },
    ] as const;
    cluster.id = "west";
    expect(await store.run("test", operations)).toMatchObject(operations.map(() => unsafe(/"west".*back to "east"/)));
    cluster.id = "east";
    expect(await probe.read(key("a"))).toBeUndefined();
  });

  test("a namespace can be moved, and a client left behind gets no timestamp after five seconds", async () => {
    const table = randomUUID();
    const east = await connectedTo("east", table);
    await deleteRow(table, "test#cluster");
    const west = await connectedTo("west", table);
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 5001);
    onTestFinished(() => clock.mockRestore());
    await expect(east.probe.increment()).rejects.toMatchObject(unsafe(/lives on .*"west"/));
    await expect(east.probe.one({ kind: "count" })).rejects.toMatchObject(unsafe(/lives on .*"west"/));
    expect(await west.probe.increment()).toBe(1);
  });
});
