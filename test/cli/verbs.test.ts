import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable, Writable } from "node:stream";
import { observer, open, table } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { faultyStore } from "percolator-kv/testing";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { Progress } from "../../src/cli/progress.js";
import { collector, jsonLines, percolator, type Surroundings, scratch } from "./command.js";

const { path, file } = scratch();
const folder = path();
// While one store keeps the folder open, each command in this process finds its writer thread running.
const store = embeddedStore(folder);
beforeAll(() => store.connect({ namespace: "percolator", durability: "verify", create: true }));
afterAll(() => store.close());

const t = table("t");
let namespaces = 0;

/** The command on a namespace of its own. */
function site() {
  const namespace = `n${++namespaces}`;
  const within = (surroundings: Surroundings, ...args: string[]) =>
    percolator([...args, "--store", folder, "--namespace", namespace], surroundings);
  const cli = (...args: string[]) => within({}, ...args);
  /** The output of a command that must succeed. One that fails prints none, which would pass for an empty list. */
  const ok = async (...args: string[]) => {
    const result = await cli(...args);
    expect(result, args.join(" ")).toMatchObject({ code: 0 });
    return result.out;
  };
  return { namespace, within, cli, ok, open: () => open(store, { namespace }) };
}

const failing = (code: string) =>
  new Writable({ write: (_chunk, _encoding, done) => done(Object.assign(new Error(`write ${code}`), { code })) });

describe("cells", () => {
  test("set, get, history and delete", async () => {
    const { cli, ok } = site();
    expect(await cli("set", "t", "r", "c", "-5")).toEqual({ code: 0, out: "", err: "" });
    await ok("set", "t", "r", "c", '{"a":{"$bigint":"12345678901234567890"}}');
    await ok("set", "t", "r", "d", "007", "--text");
    expect(await ok("get", "t", "r", "d")).toBe('"007"\n');
    expect(await ok("get", "t", "r")).toBe('{"c":{"a":{"$bigint":"12345678901234567890"}},"d":"007"}\n');
    expect(await ok("delete", "t", "r", "c")).toBe("Deleted 1 cell.\n");
    expect(await cli("get", "t", "r", "c")).toMatchObject({ code: 1, out: "" });
    expect(jsonLines(await ok("history", "t", "r", "c", "--json"))).toMatchObject([
      { change: "delete" },
      { change: "put", value: { a: { $bigint: "12345678901234567890" } } },
      { change: "put", value: -5 },
    ]);
    expect(await ok("history", "t", "r", "c", "--limit", "1")).toMatch(/^COMMIT.*\n\d+\t\d+\tdelete\t\n$/);
    expect((await cli("delete", "t", "r")).code).toBe(2);
    expect(await ok("tables")).toBe("t\n");
    expect(await ok("delete", "t", "r", "--row", "--json")).toBe('{"deleted":1}\n');
    expect(await ok("tables")).toBe("");
  });

  test.each(["007", "wang", "12345678901234567890", '{"$date":"yesterday"}'])(
    "set refuses to guess at %s",
    async (value) => {
      const store = path();
      expect(await percolator(["set", "t", "r", "c", value, "--store", store])).toMatchObject({ code: 2, out: "" });
      expect(existsSync(store)).toBe(false);
    },
  );

  test("scan takes bounds", async () => {
    const { cli, ok } = site();
    await ok("import", "t", file("id,v\na1,1\na2,2\nb1,3\n"), "--key", "id");
    expect(await ok("scan", "t", "--prefix", "a", "--reverse", "--limit", "2")).toBe('a2\tv\t"2"\na2\tid\t"a2"\n');
    const inRow = await cli("scan", "t", "--row", "b1", "--start", "j", "--json");
    expect(jsonLines(inRow.out)).toEqual([{ row: "b1", column: "v", value: "3" }]);
  });

  test("control characters do not reach the terminal", async () => {
    const { cli, ok } = site();
    const name = "a\x1b[2J\x9b\x7f\u202e\t\n";
    await ok("set", "t", name, name, name, "--text");
    const commands = [
      ["scan", "t"],
      ["get", "t", name],
      ["history", "t", name, name],
      ["get", "t", name, "x"],
      ["export"],
      [name],
    ];
    for (const args of commands.flatMap((each) => [each, [...each, "--json"]])) {
      const { out, err } = await cli(...args);
      expect(out + err).toMatch(/u009b\\+u007f\\+u202e/);
      expect((out + err).replace(/[\t\n]/g, "")).not.toMatch(/[\p{Cc}\u202e]/u);
    }
    expect(jsonLines(await ok("scan", "t", "--json"))).toEqual([{ row: name, column: name, value: name }]);
  });
});

