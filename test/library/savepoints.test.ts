import type { Database, Transaction } from "percolator-kv";
import { expect } from "vitest";
import { addTo, balance, bank, before, lockBalance, write } from "../hazards/bank.js";
import { type Stage, scene } from "../hazards/stage.js";
import { forbidUnhandled } from "../hazards/unhandled.js";
import { accounts, balances, balancesIn, codeOf } from "../suite/site.js";

const mistake = new Error("mistake");

function failing(tx: Transaction, fn: () => unknown) {
  const savepoint = tx.savepoint(async () => {
    await fn();
    throw mistake;
  });
  return expect(savepoint).rejects.toBe(mistake);
}

/** The balances after `fn`, which the transaction must itself have seen. */
async function resultOf(stage: Stage, fn: (tx: Transaction) => Promise<unknown>) {
  const db = await bank(stage);
  const seen = await db.transaction((tx) => fn(tx).then(() => balancesIn(tx)));
  expect(await balances(db)).toEqual(seen);
  return seen;
}

scene(
  "an inner savepoint that fails leaves the outer one's writes, and an outer one takes the inner's",
  async (stage) => {
    const result = await resultOf(stage, async (tx) => {
      const returned = await tx.savepoint(async () => {
        write(tx, { wang: 1 });
        await failing(tx, () => write(tx, { wang: 2, li: undefined, inner: 2 }));
        return balance(tx, "wang");
      });
      expect(returned).toBe(1);
      await failing(tx, async () => {
        await tx.savepoint(() => write(tx, { wang: 3, inner: 3 }));
        await tx.deleteRow(accounts, "li");
      });
    });
    expect(result).toEqual({ wang: 1, li: 50 });
  },
);

scene("concurrent savepoints, and writes made beside them, are undone apart", async (stage) => {
  const at = (tx: Transaction, delayMs: number, writes) => stage.sleep(delayMs).then(() => write(tx, writes));
  const result = await resultOf(stage, (tx) =>
    Promise.all([
      tx.savepoint(() => at(tx, 1, { wang: 1, kept: 1 })),
      failing(tx, () => at(tx, 2, { wang: 2, li: 2, shared: 2 }).then(() => stage.sleep(5))),
      at(tx, 3, { li: 3, beside: 3 }),
      failing(tx, () => at(tx, 4, { wang: 4, shared: 4 }).then(() => stage.sleep(5))),
    ]),
  );
  expect(result).toEqual({ wang: 1, li: 3, kept: 1, beside: 3 });
});

scene("a task that a failed savepoint left running writes nothing", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    const credit = async () => write(tx, { li: ((await balance(tx, "li")) as number) + 30 });
    await failing(tx, () => Promise.all([credit(), Promise.reject(mistake)]));
    await stage.rest();
    await failing(tx, () => void tx.deleteRow(accounts, "wang"));
    await stage.rest();
  });
  expect(result).toEqual(before);
});

scene("a savepoint of one transaction leaves the writes of another alone", async (stage) => {
  const other = await stage.client();
  const result = await resultOf(stage, async (tx) => {
    const outer = await other.begin();
    await failing(outer, () => tx.savepoint(() => write(tx, { wang: 1 })));
  });
  expect(result).toEqual({ ...before, wang: 1 });
});

scene("a flush inside a savepoint is refused, and one before it is what an undo returns to", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    write(tx, { wang: 1 });
    await tx.flush();
    const flushing = tx.savepoint(async () => {
      write(tx, { wang: 2, li: 2 });
      await tx.flush();
    });
    await expect(flushing).rejects.toMatchObject({
      code: "INVALID_ARGUMENT",
      message: expect.stringMatching(/savepoint/),
    });
    await tx.flush();
  });
  expect(result).toEqual({ ...before, wang: 1 });
});

scene("a conflict that is caught around a savepoint still restarts the transaction", async (stage) => {
  const [other, db] = [await bank(stage), await stage.client()];
  const outcomes: string[] = [];
  await db.transaction(async (tx) => {
    const had = (await balance(tx, "wang")) as number;
    if (outcomes.length === 0) await other.transaction((rival) => write(rival, { wang: 7 }));
    outcomes.push(await codeOf(tx.savepoint(() => lockBalance(tx, "wang"))));
    write(tx, { li: had });
  });
  expect(outcomes).toEqual(["CONFLICT", "ok"]);
  expect(await balances(db)).toEqual({ wang: 7, li: 7 });
});

scene("half of a savepoint is never committed", async (stage) => {
  const db = await bank(stage);
  const committing = db.transaction(async (tx) => {
    const refused = tx.savepoint(() => Promise.reject(mistake));
    const transfer = tx.savepoint(async () => {
      write(tx, { wang: 70 });
      write(tx, { li: ((await balance(tx, "li")) ?? 0) + 30 });
    });
    // The refusal ends the wait while the transfer is between its writes.
    await expect(Promise.all([refused, transfer])).rejects.toBe(mistake);
  });

  await expect(committing).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringContaining("savepoint is still running"),
  });
  await stage.rest();
  expect(await balances(db)).toEqual(before);
});

