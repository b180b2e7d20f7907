import { Readable } from "node:stream";
import { type Database, everyColumn, observer, open, type Transaction, table } from "percolator-kv";
import { indexedColumn } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { addTo, balance, bank, before, lockBalance, write } from "../hazards/bank.js";
import { reading } from "../hazards/calls.js";
import { everyScene } from "../hazards/stage.js";
import { accounts, balances, codeOf, collect, setBalances, things } from "../suite/site.js";

// What ordinary programs get wrong, with default options.

everyScene("of two withdrawals that each check a sum, only one goes through", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => tx.setRow(accounts, "wang", { checking: 60, savings: 60 }));
  const take = (from: string) =>
    db.transaction(async (tx) => {
      const row = await tx.getRow(accounts, "wang");
      if (row.checking + row.savings >= 100) tx.set(accounts, "wang", from, row[from] - 100);
    });

  await Promise.all([take("checking"), take("savings")]);

  const { checking, savings } = await db.transaction((tx) => tx.getRow(accounts, "wang"));
  expect(checking + savings).toBe(20);
});

const forgotten: Record<string, (tx: Transaction) => Promise<unknown>> = {
  "a read of the store": (tx) => addTo(tx, "li", 30),
  "reads of the buffer": async (tx) => {
    for (let count = 0; count < 50; count++) await balance(tx, "wang");
    write(tx, { li: 80 });
  },
  "one read after another": async (tx) => balance(tx, "zhao").then(() => addTo(tx, "li", 30)),
  "a scan": async (tx) => collect(tx.scan(accounts)).then(() => write(tx, { li: 80 })),
  "a locking read": async (tx) => lockBalance(tx, "li").then(() => write(tx, { li: 80 })),
  "a flush": async (tx) => tx.flush().then(() => write(tx, { li: 80 })),
  "a read, before a row delete": async (tx) => balance(tx, "li").then(() => tx.deleteRow(accounts, "li")),
  "a read, before a notification": async (tx) => balance(tx, "li").then(() => tx.notify(things, "li", "dirty")),
};

for (const [name, work] of Object.entries(forgotten)) {
  everyScene(`work that waits for ${name}, and that nobody awaits, fails the whole transaction`, async (stage) => {
    const db = await bank(stage);
    let stray: Promise<string> | undefined;

    const paying = db.transaction(async (tx) => {
      await addTo(tx, "wang", -30);
      stray = codeOf(work(tx));
    });

    await expect(paying).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringContaining("await") });
    expect([await stray, await balances(db), await stage.lockedRows()]).toEqual(["ok", before, []]);
  });
}

test("the same holds in real time, for a manual transaction, and where nothing else was written", async () => {
  await using db = await open("memory:");
  for (const work of Object.values(forgotten).slice(0, 3)) {
    const tx = await db.begin();
    write(tx, { wang: 70 });
    void codeOf(work(tx));
    expect(await codeOf(tx.commit())).toBe("INVALID_ARGUMENT");
    expect(await codeOf(db.transaction((other) => void codeOf(work(other))))).toBe("INVALID_ARGUMENT");
  }
  expect(await balances(db)).toEqual({});
});

everyScene("if a read that such work waits for fails, nothing commits", async (stage) => {
  const other = await bank(stage);
  const { db, wire } = await stage.actor();
  const { run } = wire;
  wire.run = (namespace, calls) =>
    calls.some(reading("li")) ? Promise.reject(new Error("reset")) : run(namespace, calls);

  const paying = db.transaction(
    async (tx) => {
      await addTo(tx, "wang", -30);
      void codeOf(addTo(tx, "li", 30));
    },
    { timeoutMs: 2000 },
  );

  expect([await codeOf(paying), await balances(other)]).toEqual(["STORE_UNAVAILABLE", before]);
});