describe("every verb", () => {
  test("takes the shared options before or after it, and the store from the environment", async () => {
    const { ok, namespace } = site();
    await ok("set", "t", "r", "c", "1");
    const before = await percolator(["--json", "--store", folder, "--namespace", namespace, "tables"], {
      env: { PERCOLATOR_STORE: path() },
    });
    const fromEnv = await percolator(["tables", "--json", "--namespace", namespace], {
      env: { PERCOLATOR_STORE: folder },
    });
    expect([before.out, fromEnv.out]).toEqual(['{"table":"t"}\n', '{"table":"t"}\n']);
  });

  test.each([
    "get t r c",
    "scan t",
    "tables",
    "history t r c",
    "locks",
    "gc",
    "observers",
    "check",
    "export",
    "delete t r c",
    "ui",
  ])("%s creates no store", async (command) => {
    const store = path();
    const { code, err } = await percolator([...command.split(" "), "--store", store]);
    expect([code, existsSync(store)]).toEqual([2, false]);
    expect(err).toMatch(/^percolator: There is no store in .*\n$/);
  });

  test("has help, and bad usage is one line", async () => {
    expect(await percolator(["import", "--help"])).toMatchObject({
      code: 0,
      out: expect.stringMatching(/--key.*--store/s),
    });
    expect(await percolator([])).toMatchObject({ code: 2, out: "", err: expect.stringContaining("Usage:") });
    expect(await percolator(["gc", "--keep", "10"])).toMatchObject({
      code: 2,
      err: expect.stringMatching(/^.*unit.*\n$/),
    });
    const { err } = await percolator(["--json", "get", "t"]);
    expect(JSON.parse(err).error).toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringContaining("'row'"),
    });
  });

  test.each([
    [["valkey://me:hunter2@127.0.0.1:1"]],
    [["tables", "--stor=valkey://me:hun/ter hunter2@127.0.0.1:1"]],
    [["tables", "--store", "mysql://me:hunter2@127.0.0.1:1"]],
    [["tables", "--store", "/nowhere/me:hunter2@127.0.0.1:1/0"]],
    [["tables", "--store", "./host=127.0.0.1 password=hunter2"]],
    [["host=127.0.0.1 password=hunter2"]],
    [["restore", "mongodb://127.0.0.1:1/?tlsCertificateKeyFilePassword=hunter2"]],
    [["tables", "--store", "memory:", "--namespace", 'valkey://:"hunter2@127.0.0.1:1']],
  ])("prints no password for %j", async (args) => {
    const { code, out, err } = await percolator(args);
    expect(code).toBe(2);
    expect(out + err).not.toContain("hunter2");
  });

  test("is quiet on a closed pipe, and loud on a full disk", async () => {
    const { ok, within } = site();
    await ok("set", "t", "r", "c", "1");
    expect(await within({ stdout: failing("EPIPE") }, "scan", "t")).toMatchObject({ code: 0, err: "" });
    expect(await within({ stdout: failing("ENOSPC") }, "export")).toMatchObject({
      code: 6,
      err: "percolator: write ENOSPC\n",
    });
  });

  test("long work shows progress, and short work none", () => {
    vi.useFakeTimers();
    let log = "";
    const progress = new Progress(
      collector((text) => (log += text)),
      () => false,
    );
    progress.show(() => "Working");
    vi.advanceTimersByTime(2000);
    expect(log).toBe("");
    vi.advanceTimersByTime(2000);
    progress.stop();
    vi.advanceTimersByTime(9000);
    vi.useRealTimers();
    expect(log).toBe("Working (3 s)\n");
  });
});

