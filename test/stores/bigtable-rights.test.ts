import { Bigtable } from "@google-cloud/bigtable";
import { bigtableStore } from "percolator-kv/bigtable";
import { expect, onTestFinished, test } from "vitest";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { startBigtableService, status } from "../servers/bigtable-service.js";

test.runIf(hasBigtable())("a denied request fails for good, and names the permission", async () => {
  const server = await startBigtable();
  onTestFinished(server.stop);
  const service = await startBigtableService(server.env.BIGTABLE_EMULATOR_HOST);
  onTestFinished(service.stop);
  const client = new Bigtable({ projectId: "project", apiEndpoint: service.host, metricsEnabled: false });
  const store = bigtableStore(client, { instance: "instance", table: "bank" });
  onTestFinished(store.close);
  await store.connect({ namespace: "test", durability: "verify", create: true });
  service.hooks.ReadRows = () => Promise.reject(status("PERMISSION_DENIED", "bigtable.tables.readRows"));
  expect(await store.run("test", [{ kind: "get", row: "a", column: "" }])).toMatchObject([
    { code: "INVALID_ARGUMENT", message: expect.stringContaining("bigtable.tables.readRows") },
  ]);
});
