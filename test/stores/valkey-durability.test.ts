import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { freePort, scratchFolder, startProgram, waitUntil } from "../servers/programs.js";
import { hasValkey, type ValkeyServer, valkeyProgram } from "../servers/valkey.js";
import { connected, failure, get, increment, ownServer, put, texts } from "./valkey-setup.js";

const unsafe = (message: RegExp) => failure("STORE_UNSAFE", message);

/** Findings expire at once, and `open` has no patience. */
function hurryClock() {
  let nowMs = performance.now();
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (nowMs += 5_000));
  onTestFinished(() => clock.mockRestore());
  return clock;
}

describe.runIf(hasValkey())("Sentinel", () => {
  async function watch(server: ValkeyServer) {
    const [port, file] = [await freePort(), join(scratchFolder(), "sentinel.conf")];
    writeFileSync(file, `port ${port}\nbind 127.0.0.1\nsentinel monitor main 127.0.0.1 ${server.port} 1\n`);
    const sentinel = await startProgram(valkeyProgram, [file, "--sentinel"], port);
    onTestFinished(() => sentinel.kill());
    await waitUntil("it is watched", async () => String(await server.command("PUBSUB", "CHANNELS")) !== "");
    return sentinel;
  }

  test("is noticed with no replica connected, by new clients and by open ones", async () => {
    const server = await ownServer();
    const { run } = await connected(server.url);
    await watch(server);
    await expect(connected(server.url)).rejects.toMatchObject(unsafe(/Sentinel watches it/));
    await expect(connected(server.url, { namespace: "typo", create: false })).rejects.toMatchObject(unsafe(/Sentinel/));
    expect(await server.command("KEYS", "typo*")).toEqual([]);
    hurryClock();
    await expect(run(increment)).rejects.toMatchObject(unsafe(/Sentinel watches it/));
  });

  test("is remembered on a restarted primary that it has not reached, until the note is cleared", async () => {
    const server = await ownServer();
    const options = { namespace: "n" };
    const old = await connected(server.url, options);
    const sentinel = await watch(server);
    await (await connected(server.url, { ...options, durability: "trust" })).run(increment);
    await sentinel.kill();
    await server.restart();
    const refusal = unsafe(/Sentinel was seen.*"HDEL n:layout sentinel"/);
    await expect(connected(server.url, options)).rejects.toMatchObject(refusal);
    await expect(old.eventually(increment)).rejects.toMatchObject(refusal);
    await server.command("HDEL", "n:layout", "sentinel");
    expect([await old.run(increment), await (await connected(server.url, options)).run(increment)]).toEqual([[2], [3]]);
  });

  test("a user who may not look for it is told the grant", async () => {
    const server = await ownServer();
    await server.command("ACL", "SETUSER", "default", "-pubsub");
    await expect(connected(server.url)).rejects.toMatchObject(unsafe(/\+pubsub\|numsub/));
  });
});

describe.runIf(hasValkey())("a rewrite of the append-only file", () => {
  const docs = readFileSync(join(import.meta.dirname, "../../docs/stores/valkey.md"), "utf8");
  const rule = /^ACL SETUSER app on >PASSWORD ([^`]+)/m.exec(docs)?.[1].trim().split(/\s+/) ?? [];
  const options = { namespace: "percolator" };
  const unwritten = unsafe(/first append-only file.*aof_rewrite_in_progress:0/);

  /** A server whose forks take a minute, and the URL of the documented user. */
  async function slowServer(args: string[], grant: string) {
    const server = await ownServer([...args, "--rdb-key-save-delay", "60000000"]);
    await server.command("SET", "slow", "key");
    await server.command("ACL", "SETUSER", "app", "on", ">pw", ...rule, grant);
    // A fork outlives a server that is killed.
    onTestFinished(async () => void (await server.command("SHUTDOWN", "NOSAVE", "FORCE").catch(() => {})));
    return { server, url: `valkey://app:pw@127.0.0.1:${server.port}` };
  }

  test.each(["+waitaof", "-waitaof"])(
    "is refused after CONFIG SET appendonly yes, and a short one is waited for (%s)",
    async (grant) => {
      const { server, url } = await slowServer(["--appendonly", "no"], grant);
      await expect(connected(url, options)).rejects.toMatchObject(unsafe(/appendonly yes.*CONFIG REWRITE/));
      await server.command("CONFIG", "SET", "appendonly", "yes");
      const clock = hurryClock();
      await expect(connected(url, options)).rejects.toMatchObject(unwritten);
      clock.mockRestore();

      await server.command("CONFIG", "SET", "appendonly", "no", "rdb-key-save-delay", 200_000);
      await server.command("CONFIG", "SET", "appendonly", "yes");
      await (await connected(url, options)).run(put("a"));
      await server.restart(["--appendonly", "yes"]);
      expect(texts(await (await connected(server.url, options)).run(get("a")))).toEqual(["a"]);
    },
  );

  test("is refused while it waits for a snapshot to end", async () => {
    const { server, url } = await slowServer(["--appendonly", "no"], "-waitaof");
    await server.command("BGSAVE");
    await server.command("CONFIG", "SET", "appendonly", "yes");
    hurryClock();
    await expect(connected(url, options)).rejects.toMatchObject(unwritten);
  });

  test("is refused after appendonly was turned off and on", async () => {
    const { server, url } = await slowServer([], "+waitaof");
    await server.restart();
    await server.command("ACL", "SETUSER", "app", "on", ">pw", ...rule);
    for (const value of ["no", "yes"]) await server.command("CONFIG", "SET", "appendonly", value);
    expect(await server.command("INFO")).not.toContain("aof_base_size:0");
    hurryClock();
    await expect(connected(url, options)).rejects.toMatchObject(unwritten);
  });

  test.each(["+waitaof", "-waitaof"])("an ordinary one stops no open client (%s)", async (grant) => {
    const { server, url } = await slowServer([], grant);
    const { run } = await connected(url, options);
    await server.command("BGREWRITEAOF");
    const underWay = run(increment);
    hurryClock();
    expect([await run(increment), await underWay].flat().sort()).toEqual([1, 2]);
    if (grant === "+waitaof") await connected(url, options);
    expect(await server.command("INFO")).toContain("aof_rewrite_in_progress:1");
  });
});

test.runIf(hasValkey())("a server that hides its settings, as managed ones do, is not offered trust", async () => {
  const server = await ownServer(["--rename-command", "CONFIG", "", "--appendonly", "no"]);
  const error = await connected(server.url).catch((thrown) => thrown);
  expect(error).toMatchObject(unsafe(/Managed services/));
  expect(error.message).not.toContain("trust");
});
