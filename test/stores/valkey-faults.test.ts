import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open, table } from "percolator-kv";
import { valkeyStore } from "percolator-kv/valkey";
import { createClient } from "redis";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { atomic, key, putOf } from "../../src/testing/conformance/probe.js";
import { freePort, scratchFolder, startProgram, waitUntil } from "../servers/programs.js";
import { hasValkey, valkeyProgram } from "../servers/valkey.js";
import { connected, failure, get, increment, ownServer, put, rowsOf } from "./valkey-setup.js";

const evicting = ["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"];
const scanAll = { kind: "scan", start: key("a"), end: key("z"), reverse: false, limit: 10, keysOnly: false };
const noConfig = ["--rename-command", "CONFIG", ""];

async function failToSave(server) {
  const [, folder] = await server.command("CONFIG", "GET", "dir");
  mkdirSync(join(String(folder), "dump.rdb"));
  await server.command("BGSAVE");
  await waitUntil("the save fails", async () => String(await server.command("INFO")).includes("bgsave_status:err"));
}

describe.runIf(hasValkey())("unsafe settings", () => {
  test.each([
    [["--appendonly", "no"], /appendonly yes/],
    [["--appendfsync", "everysec"], /appendfsync is everysec.*appendfsync always/],
    [["--no-appendfsync-on-rewrite", "yes"], /no-appendfsync-on-rewrite no/],
    [noConfig, /cannot be read.*CONFIG GET/],
  ])("%j is refused with the fix, unless trusted", async (args, message) => {
    const server = await ownServer(args);
    await expect(connected(server.url)).rejects.toMatchObject(failure("STORE_UNSAFE", message));
    expect(await server.command("DBSIZE")).toBe(0);
    expect(await (await connected(server.url, { durability: "trust" })).run(increment)).toEqual([1]);
  });

  test.each([
    [evicting, /maxmemory-policy noeviction/],
    [[...evicting, ...noConfig], /maxmemory-policy noeviction/],
    [["--rename-command", "INFO", ""], /INFO/],
  ])("%j is refused even when trusted", async (args, message) => {
    const { url } = await ownServer(args);
    await expect(connected(url, { durability: "trust" })).rejects.toMatchObject(failure("STORE_UNSAFE", message));
  });

  test("a policy that takes only expiring keys is accepted", async () => {
    const { url } = await ownServer(["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]);
    expect(await (await connected(url)).run(increment)).toEqual([1]);
  });

  test("a server that comes back with other settings gets no write until they are fixed", async () => {
    const server = await ownServer();
    const { eventually } = await connected(server.url);
    await server.restart(["--appendfsync", "everysec"]);
    await expect(eventually(increment)).rejects.toMatchObject(failure("STORE_UNSAFE", /appendfsync/));
    await server.command("CONFIG", "SET", "appendfsync", "always");
    expect(await eventually(increment)).toEqual([1]);
  });

  test("a setting changed under an open connection is noticed within five seconds", async () => {
    const server = await ownServer();
    const { run } = await connected(server.url);
    await server.command("CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lfu");
    const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 5_000);
    onTestFinished(() => clock.mockRestore());
    await expect(run(increment)).rejects.toMatchObject(failure("STORE_UNSAFE", /allkeys-lfu/));
  });

  test("a replica is refused, and so is its primary once Sentinel may replace it", async () => {
    const primary = await ownServer();
    const replica = await ownServer(["--replicaof", "127.0.0.1", `${primary.port}`]);
    await waitUntil("it replicates", async () => String(await primary.command("INFO")).includes("connected_slaves:1"));
    await expect(connected(replica.url, { durability: "trust" })).rejects.toMatchObject(
      failure("STORE_UNSAFE", /replica/),
    );
    await connected(primary.url);

    const [port, file] = [await freePort(), join(scratchFolder(), "sentinel.conf")];
    writeFileSync(file, `port ${port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 ${primary.port} 1\n`);
    const sentinel = await startProgram(valkeyProgram, [file, "--sentinel"], port);
    onTestFinished(() => sentinel.kill());
    await waitUntil("it is watched", async () => String(await primary.command("PUBSUB", "CHANNELS")) !== "");
    await expect(connected(primary.url)).rejects.toMatchObject(failure("STORE_UNSAFE", /Sentinel/));
  });

  test.each([get("a"), scanAll])("a primary that has just become a replica answers no $kind", async (read) => {
    const server = await ownServer();
    const [other, { run }] = [await ownServer(["--requirepass", "no-sync"]), await connected(server.url)];
    await run(read);
    await server.command("REPLICAOF", "127.0.0.1", other.port);
    await expect(run(read)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /replica/));
  });

  test("a server that cannot save is read only while it is the primary", async () => {
    const server = await ownServer(["--save", "3600 1"]);
    const [other, { run }] = [await ownServer(["--requirepass", "no-sync"]), await connected(server.url)];
    await failToSave(server);
    expect(await run(get("a"))).toEqual([undefined]);
    await server.command("REPLICAOF", "127.0.0.1", other.port);
    await expect(run(get("a"))).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /replica/));
  });

  test("what it had as a replica is not given out once it is the primary again", async () => {
    const [server, other] = [await ownServer(["--save", "3600 1"]), await ownServer(["--requirepass", "no-sync"])];
    const client = await createClient({ url: server.url.replace("valkey", "redis") }).connect();
    onTestFinished(() => client.destroy());
    const [store, { run }] = [valkeyStore(client), await connected(server.url, { namespace: "n" })];
    await store.connect({ namespace: "n", durability: "verify", create: false });
    await failToSave(server);
    await server.command("REPLICAOF", "127.0.0.1", other.port);
    const send = client.sendCommand.bind(client);
    // It catches up and is promoted while its refusal is on the way.
    const promote = vi.fn(async (refusal) => {
      await server.command("REPLICAOF", "NO", "ONE");
      await server.command("CONFIG", "SET", "stop-writes-on-bgsave-error", "no");
      await run(put("a", "1"));
      throw refusal;
    });
    client.sendCommand = (command, options) => send(command, options).catch(promote);

    const [found] = await store.run("n", [get("a")]);

    expect(promote).toHaveBeenCalledOnce();
    expect(String(found?.value)).toBe("1");
  });

  test("a primary that would take writes as a replica is refused once it has one", async () => {
    const primary = await ownServer(["--replica-read-only", "no"]);
    await connected(primary.url);
    await ownServer(["--replicaof", "127.0.0.1", `${primary.port}`]);
    await waitUntil("it replicates", async () => String(await primary.command("INFO")).includes("connected_slaves:1"));
    await expect(connected(primary.url)).rejects.toMatchObject(failure("STORE_UNSAFE", /replica-read-only yes/));
  });

  test("a primary that takes no writes is read and scanned", async () => {
    const server = await ownServer();
    const { run, scanRows } = await connected(server.url);
    await run(put("a", "1"));
    await server.command("CONFIG", "SET", "min-replicas-to-write", 1);
    await expect(run(increment)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /takes no writes/));
    expect([await run(get("b")), await scanRows()]).toEqual([[undefined], ["a"]]);
  });

  test("a primary that has become a replica is unavailable until it is a primary again", async () => {
    const server = await ownServer();
    const { run, eventually } = await connected(server.url);
    await server.command("REPLICAOF", "127.0.0.1", (await ownServer(["--requirepass", "no-sync"])).port);
    await expect(run(increment)).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    await expect(run(get("a"))).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /replica/));
    await server.command("REPLICAOF", "NO", "ONE");
    expect(await eventually(increment)).toEqual([1]);
  });
});