for (const laterReads of [0, 1, 3]) {
  everyScene(`nor if that read is refused at once, and the function makes ${laterReads} more`, async (stage) => {
    const db = await bank(stage);
    let stray: Promise<string> | undefined;

    const paying = db.transaction(async (tx) => {
      await addTo(tx, "wang", -30);
      stray = codeOf(tx.list(accounts, { limit: -1 }).then(() => addTo(tx, "li", 30)));
      for (let count = 0; count < laterReads; count++) await balance(tx, `other ${count}`);
    });

    await expect(paying).rejects.toMatchObject({ code: "INVALID_ARGUMENT", message: expect.stringContaining("limit") });
    expect([await stray, await balances(db)]).toEqual(["INVALID_ARGUMENT", before]);
  });
}

everyScene("a function that waits for reads that fail may catch that, and commit", async (stage) => {
  const db = await bank(stage);

  const outcomes = await db.transaction(async (tx) => {
    const reads = [tx.list(accounts, { limit: -1 }), tx.list(accounts, { index: "none" }), balance(tx, "li")];
    const codes = await Promise.all([...reads, tx.flush()].map(codeOf));
    write(tx, { wang: 1 });
    return codes;
  });

  expect(outcomes).toEqual(["INVALID_ARGUMENT", "INVALID_ARGUMENT", "ok", "ok"]);
  expect(await balances(db)).toEqual({ ...before, wang: 1 });
});

everyScene("a function may catch the first of several bad arguments, and commit", async (stage) => {
  const db = await bank(stage);
  const row = undefined as never;

  const code = await db.transaction((tx) => {
    write(tx, { wang: 1 });
    return codeOf(Promise.all([tx.getRow(accounts, row), balance(tx, row), tx.deleteRow(accounts, row)]));
  });

  expect([code, await balances(db)]).toEqual(["INVALID_ARGUMENT", { ...before, wang: 1 }]);
});

const refused: Record<string, (tx: Transaction) => Promise<unknown>> = {
  read: (tx) => addTo(tx, undefined as never, 30),
  scan: (tx) => balance(tx, "li").then(() => collect(tx.scan(accounts, { limit: -1 }))),
  write: (tx) => balance(tx, "li").then(() => tx.set(accounts, "li", "balance", undefined as never)),
};

for (const [name, work] of Object.entries(refused)) {
  everyScene(`work that nobody awaits, and whose ${name} has a bad argument, fails the transaction`, async (stage) => {
    const db = await bank(stage);

    const paying = db.transaction(async (tx) => {
      await addTo(tx, "wang", -30);
      void codeOf(work(tx));
    });

    expect([await codeOf(paying), await balances(db)]).toEqual(["INVALID_ARGUMENT", before]);
  });
}

everyScene("a function hears of a failure also while its other calls go on until it does", async (stage) => {
  const db = await bank(stage);

  await db.transaction(async (tx) => {
    let code: string | undefined;
    const failing = codeOf(tx.list(accounts, { limit: -1 })).then((heard) => {
      code = heard;
    });
    for (let count = 0; !code; count++) {
      expect(count).toBeLessThan(10_000);
      await balance(tx, "li");
    }
    await failing;
    write(tx, { wang: 1 });
  });

  expect(await balances(db)).toEqual({ ...before, wang: 1 });
});

everyScene("a failed read that nobody awaits is not forgotten while a recipe reads", async (stage) => {
  const db = await bank(stage);
  const names = indexedColumn(things, "name", { by: { key: String, unique: true } });

  const paying = db.transaction(async (tx) => {
    await addTo(tx, "wang", -30);
    void codeOf(tx.list(accounts, { limit: -1 }).then(() => addTo(tx, "li", 30)));
    await names.set(tx, "a", "first");
  });

  expect([await codeOf(paying), await balances(db)]).toEqual(["INVALID_ARGUMENT", before]);
});

