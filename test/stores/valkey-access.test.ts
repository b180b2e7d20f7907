import { execFile, execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect, promisify } from "node:util";
import { createClient, createClientPool } from "redis";
import { describe, expect, onTestFinished, test } from "vitest";
import { valkeyStore } from "../../src/store/valkey/index.js";
import { atomic, key, putOf, swapOf } from "../../src/testing/conformance/probe.js";
import { findProgram, freePort, scratchFolder } from "../servers/programs.js";
import { hasValkey } from "../servers/valkey.js";
import { connected, failure, get, increment, ownServer, put, texts } from "./valkey-setup.js";

test.each([
  "valkey://",
  "valkey://user:se/cret@127.0.0.1",
  "valkey://user:12/secret@127.0.0.1",
  "valkey://user:12#secret@127.0.0.1",
  "valkey://user:12?secret@127.0.0.1",
  "valkey://user:secret%@127.0.0.1",
  "valkey://user:secret@127.0.0.1?ca=file",
  "valkeys://user:secret@127.0.0.1?ca=no-such-file",
  "valkey://user:secret@127.0.0.1?buckets=0",
])("%s is refused without showing the password", async (url) => {
  const error = await (async () => valkeyStore(url))().catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "INVALID_ARGUMENT" });
  expect(inspect(error)).not.toContain("cret");
});

describe.runIf(hasValkey())("connecting", () => {
  test("a password and a database number come from the URL", async () => {
    const server = await ownServer(["--requirepass", "p@ss/word"]);
    const url = (database: number) => `redis://:p%40ss%2Fword@127.0.0.1:${server.port}/${database}`;
    await (await connected(url(2), { namespace: "n" })).run(put("a"));
    expect(texts(await (await connected(url(2), { namespace: "n" })).run(get("a")))).toEqual(["a"]);
    expect(texts(await (await connected(url(0), { namespace: "n" })).run(get("a")))).toEqual([undefined]);
    await expect(connected(server.url)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /password/));
  });

  test.each([
    ["a wrong password", ["--requirepass", "right"]],
    ["a server that repeats the arguments of AUTH", ["--rename-command", "AUTH", ""]],
  ])("%s does not show the password", async (_, args) => {
    const server = await ownServer(args);
    const error = await connected(`valkey://:secret@127.0.0.1:${server.port}`).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "STORE_UNAVAILABLE" });
    expect(inspect(error, { depth: 9 })).not.toContain("secret");
  });

  test("the ACL rule in the docs is enough, and a user who lacks part of it writes nothing", async () => {
    const server = await ownServer();
    const docs = readFileSync(join(import.meta.dirname, "../../docs/stores/valkey.md"), "utf8");
    const rule = /^ACL SETUSER app on >PASSWORD ([^`]+)/m.exec(docs)?.[1].trim().split(/\s+/) ?? [];
    expect(rule).toContain("+time");
    // First as release 0.1.1 printed it.
    await server.command("ACL", "SETUSER", "app", "on", ">pw", ...rule, "-time");
    const url = `valkey://app:pw@127.0.0.1:${server.port}`;
    const { run, scanRows, traits } = await connected(url, { namespace: "percolator" });
    const [, revision] = await run(put("a"), put("b"), increment);
    await run({ kind: "remove", row: "b", column: "c", expected: revision as string });
    await run({ kind: "scanRow", row: "a", start: "", end: undefined, reverse: true, limit: 1, keysOnly: true });
    const ranges = [{ start: key("b"), end: key("z"), records: [] }];
    expect(await run(atomic({ ranges, puts: [putOf(key("a"), "")] }), { kind: "count" })).toEqual([2, 2]);
    // It has the server's clock all the same, or its own could expire everyone's cells.
    expect(traits.optional).toEqual(["count", "time", "atomic"]);
    const [beforeMs, [timeMs], afterMs] = [Date.now(), await run({ kind: "time" }), Date.now()];
    expect([beforeMs <= timeMs, timeMs <= afterMs]).toEqual([true, true]);

    await server.command("ACL", "SETUSER", "app", "-zadd");
    await expect(run(atomic({ swaps: [swapOf(key("c"), undefined, "")] }))).rejects.toMatchObject(
      failure("INVALID_ARGUMENT", /ZADD/),
    );
    expect(await run({ kind: "count" })).toEqual([2]);
    await expect(run(put("c"))).rejects.toMatchObject(failure("INVALID_ARGUMENT", /ZADD/));
    expect(texts(await run(get("c")))).toEqual([undefined]);
    expect(await scanRows()).toEqual(["a"]);
    await expect(connected(url, { namespace: "other" })).rejects.toMatchObject(failure("INVALID_ARGUMENT", /NOPERM/));
  });

  test("TLS takes a CA and a client certificate, from the URL or the options, and checks the server", async () => {
    const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(scratchFolder(), name));
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext";
    const args = [...request.split(" "), "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key];
    execFileSync(findProgram("openssl") ?? "openssl", args, { stdio: "ignore" });
    const port = await freePort();
    await ownServer([
      "--tls-port",
      `${port}`,
      "--tls-cert-file",
      cert,
      "--tls-key-file",
      key,
      "--tls-ca-cert-file",
      cert,
    ]);

    const files = `ca=${cert}&cert=${cert}&key=${key}`;
    await (await connected(`valkeys://127.0.0.1:${port}?${files}`, { namespace: "n" })).run(put("a"));
    const tls = { ca: readFileSync(cert), cert: readFileSync(cert), key: readFileSync(key) };
    const { run } = await connected(`rediss://127.0.0.1:${port}`, { namespace: "n", tls });
    expect(texts(await run(get("a")))).toEqual(["a"]);
    await expect(connected(`rediss://127.0.0.1:${port}`)).rejects.toMatchObject(
      failure("STORE_UNAVAILABLE", /self.signed/),
    );
    await expect(connected(`rediss://localhost:${port}`, { tls })).rejects.toMatchObject(
      failure("STORE_UNAVAILABLE", /does not match/),
    );
  });

  test("a namespace is created only when asked, under its own prefix, and keeps its number of buckets", async () => {
    const server = await ownServer();
    await expect(connected(server.url, { create: false })).rejects.toMatchObject({ code: "INVALID_ARGUMENT" });
    expect(await server.command("DBSIZE")).toBe(0);
    const first = await connected(`${server.url}?buckets=3`, { namespace: "shop" });
    await first.run(put("a"), put("b"), put("c"), increment);
    const second = await connected(server.url, { namespace: "shop", create: false });
    expect(await second.scanRows()).toEqual(["a", "b", "c"]);
    expect(second.traits).toMatchObject({ ordered: false, optional: ["count", "time"] });
    await expect(second.run(atomic({}))).rejects.toMatchObject(failure("INVALID_ARGUMENT", /atomic/));
    expect((await connected(server.url, { namespace: "one" })).traits.ordered).toBe(true);
    expect(((await server.command("KEYS", "*")) as string[]).sort()).toEqual([
      ...["one:layout", "one:{0}:index", "one:{0}:records", "shop:layout"],
      ...[0, 1, 3].flatMap((tag) => [`shop:{${tag}}:index`, `shop:{${tag}}:records`]),
    ]);
  });

  test("a process waits for a call under way, and then exits though the store is open", async () => {
    const server = await ownServer();
    const program = `
      import { valkeyStore } from "./src/store/valkey/index.ts";
      const store = valkeyStore("${server.url}");
      await store.connect({ namespace: "n", durability: "verify", create: true });
      store.run("n", [{ kind: "increment", amount: 7 }]).then(([count]) => console.log("count " + count));`;
    const args = ["--import", "tsx", "--input-type=module", "--eval", program];
    const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 50_000 });
    expect(stdout).toBe("count 7\n");
  });
});