scene(
  "a savepoint that begins after the function has returned, and outlasts its calls, fails the commit",
  async (stage) => {
    const db = await bank(stage);
    const credit = async (tx: Transaction) => {
      const amount = Number(await balance(tx, "li")) + 30;
      void tx.savepoint(() => stage.sleep(20).then(() => write(tx, { li: amount })));
    };
    forbidUnhandled();

    const committing = db.transaction((tx) => {
      write(tx, { wang: 70 });
      void credit(tx);
    });

    await expect(committing).rejects.toThrow("savepoint is still running");
    await stage.rest();
    expect(await balances(db)).toEqual(before);
  },
);

const add = async (tx: Transaction, amount: number) =>
  write(tx, { wang: ((await balance(tx, "wang")) as number) + amount });

for (const kind of ["transaction", "begin"]) {
  const run = async (db: Database, fn: (tx: Transaction) => Promise<unknown>) => {
    if (kind === "transaction") return db.transaction(fn);
    const tx = await db.begin();
    await fn(tx);
    return tx.commit();
  };

  scene(`a savepoint does not build on a sibling that fails later, in db.${kind}`, async (stage) => {
    const db = await bank(stage);
    await run(db, (tx) =>
      Promise.all([
        failing(tx, () => add(tx, 1000).then(() => stage.sleep(20))),
        tx.savepoint(() => stage.sleep(10).then(() => add(tx, 5))),
      ]),
    );
    expect(await balances(db)).toEqual({ ...before, wang: 105 });
  });

  const reads = {
    get: (tx) => balance(tx, "wang"),
    getForUpdate: (tx) => lockBalance(tx, "wang"),
    getRow: (tx) => tx.getRow(accounts, "wang"),
    scan: balancesIn,
  };
  const changes = { write: (tx) => write(tx, { wang: 1 }), "row delete": (tx) => void tx.deleteRow(accounts, "wang") };
  scene(`what an outside task made of an undone write is never committed, in db.${kind}`, async (stage) => {
    const db = await bank(stage);
    for (const read of Object.values(reads)) {
      for (const change of Object.values(changes)) {
        for (const writesAfterMs of [0, 30]) {
          const committing = run(db, async (tx) => {
            const undone = failing(tx, () => Promise.all([change(tx), stage.sleep(20)]));
            await read(tx);
            await stage.sleep(writesAfterMs);
            write(tx, { li: 0 });
            await undone;
          });
          await expect(committing).rejects.toThrow("A task outside a savepoint read");
        }
      }
    }
    expect(await balances(db)).toEqual(before);
  });
}

scene("an outside task may read a savepoint that succeeds, or one that fails if no write follows", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    const kept = tx.savepoint(() => Promise.all([write(tx, { wang: 1 }), stage.sleep(5)]));
    await Promise.all([kept, add(tx, 1)]);
    await Promise.all([failing(tx, () => write(tx, { li: 1 })), balance(tx, "li")]);
  });
  expect(result).toEqual({ ...before, wang: 2 });
});

scene("a savepoint that its parent did not await takes nothing undone to the parent's sibling", async (stage) => {
  const db = await bank(stage);
  const committing = db.transaction(async (tx) => {
    let inner: Promise<unknown> | undefined;
    await tx.savepoint(() => {
      inner = failing(tx, () => Promise.all([write(tx, { wang: 1000 }), stage.sleep(20)]));
    });
    await tx.savepoint(() => add(tx, 5));
    await inner;
  });
  await expect(committing).rejects.toThrow("A task outside a savepoint read");
  expect(await balances(db)).toEqual(before);
});

scene("a savepoint that waits for a later sibling fails with the cause, but a long queue does not", async (stage) => {
  const db = await bank(stage);
  const stuck = db.transaction(async (tx) => {
    const first = tx.savepoint(() => stage.sleep(1).then(() => second));
    const second = tx.savepoint(() => add(tx, 1));
    await first;
  });
  await expect(stuck).rejects.toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("take turns") });

  const slow = (tx: Transaction) => tx.savepoint(() => stage.sleep(20_000).then(() => add(tx, 1)));
  await db.transaction((tx) => Promise.all([slow(tx), slow(tx), slow(tx), slow(tx)]));
  expect(await balances(db)).toEqual({ ...before, wang: 104 });
});

