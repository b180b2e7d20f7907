import { isDeepStrictEqual } from "node:util";
import type { Database, Table } from "../../../src/index.js";
import type { Random } from "../../checker/random.js";
import { collect } from "../tables.js";
import { Island } from "./island.js";

const texts = ["", "a", "a b", "ab", "é", "\n", "\u2028", '"', "日本", "😀", "\uffff", "$set", "__proto__"];

function drawValue(random: Random, depth = 0): unknown {
  const some = () => Array.from({ length: random.integer(0, 3) }, () => drawValue(random, depth + 1));
  const fields = () => Object.fromEntries(some().map((value) => [random.pick(texts), value]));
  const leaves = [null, true, 0, -0, 1.5, Number.NaN, -Infinity, -7n, new Date(5), Buffer.from("b"), ...texts];
  const binaries = [Uint8Array.of(1), Float32Array.of(0.5), BigInt64Array.of(-1n), new ArrayBuffer(2), "x".repeat(99)];
  if (depth > 2 || random.chance(0.4)) return random.pick<unknown>(random.chance(0.7) ? leaves : binaries);
  return random.pick<() => unknown>([
    () => [...some(), undefined],
    () => new Set(some().filter((member) => typeof member !== "object")).add(new Date(1)),
    () => new Map(some().map((value, at) => [BigInt(at), value])),
    fields,
    () => Object.setPrototypeOf(fields(), null),
  ])();
}

/** Values of every type, under odd names, come back as they were: from reads, from pages and from a backup. */
export async function keepKeepsakes(island: Island, name: string): Promise<void> {
  const { world } = island;
  const { library, random } = world;
  const table: Table = library.table(random.pick(["keepsakes", "ké ep"]));
  const rows = new Map<string, Record<string, unknown>>();
  const db = await island.open();
  for (let round = 0; round < 3; round++) {
    const changes = Array.from(
      { length: 4 },
      () => [random.pick(texts), random.pick(texts), drawValue(random)] as const,
    );
    const printable = changes.filter(([row, column]) => !/\p{Cc}/u.test(row + column));
    await db.transaction((tx) => {
      for (const [row, column, value] of printable) tx.set(table, row, column, value);
    });
    for (const [row, column, value] of printable) rows.set(row, { ...rows.get(row), [column]: value });
  }
  const wanted = [...rows].sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  const judge = async (where: string, from: Database) => {
    const reverse = random.chance(0.5);
    const found: unknown[] = [];
    for (let page: Awaited<ReturnType<Database["list"]>> | undefined; !page || page.cursor; ) {
      page = await from.list(table, { limit: random.integer(1, 4), reverse, cursor: page?.cursor });
      found.push(...page.rows.map(({ row, value }) => [row, { ...value }]));
    }
    if (!isDeepStrictEqual(reverse ? found.reverse() : found, wanted))
      world.violate("backup", `${name} did not find its values ${where}`);
  };
  await judge("in the store", db);

  const lines = await collect(library.exportBackup(db));
  const copy = await new Island(world, `${name}.copy`).open();
  const accepted = () => world.violate("backup", `${name} was restored with a line missing`);
  const spoilt = lines.toSpliced(random.integer(0, lines.length - 1), 1);
  await library.restoreBackup(copy, spoilt).then(accepted, () => "it must fail");
  const file = Buffer.from(
    lines
      .join("")
      .replaceAll("\n", random.pick(["\n", "\r\n"]))
      .slice(0, random.pick([Infinity, -1])),
  );
  const size = random.pick([7, 64, 4096]);
  const chunks = Array.from({ length: Math.ceil(file.length / size) }, (_, at) =>
    file.subarray(at * size, (at + 1) * size),
  );
  const { cells } = await library.restoreBackup(copy, chunks);
  if (cells !== wanted.flatMap(([, columns]) => Object.keys(columns)).length)
    world.violate("backup", `${name} was restored as ${cells} cells`);
  await judge("in the copy", copy);
  await copy.close();
}
