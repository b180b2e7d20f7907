import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { driverVersions } from "../../../src/store/driver.js";
import { hasBigtable, startBigtable } from "../../servers/bigtable.js";
import { startDynamo } from "../../servers/dynamodb.js";
import { hasMongo, startMongoReplicaSet } from "../../servers/mongodb.js";
import { hasPostgres, startPostgres } from "../../servers/postgres.js";
import { hasValkey, startValkey } from "../../servers/valkey.js";
import { App } from "../app.js";

const drivers = Object.entries(driverVersions);
const wanted = {
  oldest: drivers.map(([name, { oldest }]) => `${name}@${oldest.join(".")}.0`),
  newest: drivers.map(([name, { newestMajor }]) => `${name}@${newestMajor}`),
};
const apps = { oldest: new App(), newest: new App() };

beforeAll(async () => {
  await Promise.all([apps.oldest.install(...wanted.oldest), apps.newest.install(...wanted.newest)]);
});

describe.each(Object.entries(apps))("the %s drivers that we accept", (_, app) => {
  const node = (...args: string[]) => app.run(process.execPath, args);

  test.for([
    ["valkey", hasValkey(), startValkey],
    ["mongodb", hasMongo(), () => startMongoReplicaSet(1)],
    ["postgres", hasPostgres(), startPostgres],
    ["bigtable", hasBigtable(), startBigtable],
    ["dynamodb", true, startDynamo],
  ] as const)("%s keeps the store contract, and runs transactions", async ([adapter, installed, start], { skip }) => {
    skip(!installed);
    const server = await start();
    onTestFinished(server.stop);
    expect(await node("conform.mjs", adapter, server.url)).toBe("checked\n");
    expect(await node("print-sum.mjs", server.url)).toBe("55\n");
  });

  test.runIf(hasValkey())("a connection that Valkey ends is reported as an error of ours", async () => {
    const server = await startValkey();
    onTestFinished(server.stop);
    const url = server.url.replace("//", "//nobody:wrong@");
    expect(await node("print-sum.mjs", url)).toMatch(/^STORE_UNAVAILABLE: .*user and password/);
  });
});