everyScene("a function may catch a recipe's write that is refused for two reasons, and commit", async (stage) => {
  const db = await bank(stage);
  const names = indexedColumn(things, "name", {
    first: { key: (keys) => keys[0], unique: true },
    second: { key: (keys) => keys[1] },
  });
  await db.transaction((tx) => names.set(tx, "a", ["taken", "short"]));

  await db.transaction(async (tx) => {
    write(tx, { wang: 1 });
    await expect(names.set(tx, "b", ["taken", "long".repeat(10_000)])).rejects.toThrow();
  });

  expect(await balances(db)).toEqual({ ...before, wang: 1 });
});

for (const [name, work] of Object.entries(refused)) {
  everyScene(
    `a handler's ${name} with a bad argument, which nobody awaits, fails a run that checks write-backs`,
    async (stage) => {
      const errors: Error[] = [];
      await bank(stage);
      const db = await stage.client({ onError: (error) => void errors.push(error) });
      const handler = (tx: Transaction) => {
        write(tx, { wang: 70 });
        tx.set(things, "a", "sibling", 1);
        void codeOf(work(tx));
      };
      await db.startWorker([observer("pay", things, everyColumn, handler)]);

      await db.transaction((tx) => tx.set(things, "a", "n", 1));
      await stage.sleep(2000);

      expect([errors[0], await balances(db)]).toMatchObject([{ code: "INVALID_ARGUMENT" }, before]);
    },
  );
}

everyScene("a function that caught the failure of its snapshot does not succeed without such work", async (stage) => {
  const other = await bank(stage);
  const { db, wire } = await stage.actor();
  const { run } = wire;
  wire.run = () => Promise.reject(new Error("reset"));

  const paying = db.transaction(
    async (tx) => {
      await codeOf(balance(tx, "wang"));
      wire.run = run;
      void codeOf(addTo(tx, "li", 30));
      await codeOf(Promise.resolve());
    },
    { timeoutMs: 2000 },
  );

  expect([await codeOf(paying), await balances(other)]).toEqual(["STORE_UNAVAILABLE", before]);
});

everyScene("a read and a row delete that nobody awaits commit, and a write that comes later throws", async (stage) => {
  const db = await bank(stage);
  let late: Promise<string> | undefined;

  await db.transaction((tx) => {
    void balance(tx, "zhao");
    void tx.deleteRow(accounts, "li");
    write(tx, { wang: 1 });
    late = codeOf(stage.sleep(1000).then(() => write(tx, { wang: 2 })));
  });

  expect([await late, await balances(db)]).toEqual(["CLOSED", { wang: 1 }]);
});

everyScene("a read that meets a conflict once its database is closing reports the closing", async (stage) => {
  const [other, { db, wire, process }] = [await bank(stage), await stage.actor()];
  const tx = await db.begin();
  process.freeze();
  await other.transaction((rival) => write(rival, { li: undefined }));
  await stage.sleep(10_000);
  await other.gc({ keepMs: 0 });
  process.thaw();
  const read = wire.intercept(reading("li"));
  const heard = codeOf(balance(tx, "li"));
  await read.arrived;
  const closing = db.close();
  await read.release();
  await closing;

  expect(await heard).toBe("CLOSED");
});

for (const reaction of ["swallows", "wraps"]) {
  everyScene(`a function that ${reaction} a failure of its snapshot is run again`, async (stage) => {
    const [other, { db, process }] = [await bank(stage), await stage.actor()];
    let runs = 0;

    const seen = await db.transaction(async (tx) => {
      await balance(tx, "wang");
      if (++runs === 1) {
        process.freeze();
        await other.transaction((rival) => write(rival, { li: undefined }));
        await stage.sleep(10_000);
        await other.gc({ keepMs: 0 });
        process.thaw();
      }
      return await balance(tx, "li").catch((cause) => {
        if (reaction === "wraps") throw new Error("lookup failed", { cause });
        return "unknown";
      });
    });

    expect([seen, runs]).toEqual([undefined, 2]);
  });

  everyScene(`a function that ${reaction} the conflict of a locking read is run again`, async (stage) => {
    const [other, db] = [await bank(stage), await stage.client()];
    let runs = 0;

    await db.transaction(async (tx) => {
      await balance(tx, "wang");
      if (++runs === 1) await setBalances(other, { wang: 1, li: 2 });
      const li = await lockBalance(tx, "li").catch((cause) => {
        if (reaction === "wraps") throw new Error("lookup failed", { cause });
      });
      if (li) write(tx, { zhao: li });
    });

    expect(await balances(db)).toEqual({ wang: 1, li: 2, zhao: 2 });
  });
}