describe.runIf(hasValkey())("faults of one server", () => {
  test("a killed server loses nothing acknowledged, and reuses no count or revision", async () => {
    const server = await ownServer();
    const { run, eventually } = await connected(server.url);
    const [revision] = await run(put("a"), increment);
    await server.kill();
    await expect(run(get("a"))).rejects.toMatchObject({ code: "STORE_UNAVAILABLE" });
    await expect(connected(server.url)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /ECONNREFUSED/));
    await server.restart();
    const [record, next, count] = await eventually(get("a"), put("a"), increment);
    expect(record).toMatchObject({ revision });
    expect(next).not.toBe(revision);
    expect(count).toBe(2);
  });

  test("flushed scripts are sent again, and run once", async () => {
    const server = await ownServer();
    const { run } = await connected(server.url);
    await run(increment);
    await server.command("SCRIPT", "FLUSH");
    const answers = await Promise.all([run(increment), run(increment, put("a"))]);
    expect(answers.map(([count]) => count)).toEqual([2, 3]);
  });

  test("a server that is loading its append-only file is waited for, and not taken for one that has none", async () => {
    const server = await ownServer(["--rdbcompression", "no"]);
    const info = async (name: string) =>
      Number(RegExp(`${name}\\D+(\\d+)`).exec(`${await server.command("INFO", "all")}`)?.[1]);
    const old = await connected(server.url);
    await server.command("MSET", ...rowsOf(2000).flatMap((row) => [row, "x".repeat(1024)]));
    await server.command("BGREWRITEAOF");
    await waitUntil("the file is rewritten", async () => (await info("aof_base_size")) > 1_000_000);
    await server.restart(["--key-load-delay", "20000", "--loading-process-events-interval-bytes", "1024"]);
    await expect(old.run(increment)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /LOADING/));

    const inspections = () => info("cmdstat_config\\|get");
    const before = await inspections();
    const finishLoading = async () => {
      await waitUntil("the new client has asked", async () => (await inspections()) > before);
      await server.command("CONFIG", "SET", "key-load-delay", 0);
    };
    const [fresh] = await Promise.all([connected(server.url), finishLoading()]);
    expect([await fresh.run(increment), await old.run(increment)]).toEqual([[1], [1]]);
  });

  test("a silent server fails calls and connects, and is used again once it answers", async () => {
    const server = await ownServer();
    const { run, eventually } = await connected(server.url);
    server.pause();
    await Promise.all([
      expect(run(get("a"))).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /no answer/)),
      expect(connected(server.url)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /no answer/)),
    ]);
    await expect(run(get("a"))).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /stopped answering/));
    server.resume();
    expect(await eventually(increment)).toEqual([1]);
  });

  test("close ends the calls under way", async () => {
    const server = await ownServer();
    const { store, run } = await connected(server.url);
    server.pause();
    await Promise.all([expect(run(get("a"))).rejects.toMatchObject({ code: "CLOSED" }), store.close()]);
    await expect(run(get("a"))).rejects.toMatchObject({ code: "CLOSED" });
  });

  test("a full server refuses a batch whole, and still reads, counts and removes", async () => {
    const server = await ownServer();
    const { run, scanRows } = await connected(server.url);
    const usedBytes = Number(/used_memory:(\d+)/.exec(String(await server.command("INFO", "memory")))?.[1]);
    await server.command("CONFIG", "SET", "maxmemory", usedBytes + 1_000_000);
    const rows = rowsOf(400);
    let written = 0;
    const fill = async () => {
      for (; written < rows.length; written += 20) {
        await run(...rows.slice(written, written + 20).map((row) => put(row, "x".repeat(10_000))));
      }
    };
    await expect(fill()).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /full.*maxmemory/));
    await server.command("CONFIG", "SET", "maxmemory", 1);

    await expect(run(atomic({ puts: [putOf(key("new"), "")] }))).rejects.toMatchObject(
      failure("STORE_UNAVAILABLE", /full/),
    );
    const records = await run(...rows.map(get));
    expect(written).toBeGreaterThan(0);
    expect(rows.filter((_, at) => records[at])).toEqual(rows.slice(0, written));
    const { revision } = records[0] as { revision: string };
    expect(await run({ kind: "remove", row: rows[0], column: "c", expected: revision }, increment)).toEqual([true, 1]);
    expect(await scanRows()).toEqual(rows.slice(1, written));
  });

  test.for(["auto", "two-phase"] as const)(
    "a commit on a full server fails for good, and works once there is room [%s]",
    async (commit) => {
      const server = await ownServer();
      const accounts = table<{ balance: number }>("accounts");
      const db = await open(server.url, { commit });
      onTestFinished(() => db.close());
      const setBoth = (balance: number, timeoutMs?: number) =>
        db.transaction(async (tx) => ["wang", "li"].map((row) => tx.set(accounts, row, "balance", balance)), {
          timeoutMs,
        });
      const readBoth = () =>
        db.transaction((tx) => Promise.all(["wang", "li"].map((row) => tx.get(accounts, row, "balance"))));
      await setBoth(1);
      await readBoth();
      await server.command("CONFIG", "SET", "maxmemory", 1);
      await expect(setBoth(2, 500)).rejects.toMatchObject(failure("STORE_UNAVAILABLE", /is full/));
      await server.command("CONFIG", "SET", "maxmemory", 0);
      expect(await readBoth()).toEqual([1, 1]);
      await setBoth(3);
      expect(await readBoth()).toEqual([3, 3]);
    },
  );

  test.each([
    ["DEL", "n:{0}:records"],
    ["SET", "n:{0}:records", "text"],
    ["HSET", "n:{0}:records", "a\0c", "short"],
  ])("damage by %s is CORRUPT, never an absent record", async (...command) => {
    const server = await ownServer();
    const { run, scanRows } = await connected(server.url, { namespace: "n" });
    await run(put("a"));
    await server.command(...command);
    await expect(run(get("a"))).rejects.toMatchObject({ code: "CORRUPT" });
    await expect(run(increment, get("a"))).rejects.toMatchObject({ code: "CORRUPT" });
    await expect(scanRows()).rejects.toMatchObject({ code: "CORRUPT" });
  });

  test("a counter that is no number is CORRUPT, and nothing is written", async () => {
    const server = await ownServer();
    const { run } = await connected(server.url, { namespace: "n" });
    await server.command("HSET", "n:{0}:records", "counter", "1e3");
    await expect(run({ kind: "count" })).rejects.toMatchObject({ code: "CORRUPT" });
    await expect(run(atomic({ puts: [putOf(key("a"), "")] }))).rejects.toMatchObject({ code: "CORRUPT" });
    expect(await run(get("a"))).toEqual([undefined]);
  });

  test("a run of atomic operations is one HSET, and a count with gets needs no script", async () => {
    const server = await ownServer();
    const { run } = await connected(server.url, { durability: "trust" });
    await server.command("CONFIG", "RESETSTAT");
    await run(...rowsOf(50).map((row) => atomic({ puts: [putOf(key(row), "")] })));
    expect(await run({ kind: "count" }, get("a"))).toEqual([50, undefined]);
    const stats = String(await server.command("INFO", "commandstats"));
    expect(stats).toMatch(/_hset:calls=1,/);
    expect(stats).toMatch(/_hexists:calls=1,/);
  });

  test("a namespace that has lost its layout is not created anew", async () => {
    const server = await ownServer();
    await (await connected(server.url, { namespace: "n" })).run(increment);
    await server.command("DEL", "n:layout");
    await expect(connected(server.url, { namespace: "n" })).rejects.toMatchObject(failure("CORRUPT", /n:layout/));
  });

  test("a lost index fails scans and takes no new record", async () => {
    const server = await ownServer();
    const { run, scanRows } = await connected(server.url, { namespace: "n" });
    await server.command("DEL", "n:{0}:index");
    await expect(scanRows()).rejects.toMatchObject({ code: "CORRUPT" });
    await expect(run(put("a"))).rejects.toMatchObject({ code: "CORRUPT" });
    expect(await run(get("a"))).toEqual([undefined]);
  });
});