describe("import", () => {
  const many = `id,v\n${Array.from({ length: 600 }, (_, n) => `${n},${"x".repeat(600)}\n`).join("")}`;

  test("replaces values and counts them, unless told not to", async () => {
    const { cli, ok } = site();
    await ok("import", "t", file("id,a,b\n1,x,y\n2,x,y\n"), "--key", "id");
    const update = file('{"id":"1","a":"x"}\n{"id":"2","a":5,"__proto__":1}\n');
    const refused = await cli("import", "t", update, "--key", "id", "--no-overwrite");
    expect(refused).toMatchObject({ code: 2, err: expect.stringMatching(/Line 2: .*"a".* already has another value/) });
    expect(await ok("import", "t", update, "--key", "id", "--json")).toBe('{"rows":2,"cells":5,"replaced":1}\n');
    expect(await ok("get", "t", "2")).toBe('{"__proto__":1,"a":5,"b":"y","id":"2"}\n');
  });

  test("compound keys that would join to the same text name different rows", async () => {
    const { cli } = site();
    await cli("import", "t", file('a,b\n"x,y",z\nx,"y,z"\n'), "--key", "a", "--key", "b");
    expect((await cli("get", "t", '["x,y","z"]')).out).toBe('{"a":"x,y","b":"z"}\n');
    expect((await cli("get", "t", '["x","y,z"]')).out).toBe('{"a":"x","b":"y,z"}\n');
  });

  test("with no key, each file's rows are numbered on from the last, and named rows are left alone", async () => {
    const { cli } = site();
    await cli("import", "t", file("a\nx\nx\n"));
    await cli("import", "t", file('[{"b":1}]'));
    expect((await cli("scan", "t")).out).toBe('0000000001\ta\t"x"\n0000000002\ta\t"x"\n0000000003\tb\t1\n');
    await cli("set", "u", "wang", "a", "1");
    expect(await cli("import", "u", file("a\nx\n"))).toMatchObject({ code: 2, err: expect.stringContaining("--key") });
  });

  test("two imports with no key do not merge their rows", async () => {
    const { cli, within } = site();
    const stdin = new PassThrough();
    const slow = within({ stdin }, "import", "t", "-");
    stdin.write("a\n");
    await expect.poll(() => stdin.readableLength).toBe(0);
    await cli("import", "t", file("b\ny\n"));
    stdin.end("x\n");
    expect((await slow).code).toBe(3);
    expect((await cli("scan", "t")).out).toBe('0000000001\tb\t"y"\n');
  });

  test("takes an encoding and a kind of quoting", async () => {
    const { cli } = site();
    const tsv = file(Buffer.from('\ufeffid\ta\r\n1\t"Zoë\r\n', "utf16le"));
    expect((await cli("import", "t", tsv, "--encoding", "klingon")).err).toContain("It must name an encoding");
    await cli("import", "t", tsv, "--key", "id", "--encoding", "UTF-16", "--quote", "none");
    expect((await cli("get", "t", "1", "a")).out).toBe('"\\"Zoë"\n');
  });

  test("a refused file leaves no store behind", async () => {
    const store = path();
    for (const input of [file("id\n1\n1\n"), path(), folder]) {
      expect((await percolator(["import", "t", input, "--key", "id", "--store", store])).code).toBe(2);
    }
    expect((await percolator(["restore", file("{}"), "--store", store])).code).toBe(2);
    expect(existsSync(store)).toBe(false);
  });

  test("a fault after rows were flushed changes nothing", async () => {
    const { ok, within } = site();
    await ok("set", "t", "0", "v", "1");
    const stdin = Readable.from([many, `${"k".repeat(20_000)},x\n`]);
    expect(await within({ stdin }, "import", "t", "-", "--key", "id")).toMatchObject({
      code: 2,
      err: expect.stringContaining("Line 602: The table, row and column"),
    });
    expect(await ok("locks", "--json")).toBe("");
    expect(await ok("scan", "t")).toBe("0\tv\t1\n");
  });

  test("Ctrl-C rolls back", async () => {
    const { ok, within } = site();
    const [stdin, interrupt] = [new PassThrough(), new AbortController()];
    const importing = within({ stdin, interrupt: interrupt.signal }, "import", "t", "-", "--key", "id");
    stdin.write(many);
    await expect.poll(() => ok("locks", "--json"), { timeout: 20_000 }).not.toBe("");
    interrupt.abort();
    expect((await importing).code).toBe(130);
    expect((await ok("locks", "--json")) + (await ok("tables"))).toBe("");
  });

  test("Ctrl-C rolls back also if it first ends the program that feeds the pipe", async () => {
    const { ok, within } = site();
    const [stdin, interrupt] = [Readable.from([Buffer.from("id,v\n1,2\n")]), new AbortController()];
    stdin.on("end", () => setTimeout(() => interrupt.abort(), 10));
    expect((await within({ stdin, interrupt: interrupt.signal }, "import", "t", "-", "--key", "id")).code).toBe(130);
    expect(await ok("tables")).toBe("");
  });
});