async function untilNoConflict(step: () => Promise<unknown>) {
  for (let tries = 0; tries < 1000; tries++) if ((await codeOf(step())) !== "CONFLICT") return;
  expect.unreachable("the function would retry for ever");
}

everyScene("a function that retries a conflict by itself is stopped, and run again", async (stage) => {
  const [other, db] = [await bank(stage), await stage.client()];
  let [runs, ends] = [0, 0];

  await db.transaction(async (tx) => {
    await balance(tx, "wang");
    if (++runs === 1) await setBalances(other, { wang: 1, li: 2 });
    await untilNoConflict(async () => write(tx, { zhao: await lockBalance(tx, "li") }));
    ends++;
  });

  expect([runs, ends, await balances(db)]).toEqual([2, 2, { wang: 1, li: 2, zhao: 2 }]);
});

everyScene("so is one that does it in a group", async (stage) => {
  const [other, db] = [await bank(stage), await stage.client()];
  let [runs, ends] = [0, 0];

  await db.transaction(async (tx) => {
    await addTo(tx, "wang", 1);
    if (++runs === 1) await setBalances(other, { wang: 1 });
    else await untilNoConflict(() => lockBalance(tx, "li"));
    ends++;
  });

  expect([runs, ends, await balances(db)]).toEqual([3, 3, { wang: 2, li: 50 }]);
});

let inserts = 0;
const nested: Record<
  string,
  [inner: (db: Database) => Promise<unknown>, outer: (tx: Transaction) => Promise<unknown>]
> = {
  "a cell that it writes": [(db) => db.transaction((tx) => addTo(tx, "wang", -1)), (tx) => addTo(tx, "wang", -10)],
  "a cell that it only reads": [
    (db) => db.transaction((tx) => addTo(tx, "wang", -1)),
    async (tx) => write(tx, { li: await balance(tx, "wang") }),
  ],
  "a cell that it writes, with a lock and by hand": [
    async (db) => {
      await using tx = await db.begin();
      write(tx, { wang: (await lockBalance(tx, "wang")) - 1 });
      await tx.commit();
    },
    (tx) => addTo(tx, "wang", -10),
  ],
  "a new cell in a range that it scans": [
    (db) => setBalances(db, { [`fee ${++inserts}`]: -1 }),
    async (tx) => write(tx, { li: (await collect(tx.scan(accounts))).length }),
  ],
};

for (const [name, [inner, outer]] of Object.entries(nested)) {
  everyScene(
    `a function that writes ${name} through db is told so at once, and that write is not repeated`,
    async (stage) => {
      const db = await bank(stage);
      const startedMs = stage.time.nowMs;

      const paying = db.transaction(async (tx) => {
        await inner(db);
        await outer(tx);
      });

      await expect(paying).rejects.toMatchObject({
        code: "INVALID_ARGUMENT",
        message: expect.stringContaining("nested"),
      });
      expect(stage.time.nowMs - startedMs).toBeLessThan(200);
      expect(Object.values<number>(await balances(db)).reduce((sum, each) => sum + each)).toBe(149);
    },
  );
}

const orders = table("orders", { indexes: { byUser: ["user"] } });