scene("savepoints that a conflict cuts short leave no rejection unhandled, and the rerun commits", async (stage) => {
  const [db, rival] = [await bank(stage), await stage.client()];
  let runs = 0;
  const pay = async (tx: Transaction) => {
    await balance(tx, "wang");
    if (++runs === 1) await rival.transaction((other) => write(other, { wang: 7 }));
    const first = tx.savepoint(async () => write(tx, { wang: Number(await lockBalance(tx, "wang")) + 1 }));
    const second = tx.savepoint(() => write(tx, { li: 1 }));
    await first.catch(() => void tx.savepoint(() => write(tx, { li: 2 })));
    await first;
    await second;
  };
  forbidUnhandled();

  await db.transaction(pay);
  expect([runs, await balances(db)]).toEqual([2, { wang: 8, li: 1 }]);
});

scene("savepoints that the function's own error cuts short leave no rejection unhandled", async (stage) => {
  const db = await bank(stage);
  const pay = (tx: Transaction) => {
    for (const row of ["wang", "li"]) void tx.savepoint(async () => write(tx, { [row]: await balance(tx, row) }));
    throw mistake;
  };
  forbidUnhandled();

  await expect(db.transaction(pay)).rejects.toBe(mistake);
  await stage.rest();
  expect(await balances(db)).toEqual(before);
});

scene("a savepoint that a failed one left running fails quietly, before the commit or during it", async (stage) => {
  forbidUnhandled();
  const db = await stage.client({ roundTripMs: 20 });
  for (const delayMs of [0, 5, 30]) {
    const late = async (tx: Transaction) => {
      await (delayMs > 0 ? stage.sleep(delayMs) : balance(tx, "li"));
      tx.set(accounts, "li", "balance", delayMs > 0 ? 1 : (undefined as never));
    };
    await db.transaction(async (tx) => {
      await failing(tx, () => void tx.savepoint(late));
      write(tx, { wang: delayMs });
    });
    expect(await balances(db)).toEqual({ wang: delayMs });
  }
});

scene(
  "a job that a failed savepoint's leftover starts from a shared queue fails, and is not left out",
  async (stage) => {
    const db = await bank(stage);
    const queue: (() => void)[] = [];
    let active = 0;
    const limit = (job: () => Promise<unknown>) =>
      new Promise((resolve, reject) => {
        const start = () => {
          active++;
          void job()
            .then(resolve, reject)
            .then(() => active-- && queue.shift()?.());
        };
        if (active < 2) start();
        else queue.push(start);
      });
    const transfer = db.transaction(async (tx) => {
      await failing(tx, () => void Promise.allSettled([..."abcd"].map((row) => limit(() => addTo(tx, row, 1)))));
      await limit(() => addTo(tx, "wang", -30));
      await limit(() => addTo(tx, "li", 30));
    });

    await expect(transfer).rejects.toThrow("a savepoint that has failed");
    expect(await balances(db)).toEqual(before);
  },
);

scene("a loop that a failed savepoint left running ends", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    const drain = async () => {
      for (let rounds = 0; (await balance(tx, "li")) !== undefined; rounds++) {
        if (rounds === 100) return "endless";
        write(tx, { li: undefined });
      }
    };
    let draining: Promise<unknown> | undefined;
    await failing(tx, () => {
      draining = drain().catch(({ code }) => code);
    });
    expect(await draining).toBe("CLOSED");
  });
  expect(result).toEqual(before);
});

scene("a flush may follow a failed savepoint whose inner one still runs", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    write(tx, { wang: 1 });
    await failing(
      tx,
      () =>
        void tx.savepoint(() =>
          Promise.all([write(tx, { wang: 2 }), stage.sleep(50)]).then(() => Promise.reject(mistake)),
        ),
    );
    await tx.flush();
    await stage.sleep(100);
  });
  expect(result).toEqual({ ...before, wang: 1 });
});

scene("a read of a failed savepoint's write does no harm if its reader has failed too", async (stage) => {
  const result = await resultOf(stage, async (tx) => {
    await failing(tx, async () => {
      const inner = failing(tx, () => Promise.all([write(tx, { wang: 1 }), stage.sleep(5)]));
      expect(await balance(tx, "wang")).toBe(1);
      await inner;
    });
    write(tx, { li: 1 });
  });
  expect(result).toEqual({ ...before, li: 1 });
});

scene("the failure of a read that a failed savepoint left running does not end the transaction", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    await failing(tx, () => void codeOf(tx.list(accounts, { index: "none" })));
    write(tx, { li: 1 });
    await balance(tx, "wang");
  });
  expect(await balances(db)).toEqual({ ...before, li: 1 });
});

scene("a task that a failed savepoint left running cannot scan", async (stage) => {
  await resultOf(stage, async (tx) => {
    let late: Promise<unknown> | undefined;
    await failing(tx, () => {
      late = codeOf(stage.sleep(5).then(() => tx.scanRow(accounts, "li").next()));
    });
    expect(await late).toBe("CLOSED");
  });
});
