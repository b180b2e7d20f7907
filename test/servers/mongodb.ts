import { MongoClient } from "mongodb";
import { condaInstall, freePort, hasProgram, scratchFolder, startProgram, waitUntil } from "./programs.js";

export function hasMongo() {
  return hasProgram("mongod", condaInstall("mongodb"));
}

const listening = (port: number) => ["--port", `${port}`, "--bind_ip", "127.0.0.1", "--nounixsocket", "--quiet"];
const parameters = (...all: string[]) => all.flatMap((parameter) => ["--setParameter", parameter]);
const lean = parameters("diagnosticDataCollectionEnabled=false");
const failPoints = parameters("enableTestCommands=1");

/** Runs one admin command on one server, whatever its role. */
export async function adminCommand(host: string, command: object) {
  const client = new MongoClient(`mongodb://${host}`, { directConnection: true, serverSelectionTimeoutMS: 30_000 });
  try {
    return await client.db("admin").command(command);
  } finally {
    await client.close();
  }
}

/** One `mongod`, which keeps its port and its data across `kill` and `restart`. */
export async function startMongod(flags: string[] = []) {
  const port = await freePort();
  const args = [
    ...listening(port),
    ...lean,
    // With these, a shard allows transactions that it would otherwise refuse.
    ...(flags.includes("--shardsvr") ? [] : failPoints),
    "--dbpath",
    scratchFolder(),
    "--wiredTigerCacheSizeGB",
    "0.25",
    ...flags,
  ];
  let program = await startProgram("mongod", args, port);
  let alive = true;
  return {
    host: `127.0.0.1:${port}`,
    isAlive: () => alive,
    signal: (signal: NodeJS.Signals) => program.child.kill(signal),
    async kill() {
      alive = false;
      await program.kill();
    },
    /** Starts it again, if it was killed. */
    async restart() {
      if (alive) return;
      program = await startProgram("mongod", args, port);
      alive = true;
    },
  };
}

type Member = Awaited<ReturnType<typeof startMongod>>;

async function primaryOf(members: Member[]) {
  let primary: Member | undefined;
  await waitUntil("a primary is elected", async () => {
    const alive = members.filter((member) => member.isAlive());
    const hellos = await Promise.all(alive.map((member) => adminCommand(member.host, { hello: 1 }).catch(() => {})));
    primary = alive.find((_, at) => hellos[at]?.isWritablePrimary);
    return primary !== undefined;
  });
  return primary as Member;
}

async function startSet(name: string, size: number, flags: string[] = [], config: object = {}) {
  const start = () => startMongod(["--replSet", name, "--oplogSize", "256", ...flags]);
  const members = await Promise.all(Array.from({ length: size }, start));
  await adminCommand(members[0].host, {
    replSetInitiate: {
      _id: name,
      members: members.map(({ host }, _id) => ({ _id, host })),
      settings: { electionTimeoutMillis: 2000, heartbeatIntervalMillis: 250 },
      ...config,
    },
  });
  // Sooner than the election timeout.
  const stepUp = () => adminCommand(members[0].host, { replSetStepUp: 1 }).then(Boolean, () => false);
  await waitUntil("the first member is elected", stepUp);
  await primaryOf(members);
  return members;
}

async function killAll(programs: { kill(): Promise<void> }[]) {
  await Promise.all(programs.map((program) => program.kill()));
}

/** A replica set with short elections, and ways to take its primary away. */
export async function startMongoReplicaSet(size = 3, config: object = {}) {
  const members = await startSet("set", size, [], config);
  const primary = () => primaryOf(members);
  return {
    url: `mongodb://${members.map(({ host }) => host).join(",")}/percolator?replicaSet=set`,
    members,
    primary,
    /** Kills the primary with SIGKILL, and gives it, so that it can be restarted. */
    async killPrimary() {
      const member = await primary();
      await member.kill();
      return member;
    },
    /** Restarts every member that was killed. */
    async restart() {
      await Promise.all(members.map((member) => member.restart()));
    },
    async stepDown() {
      await adminCommand((await primary()).host, { replSetStepDown: 3, secondaryCatchUpPeriodSecs: 2, force: true });
    },
    stop: () => killAll(members),
  };
}

/** Two shards of one member each behind a `mongos`. The first also holds the configuration, which saves a process. */
export async function startMongoSharded() {
  const [[first], [second]] = await Promise.all([
    startSet("first", 1, ["--configsvr"], { configsvr: true }),
    startSet("second", 1, ["--shardsvr"]),
  ]);
  const port = await freePort();
  const router = await startProgram(
    "mongos",
    [...listening(port), ...lean, ...failPoints, "--configdb", `first/${first.host}`],
    port,
  );
  const host = `127.0.0.1:${port}`;
  await adminCommand(host, { transitionFromDedicatedConfigServer: 1 });
  await adminCommand(host, { addShard: `second/${second.host}` });
  return {
    url: `mongodb://${host}/percolator`,
    /** The host of each shard. */
    shards: [first.host, second.host],
    stop: () => killAll([router, first, second]),
  };
}
