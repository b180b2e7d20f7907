import { expect } from "vitest";
import { balances, balancesIn, codeOf, setBalances } from "../suite/site.js";
import { after, balance, bank, before, lockBalance, write, writing } from "./bank.js";
import { reading } from "./calls.js";
import { deadAfterMs, lockTtlMs, scene } from "./stage.js";

for (const next of ["wang", "zhao"]) {
  scene(`a rolled-back transaction cannot flush ${next}, and lets go (tikv/client-go#1317)`, async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor();
    const tx = await writing(owner.db, after);
    await tx.flush();
    // With its heartbeat held, the flush is the first to find out.
    await owner.wire.intercept(reading("wang")).arrived;
    await stage.sleep(lockTtlMs);
    expect(await balances(other)).toEqual(before);

    write(tx, { [next]: 1 });
    expect(await codeOf(tx.flush())).toBe("CONFLICT");
    expect(await stage.head("wang")).toMatchObject({ lock: undefined });
    expect(await codeOf(tx.commit())).toBe("CONFLICT");

    await other.gc({ keepMs: 0 });
    expect((await stage.control()).safePoint).toBeGreaterThan(tx.startTs);
    expect(await stage.lockedRows()).toEqual([]);
    expect(await balances(other)).toEqual(before);
  });
}

scene("a primary is not locked again even once its fence is collected (tikv/client-go#1317)", async (stage) => {
  const other = await stage.client();
  const owner = await stage.actor();
  const tx = await writing(owner.db, after);
  await tx.flush();
  await owner.wire.intercept(reading("wang")).arrived;
  owner.process.freeze();
  await stage.sleep(deadAfterMs);
  await other.gc({ keepMs: 0 });
  expect(await stage.records("heads")).toEqual([]);
  owner.process.thaw();

  write(tx, { wang: 1 });

  expect(await codeOf(tx.flush())).toBe("CONFLICT");
  expect(await stage.records("heads")).toEqual([]);
});

for (const changed of ["read 0", "read 50", "read 99", undefined]) {
  scene(
    `a record of reads stays bounded, yet notices a change to ${changed ?? "none"} (pingcap/tidb#19560)`,
    async (stage) => {
      const other = await bank(stage);
      const db = await stage.client({ tuning: { keptHeads: 16, keptReads: 16 } });
      const tx = await db.begin();
      const [{ view, locks }] = db.client.lease.holders.members();
      let mostKept = 0;
      for (let index = 0; index < 100; index++) {
        await balance(tx, `read ${index}`);
        write(tx, { [`written ${index}`]: 1 });
        if (index % 20 === 0) await tx.flush();
        mostKept = Math.max(mostKept, view.heads.size, view.reads.cells.length + view.reads.ranges.length);
        expect(locks.ledger.recent.size).toBeLessThanOrEqual(16 + 20);
      }
      expect(mostKept).toBe(16);

      await setBalances(other, { wang: 1, ...(changed && { [changed]: 1 }) });

      expect(await codeOf(lockBalance(tx, "wang"))).toBe(changed ? "CONFLICT" : "ok");
    },
  );
}

scene("a scan does not lose sight of flushed writes that were rolled back", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await writing(owner.db, after);
  await tx.flush();
  // With its heartbeat held, the scan is the first to find out.
  await owner.wire.intercept(reading("wang")).arrived;
  await stage.sleep(lockTtlMs);
  expect(await balances(other)).toEqual(before);

  await expect(balancesIn(tx)).rejects.toMatchObject({ code: "CONFLICT" });
});

scene("a large transaction has no locks left once its commit returns", async (stage) => {
  const owner = await stage.actor({ tuning: { keptHeads: 16 } });
  const tx = await writing(owner.db, Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`row ${at}`, 1])));
  await tx.flush();
  await tx.commit();
  owner.process.kill();
  expect(await stage.lockedRows()).toEqual([]);
});

scene("a large transaction commits though a reader has passed it", async (stage) => {
  const other = await bank(stage);
  const tx = await writing(await stage.client({ tuning: { keptHeads: 16 } }), after);
  await tx.flush();
  write(tx, Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`row ${at}`, 1])));
  await tx.flush();
  expect(await balances(other)).toEqual(before);

  write(tx, { zhao: 1 });
  await tx.commit();

  expect(await balances(other)).toMatchObject({ ...after, zhao: 1 });
});