describe.runIf(hasValkey())("a client that the user has", () => {
  async function clientOf(port: number, options = {}) {
    const client = createClient({ socket: { host: "127.0.0.1", port, reconnectStrategy: 20 }, ...options });
    onTestFinished(() => client.destroy());
    return client.on("error", () => {}).connect();
  }

  test.each([{ RESP: 2 }, { RESP: 3, clientSideCache: { ttl: 0, maxEntries: 0 } }])(
    "keeps its key prefix, serves nothing from its cache and stays open: %o",
    async (options) => {
      const server = await ownServer();
      const client = await clientOf(server.port, { ...options, keyPrefix: "app:" });
      const { store, run, scanRows } = await connected(client, { namespace: "n" });
      const other = await connected(server.url, { namespace: "app:n" });
      for (const text of ["old", "new"]) {
        await other.run(put("a", text));
        expect(texts(await run(get("a")))).toEqual([text]);
      }
      expect(await scanRows()).toEqual(["a"]);
      expect(client.clientSideCache?.size() ?? 0).toBe(0);
      await store.close();
      expect(await client.ping()).toBe("PONG");
    },
  );

  test("has its server checked again after it reconnects", async () => {
    const server = await ownServer();
    const { eventually } = await connected(await clientOf(server.port));
    await server.restart(["--appendfsync", "no"]);
    await expect(eventually(put("a"))).rejects.toMatchObject(failure("STORE_UNSAFE", /appendfsync is no/));
    await server.restart();
    expect(texts(await eventually(get("a")))).toEqual([undefined]);
  });

  test("must be a connected client", async () => {
    await expect(connected(createClient())).rejects.toMatchObject(failure("INVALID_ARGUMENT", /connect\(\)/));
    await expect(connected(createClientPool())).rejects.toMatchObject(failure("INVALID_ARGUMENT", /createCluster/));
  });
});
