import type { Transaction } from "percolator-kv";
import { expect } from "vitest";
import { accounts, balances, codeOf, collect, setBalances } from "../suite/site.js";
import { balance, bank, before, lockBalance, write, writing } from "./bank.js";
import { committing } from "./calls.js";
import { atomicScene } from "./stage.js";

const reads = {
  cell: (tx: Transaction) => balance(tx, "zhao"),
  range: (tx: Transaction) => collect(tx.scan(accounts)),
};

for (const [what, read] of Object.entries(reads)) {
  atomicScene(`a step that missed never lands, though a ${what} that it read is as it was again`, async (stage) => {
    const other = await bank(stage);
    // It keeps the safe point, and with it the control record, as it is.
    const snapshot = await other.snapshot();
    await other.gc({ keepMs: 0 });
    const owner = await stage.actor();
    const abort = new AbortController();
    const tx = await writing(owner.db, { wang: 0 }, { signal: abort.signal });
    await read(tx);
    const step = owner.wire.intercept(committing("wang"));
    const commit = codeOf(tx.commit());
    await step.arrived;
    const rival = await other.begin();
    await lockBalance(rival, "zhao");
    await rival.rollback();
    abort.abort();
    await step.release();
    expect(await commit).toBe("ABORTED");

    await other.gc({ keepMs: 0 });
    expect(await stage.head("zhao")).toBeUndefined();
    await step.land();
    expect(await balances(other)).toEqual(before);
    await snapshot.close();
  });
}

for (const visit of ["locked", "written and deleted"]) {
  atomicScene(`a step that missed never lands, though its new cell was only ${visit}, and collected`, async (stage) => {
    const other = await bank(stage);
    const snapshot = visit === "locked" ? await other.snapshot() : undefined;
    await other.gc({ keepMs: 0 });
    const owner = await stage.actor();
    const abort = new AbortController();
    const tx = await writing(owner.db, { zhao: 1 }, { signal: abort.signal });
    const step = owner.wire.intercept(committing("zhao"));
    const commit = codeOf(tx.commit());
    await step.arrived;
    const rival = await other.begin();
    await (snapshot ? lockBalance(rival, "zhao") : setBalances(other, { zhao: 2 }));
    await rival.rollback();
    abort.abort();
    await step.release();
    expect(await commit).toMatch(/ABORTED|CONFLICT/);

    if (!snapshot) await other.transaction((deleter) => deleter.deleteRow(accounts, "zhao"));
    await other.gc({ keepMs: 0 });
    if (!snapshot) expect(await stage.head("zhao")).toBeUndefined();
    await step.land();
    expect(await balances(other)).toEqual(before);
    await snapshot?.close();
  });
}

atomicScene("an ordinary conflict leaves no fence to foil the next rival", async (stage) => {
  const other = await bank(stage);
  const tx = await (await stage.client()).begin();
  write(tx, { wang: ((await balance(tx, "wang")) as number) + 1 });
  await setBalances(other, { wang: 0 });
  expect(await codeOf(tx.commit())).toBe("CONFLICT");
  expect(await stage.head("wang")).toMatchObject({ fence: 0 });
});
