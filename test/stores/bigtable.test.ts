import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Bigtable } from "@google-cloud/bigtable";
import { bigtableStore } from "percolator-kv/bigtable";
import { conformanceChecks } from "percolator-kv/testing";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { everything, key, numberedKeys, Probe } from "../../src/testing/conformance/probe.js";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { startBigtableService, status } from "../servers/bigtable-service.js";
import { describeStore } from "../suite/index.js";

const options = { namespace: "test", durability: "verify", create: true } as const;
const value = Buffer.from("value");
const parent = "projects/project/instances/instance";

describe.runIf(hasBigtable())("on the emulator", () => {
  let server: Awaited<ReturnType<typeof startBigtable>>;
  let service: Awaited<ReturnType<typeof startBigtableService>>;
  beforeAll(async () => {
    server = await startBigtable();
    service = await startBigtableService(server.env.BIGTABLE_EMULATOR_HOST);
  });
  afterAll(async () => {
    service?.stop();
    await server?.stop();
  });
  afterEach(() => {
    for (const name of Object.keys(service.hooks)) delete service.hooks[name];
    service.requests.length = 0;
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
  });

  describeStore("bigtable", async () => ({ ...server, stop: async () => {} }), { randomRuns: 5 });

  const newClient = () => new Bigtable({ projectId: "project", apiEndpoint: service.host, metricsEnabled: false });

  /** A store on the user's own client, behind the proxy. */
  function setUp(table = randomUUID()) {
    const store = bigtableStore(newClient(), { instance: "instance", table });
    onTestFinished(store.close);
    return { table, store, probe: new Probe(store, options.namespace) };
  }

  async function connected() {
    const setup = setUp();
    await setup.store.connect(options);
    service.requests.length = 0;
    return setup;
  }

  function createTable(tableId: string, columnFamilies: object) {
    return promisify(service.emulator.CreateTable).call(service.emulator, {
      parent,
      tableId,
      table: { columnFamilies },
    });
  }

  describe("first use", () => {
    test("a URL and BIGTABLE_EMULATOR_HOST are enough, and no credentials are looked for", async () => {
      const lookUp = vi.spyOn(Object.getPrototypeOf(newClient().auth), "getClient").mockRejectedValue(new Error("no"));
      vi.stubEnv("BIGTABLE_EMULATOR_HOST", service.host);
      const store = bigtableStore("bigtable://project/instance/by-url?appProfile=one-cluster");
      onTestFinished(store.close);
      await store.connect(options);
      expect(await store.run("test", [{ kind: "increment", amount: 1 }])).toEqual([1]);
      expect(lookUp).not.toHaveBeenCalled();
      const target = { tableName: `${parent}/tables/by-url`, appProfileId: "one-cluster" };
      expect(service.requests.at(-1)?.request).toMatchObject(target);
    });

    test("missing credentials are an error of `connect`, not a crash", async () => {
      const auth = Object.getPrototypeOf(newClient().auth);
      vi.spyOn(auth, "getUniverseDomain").mockRejectedValue(new Error("Could not load the default credentials"));
      await expect(setUp().store.connect(options)).rejects.toThrow("Could not load the default credentials");
    });

    test("racing clients create one table, or one family in a table that is there", async () => {
      await createTable("shared", { other: {} });
      for (const table of ["raced", "shared"]) {
        const counts = Array.from({ length: 6 }, async () => {
          const { store, probe } = setUp(table);
          await store.connect(options);
          return probe.increment();
        });
        expect((await Promise.all(counts)).sort()).toEqual([1, 2, 3, 4, 5, 6]);
      }
    });

    test("a table that is still being created is waited for", async () => {
      const refusals = [status("NOT_FOUND"), status("FAILED_PRECONDITION")];
      service.hooks.CheckAndMutateRow = (reply) => (refusals.length ? Promise.reject(refusals.pop()) : reply());
      expect(await (await connected()).probe.increment()).toBe(1);
      expect(refusals).toEqual([]);
    });

    test("with `create: false`, or without the right to, the error says what to create", async () => {
      const { store, table } = setUp();
      const command = `createtable ${table} families=percolator:maxversions=1`;
      const refusal = { code: "INVALID_ARGUMENT", message: expect.stringContaining(command) };
      await expect(store.connect({ ...options, create: false })).rejects.toMatchObject(refusal);
      service.hooks.CreateTable = () => Promise.reject(status("PERMISSION_DENIED"));
      await expect(store.connect(options)).rejects.toMatchObject(refusal);
    });

    test("multi-cluster routing is refused, even on trust", async () => {
      const refusal = status("FAILED_PRECONDITION", "Single-row transactions are not allowed by this app profile");
      service.hooks.CheckAndMutateRow = () => Promise.reject(refusal);
      const connecting = setUp().store.connect({ ...options, durability: "trust" });
      await expect(connecting).rejects.toMatchObject({ code: "STORE_UNSAFE" });
    });

    test("a family that drops cells by age is refused, and so are unreadable settings", async () => {
      const rules = [{ maxAge: { seconds: 3600 } }, { maxNumVersions: 1 }];
      const connectWith = async (gcRule: object) => {
        const { store, table } = setUp();
        await createTable(table, { percolator: { gcRule } });
        return store.connect(options);
      };
      await expect(connectWith(rules[0])).rejects.toMatchObject({ code: "STORE_UNSAFE" });
      await expect(connectWith({ union: { rules } })).rejects.toMatchObject({ code: "STORE_UNSAFE" });
      await connectWith({ intersection: { rules } });
      const { store } = await connected();
      service.hooks.GetTable = () => Promise.reject(status("PERMISSION_DENIED"));
      await expect(store.connect(options)).rejects.toMatchObject({ code: "STORE_UNSAFE" });
      await store.connect({ ...options, durability: "trust" });
    });
  });

  describe("what the service does and the emulator does not", () => {
    for (const check of conformanceChecks.filter(({ name }) => /scan|bytes/i.test(name))) {
      test(check.name, () => check.run(() => bigtableStore(newClient(), { instance: "instance", table: "strict" })));
    }

    test("a reverse scan is one limited read, and many long keys fit the size of a request", async () => {
      const { probe } = await connected();
      await probe.fill(numberedKeys(5));
      const page = await probe.one({ ...everything, reverse: true, limit: 2 });
      expect([page.records.map(({ row }) => row), page.more]).toEqual([["r0004", "r0003"], true]);
      const reads = service.requests.filter(({ name }) => name === "ReadRows");
      expect(reads.map(({ request }) => Number(request.rowsLimit))).toEqual([3]);
      const gets = numberedKeys(200).map(({ row }) => ({ kind: "get" as const, row: row.padEnd(4000), column: "" }));
      expect(await probe.all(gets)).toEqual(gets.map(() => undefined));
    });

    test.each([
      { after: "no row", messages: 0, fault: "UNAVAILABLE" },
      { after: "a whole row", messages: 2, fault: "UNAVAILABLE" },
      { after: "a whole row", messages: 2, fault: "CANCELLED" },
      { after: "half a row", messages: 3, fault: undefined },
    ])("a read that breaks off after $after ($fault) is an error, never absence", async ({ messages, fault }) => {
      const { probe } = await connected();
      const keys = numberedKeys(3);
      await probe.fill(keys);
      service.hooks.ReadRows = async (reply) =>
        (async function* () {
          yield* (await reply()).slice(0, messages);
          if (fault) throw status(fault);
        })();
      const reads = [everything, ...keys.map((key) => ({ kind: "get" as const, ...key }))];
      expect(await probe.store.run("test", reads)).toEqual(reads.map(() => expect.any(Error)));
    });

    test("a write whose reply is lost is not resent", async () => {
      const { store } = await connected();
      const lost = (reply) => reply().then(() => Promise.reject(status("UNAVAILABLE")));
      Object.assign(service.hooks, { MutateRow: lost, CheckAndMutateRow: lost, ReadModifyWriteRow: lost });
      const answers = await store.run("test", [
        { kind: "put", ...key("a"), value },
        { kind: "swap", ...key("b"), expected: undefined, value },
        { kind: "increment", amount: 1 },
      ]);
      expect(answers).toEqual(answers.map(() => expect.any(Error)));
      expect(service.requests).toHaveLength(3);
    });
  });

  test("the stored layout is fixed, with one version of each record and of the counter", async () => {
    const { probe, table } = await connected();
    let revision: string | undefined;
    for (const text of ["one", "two", "12345678"]) {
      revision = await probe.swap(key("ab", "cd"), revision, text);
      await probe.increment();
      await sleep(2);
    }
    const rows = await service.emulator.ReadRows({ tableName: `${parent}/tables/${table}` }).toArray();
    const cells = rows.flatMap(({ chunks }) => chunks);
    expect(
      cells.map((cell) => [cell.rowKey, cell.familyName.value, cell.qualifier.value, cell.value].map(String)),
    ).toEqual([
      ["test", "percolator", "n", "\0\0\0\0\0\0\0\x03"],
      ["test\0bc\0cd", "percolator", "r", revision],
      ["test\0bc\0cd", "percolator", "v", "12345678"],
    ]);
    expect((await probe.read(key("ab", "cd")))?.text).toBe("12345678");
  });
});