for (const how of ["commits", "flushes", "is in a group"]) {
  everyScene(`so is one whose nested transaction ${how} an entry of an index that it has read`, async (stage) => {
    const db = await bank(stage);
    await db.ensureIndexes(orders);
    const order = (tx: Transaction) => tx.set(orders, `o${++inserts}`, "user", "li");
    let [runs, innerRuns] = [0, 0];

    const ordering = db.transaction(async (tx) => {
      const { rows } = await tx.list(orders, { index: "byUser", prefix: ["li"] });
      const rivals = how === "is in a group" && ++runs > 1 ? [1, 2, 3] : [];
      await Promise.all([
        ...rivals.map(() => db.transaction((rival) => addTo(rival, "log", 1))),
        db.transaction(async (inner) => {
          if (rivals.length > 0) await addTo(inner, "log", 1);
          // With rivals, its first run writes no entry, and loses to them.
          if (rivals.length === 0 || ++innerRuns > 1) order(inner);
          if (how === "flushes") await inner.flush();
        }),
      ]);
      write(tx, { li: rows.length });
    });

    await expect(ordering).rejects.toThrow(/nested inside another writes an entry of index "byUser"/);
    expect((await db.list(orders)).rows).toHaveLength(1);
  });
}

everyScene("and one that deletes a row of its own through db", async (stage) => {
  const db = await bank(stage);

  const taking = db.transaction(async (tx) => {
    const [first] = await collect(tx.scan(accounts));
    await db.transaction((inner) => inner.deleteRow(accounts, first.row));
    tx.set(things, "taken", "row", first.row);
  });

  await expect(taking).rejects.toThrow(/nested/);
  expect(await balances(db)).toEqual({ wang: 100 });
});

everyScene("the nested writes that were still queued at that error are not repeated either", async (stage) => {
  const db = await bank(stage);
  const queued = ["wang", "li", "li", "li"];

  const paying = db.transaction(async (tx) => {
    await collect(tx.scan(accounts));
    const pay = (row, at) => stage.sleep(200 * at).then(() => db.transaction((inner) => addTo(inner, row, 1)));
    await Promise.all(queued.map(pay));
    write(tx, { log: 1 });
  });

  await expect(paying).rejects.toThrow(/nested/);
  await db.transaction((tx) => addTo(tx, "wang", 1000));
  await stage.sleep(5000);
  expect(await balances(db)).toEqual({ wang: 1101, li: 53 });
});

everyScene("a manual transaction is not nested in a later rerun that only commits it", async (stage) => {
  const db = await bank(stage);
  const pending = await db.begin();
  let runs = 0;
  write(pending, { li: 0 });

  await db.transaction(async (tx) => {
    write(tx, { log: (await balance(tx, "wang")) + (await balance(tx, "li")) });
    if (++runs === 1) await setBalances(db, { wang: 1 });
    if (runs === 2) await pending.commit();
  });

  expect(await balances(db)).toEqual({ wang: 1, li: 0, log: 1 });
});

everyScene("a timer that a rerun started is not refused once that has committed", async (stage) => {
  const db = await bank(stage);
  const tick = (at) => stage.sleep(300 * at).then(() => codeOf(db.transaction((tx) => addTo(tx, "wang", 1))));
  let ticks: Promise<string[]> | undefined;

  await db.transaction(async (tx) => {
    const isFirst = (await balance(tx, "wang")) === 100;
    if (isFirst) await tick(0);
    else ticks = Promise.all([0, 1, 2].map(tick));
    await stage.sleep(100);
    write(tx, { li: 0 });
  });

  expect(await ticks).toEqual(["INVALID_ARGUMENT", "ok", "ok"]);
});

for (const commit of ["auto", "two-phase"]) {
  test(`a stream of a scan that is not awaited commits nothing [${commit}]`, async () => {
    await using db = await open("memory:", { commit });
    await setBalances(db, { wang: 100, li: 50 });
    let stray: Promise<string> | undefined;

    const paying = db.transaction((tx) => {
      tx.set(things, "bank", "paid", 20);
      const credit = ({ row, value }) => tx.set(accounts, row, "balance", value + 10);
      stray = codeOf(
        Readable.from(tx.scan(accounts))
          .map((entry) => entry)
          .forEach(credit),
      );
    });

    await expect(paying).rejects.toThrow(/An await is missing/);
    expect([await stray, await db.get(things, "bank", "paid")]).toEqual(["ok", undefined]);
  });
}