describe("upkeep", () => {
  test("export and restore, from a file or a pipe", async () => {
    const source = site();
    await source.ok("set", "t", "r", "c", '{"$set":[1]}');
    const { out: backup } = await source.cli("export");
    const [first, second] = [site(), site()];
    expect((await first.cli("restore", file(backup))).out).toBe("Restored 1 cell and 0 observers.\n");
    expect((await second.within({ stdin: Readable.from([backup]) }, "restore", "-")).code).toBe(0);
    expect([(await first.cli("export")).out, (await second.cli("export")).out]).toEqual([backup, backup]);
    expect(await first.cli("restore", file(backup))).toMatchObject({
      code: 2,
      err: expect.stringContaining("not empty"),
    });
  });

  test("export --output replaces a file only with a whole backup", async () => {
    const { cli, within, namespace } = site();
    await cli("set", "t", "r", "c", '"Malmö"');
    const backups = path();
    const [output, link] = [join(backups, "backup"), path()];
    mkdirSync(backups);
    writeFileSync(output, "old");
    chmodSync(output, 0o600);
    symlinkSync(output, link);
    expect((await within({ interrupt: AbortSignal.abort() }, "export", "--output", output)).code).toBe(130);
    expect(readFileSync(output, "utf8")).toBe("old");
    expect((await cli("export", "--output", link)).out).toBe("Exported 1 cell and 0 observers.\n");
    const { out: backup } = await cli("export");
    await store.run(namespace, [{ kind: "put", row: "ht\x1fz", column: "c", value: Buffer.from("scribble") }]);
    expect((await cli("export", "--output", output)).code).toBe(4);
    expect([readFileSync(output, "utf8"), statSync(output).mode & 0o777]).toEqual([backup, 0o600]);
    for (const bad of [backups, join(backups, "no/such")]) expect((await cli("export", "--output", bad)).code).toBe(2);
    expect(readdirSync(backups)).toEqual(["backup"]);
  });

  test.for([
    [0o755, 0o600],
    [0o777, 0o600],
    [0o775, 0o660],
  ])("in a folder of mode %o, a new store gets %o at most, and a new backup is its owner's", async ([mode, most]) => {
    const [store, output] = [path(), path()];
    mkdirSync(store);
    chmodSync(store, mode);
    await percolator(["set", "t", "r", "c", "1", "--store", store]);
    await percolator(["export", "--output", output, "--store", store]);
    const modes = [join(store, "percolator.mdb"), output].map((file) => statSync(file).mode & 0o777);
    expect(modes).toEqual([most & ~process.umask(), 0o600]);
  });

  test("export --output does not replace a store's own file", async () => {
    const { cli } = site();
    await cli("set", "t", "r", "c", "1");
    const link = path();
    symlinkSync(join(folder, "percolator.mdb"), link);
    for (const output of [link, ...readdirSync(folder).map((name) => join(folder, name))])
      expect(await cli("export", "--output", output)).toMatchObject({ code: 2, err: expect.stringMatching(/a store/) });
    expect((await cli("get", "t", "r", "c")).out).toBe("1\n");
  });

  test("a backup that PowerShell redirected is restored if it is intact, and refused if it is garbled", async () => {
    const [source, { cli }] = [site(), site()];
    await source.cli("set", "t", "r", "c", '"Malmö"');
    const { out: backup } = await source.cli("export");
    const redirected = (text: string) => file(Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le"));
    expect((await cli("restore", redirected(backup))).err).toContain("--encoding");
    const garbled = redirected(backup.replace("ö", "├╢"));
    expect((await cli("restore", garbled, "--encoding", "utf-16")).err).toMatch(/checksum.*export --output/);
    await cli("restore", redirected(backup), "--encoding", "utf-16");
    expect((await cli("export")).out).toBe(backup);
  });

  test("locks lists and resolves what a dead client left", async () => {
    const { ok, namespace } = site();
    const dying = faultyStore(store);
    const tx = await (await open(dying, { namespace, lockTtlMs: 200 })).begin();
    tx.setRow(t, "r", { a: 1, b: 2 });
    await tx.flush();
    dying.crash();
    expect(await ok("locks")).toMatch(/^TABLE.*\nt\tr\ta\tput.*\(this cell\)\nt\tr\tb\tput.*\tt r a\n$/);
    expect(await ok("tables")).toBe("");
    await expect.poll(() => ok("locks", "--resolve"), { timeout: 20_000 }).toContain("left 0");
    expect(await ok("locks", "--json")).toBe("");
  });

  test("gc collects only as asked, and check finds damage", async () => {
    const { cli, ok, namespace } = site();
    for (const value of ["1", "2"]) await ok("set", "t", "r", "c", value);
    const versions = async () => jsonLines(await ok("history", "t", "r", "c", "--json")).length;
    await ok("gc");
    expect(await versions()).toBe(2);
    await ok("gc", "--keep", "0");
    expect(await versions()).toBe(1);
    expect(await cli("check")).toMatchObject({ code: 0, out: expect.stringContaining("settings: 0 faults") });
    await store.run(namespace, [{ kind: "put", row: "ht\x1fr", column: "c", value: Buffer.from("scribble") }]);
    expect(await cli("check")).toMatchObject({ code: 4, out: expect.stringMatching(/\("t", "r", "c"\) is damaged/) });
    expect((await cli("get", "t", "r", "c")).code).toBe(4);

    for (const value of ["1", "2"]) await ok("set", "t", "other", "c", value);
    expect(await cli("gc", "--keep", "0")).toMatchObject({ code: 4, err: expect.stringContaining('"t", "r", "c"') });
    expect(jsonLines(await ok("history", "t", "other", "c", "--json"))).toHaveLength(1);
  });

  test("gc keeps the store's retention", async () => {
    const { ok, namespace } = site();
    await (await open(store, { namespace, durability: "trust", retentionMs: 0 })).close();
    for (const value of ["1", "2"]) await ok("set", "t", "r", "c", value);
    await ok("gc");
    expect(jsonLines(await ok("history", "t", "r", "c", "--json"))).toHaveLength(1);
  });

  test("observers shows the backlog and failures, retries and removes", async () => {
    const { cli, ok, open } = site();
    const db = await open();
    await db.startWorker([observer("o", t, "c", () => Promise.reject(new Error("no\x1b")))], { maxAttempts: 1 });
    await db.transaction((tx) => tx.set(t, "r", "c", 1));
    await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
    await db.close();
    expect(await ok("observers", "--failures")).toMatch(/\no\tt\tr\tc\t1\t.*\tno\\u001b\n$/);
    expect(await ok("observers")).toMatch(/\tVERSION\tERROR\no\t.*\t1\tno\\u001b\n$/);
    expect(await ok("observers", "--retry", "--json")).toBe('{"retried":1}\n');
    expect(jsonLines(await ok("observers", "--json"))).toMatchObject([{ name: "o", backlog: 1, failed: 0 }]);
    expect((await cli("observers", "--remove")).code).toBe(2);
    expect((await cli("observers", "o", "--remove")).code).toBe(0);
    expect((await cli("observers", "o")).code).toBe(1);
  });

  test("outcome settles a commit that was reported as unknown", async () => {
    const { ok, namespace } = site();
    const dying = faultyStore(store);
    const tx = await (await open(dying, { namespace, retentionMs: Infinity, lockTtlMs: 60_000 })).begin();
    tx.set(t, "r", "c", 1);
    await tx.flush();
    dying.crashAt(2, "after");
    const { code, transaction } = await tx.commit().catch((error) => error);
    expect(code).toBe("COMMIT_UNKNOWN");
    const settled = await percolator(["--store", folder, "--namespace", namespace, "outcome", "--", transaction]);
    expect([settled.out, await ok("get", "t", "r", "c")]).toEqual(["committed\n", "1\n"]);
  });

  test("ui serves until it is interrupted, with no store unless one is named", async () => {
    const interrupt = new AbortController();
    let out = "";
    const stdout = collector((text) => (out += text));
    const serving = percolator(["ui", "--json", "--port", "0"], { stdout, interrupt: interrupt.signal });
    await expect.poll(() => out, { timeout: 20_000 }).not.toBe("");
    const { url } = JSON.parse(out);
    expect((await percolator(["ui", "--port", new URL(url).port])).err).toContain("cannot listen");
    interrupt.abort();
    expect((await serving).code).toBe(0);
    await expect(fetch(url)).rejects.toThrow();
  });
});

describe("hints", () => {
  test("a missing store says how to name one, unless one was named", async () => {
    const hint = "Name one with --store or PERCOLATOR_STORE";
    expect(await percolator(["tables"])).toMatchObject({ code: 2, err: expect.stringContaining(hint) });
    const named = await percolator(["tables"], { env: { PERCOLATOR_STORE: join(path(), "percolator-data") } });
    expect(named.err).toMatch(/There is no store in .*percolator-data\.\n$/);
  });

  test("get and scan tell an empty table from a missing row", async () => {
    const { cli, ok } = site();
    await ok("set", "t", "r", "c", "1");
    const err = expect.stringMatching(/holds no data.*percolator tables/);
    expect(await cli("get", "typo", "r")).toEqual({ code: 1, out: "", err });
    expect(await cli("scan", "typo")).toEqual({ code: 0, out: "", err });
    expect((await cli("get", "t", "x")).err).toBe('percolator: There is no row "x" in table "t".\n');
    expect(await cli("scan", "t", "--prefix", "x")).toEqual({ code: 0, out: "", err: "" });
    expect(await cli("scan", "typo", "--json")).toEqual({ code: 0, out: "", err: "" });
  });

  test.each(["--prefix", "--end"])("list %s shows how to quote its JSON", async (option) => {
    const { err } = await site().cli("list", "t", "--index", "i", option, "[wang]");
    expect(err).toContain(`${option} '["wang"]'`);
  });
});