everyScene(
  "a nested write to another cell works, in a rerun too, and so does a rival that is not nested",
  async (stage) => {
    const [other, db] = [await bank(stage), await stage.client()];
    let runs = 0;
    const rival = stage.sleep(150).then(() => db.transaction((tx) => addTo(tx, "wang", 1000)));

    await db.transaction(async (tx) => {
      await db.transaction((inner) => addTo(inner, "log", 1));
      if (++runs === 1) await setBalances(other, { wang: 200 });
      await stage.sleep(100);
      await addTo(tx, "wang", -10);
    });

    await rival;
    expect(await balances(db)).toEqual({ wang: 1190, li: 50, log: runs });
  },
);

everyScene("a read through db that deletes an overdue cell is no nested write", async (stage) => {
  const db = await stage.client();
  await db.transaction((tx) => {
    for (let at = 0; at < 6; at++) tx.set(accounts, `${at}`, "balance", 0, { ttlMs: 100 + 200 * at });
  });
  const online = await db.transaction(async (tx) => {
    const { rows } = await tx.list(accounts);
    await stage.sleep(200);
    await db.list(accounts);
    tx.set(things, "online", "n", rows.length);
    return rows.length;
  });
  expect(online).toBe(0);
});

everyScene("a handler that writes its watched cell through db does so once, and is set aside", async (stage) => {
  const db = await stage.client();
  const raise = (_: Transaction, { row, value }) => db.transaction((tx) => write(tx, { [row]: value + 1 }));
  await db.startWorker([observer("raise", accounts, "balance", raise, { maxAttempts: 3 })]);
  await setBalances(db, { wang: 0 });

  await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
  expect(await balances(db)).toEqual({ wang: 1 });
  expect(await collect(db.failures())).toMatchObject([{ error: expect.stringContaining("nested") }]);
});

everyScene("nor does one repeat such a write to a cell that it derives, however often it is tried", async (stage) => {
  const db = await stage.client();
  const count = async (tx: Transaction) =>
    tx.set(things, "fees", "value", ((await tx.get(things, "fees", "value")) ?? 0) + 1);
  const charge = (tx: Transaction) => db.transaction(count).then(() => count(tx));
  await db.startWorker([observer("charge", accounts, "balance", charge)]);
  await setBalances(db, { wang: 0 });

  await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
  expect(await db.get(things, "fees", "value")).toBe(1);
});

everyScene("work that nobody awaits, and that writes without end, is stopped", async (stage) => {
  const db = await bank(stage);
  let stray: Promise<string> | undefined;
  const endless = async (tx: Transaction) => {
    for (let row = 0; ; row++) await addTo(tx, `${row}`, 1);
  };

  const begin = (tx: Transaction) => {
    stray = codeOf(endless(tx));
  };

  const tookMs = await stage.msTaken(() => expect(db.transaction(begin)).rejects.toThrow(/An await is missing/));

  expect([await stray, await balances(db)]).toEqual(["INVALID_ARGUMENT", before]);
  expect(tookMs).toBeLessThan(2000);
});

for (const how of ["locked", "flushed"]) {
  everyScene(
    `a nested write to a cell that the function has ${how} times out, and names the nesting`,
    async (stage) => {
      const db = await bank(stage);

      const paying = db.transaction(async (tx) => {
        await (how === "locked" ? lockBalance(tx, "wang") : addTo(tx, "wang", -10).then(() => tx.flush()));
        await db.transaction((inner) => addTo(inner, "wang", -1));
      });

      await expect(paying).rejects.toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("nested") });
      expect(await balances(db)).toEqual(before);
    },
  );
}
