import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import { withOnePhase } from "../scenario.js";
import { codeOf, type Island } from "./island.js";

/** A step misses at an absent cell, where a lock has come and gone. A copy of it lands once that head is collected. */
export async function missAtAbsentCell(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const traits = { ordered: true, optional: withOnePhase };
  const wire = island.wire(traits);
  const [db, other] = [await island.openPlainly({}, wire), await island.openPlainly({}, island.wire(traits))];
  await other.transaction((tx) => tx.set(table, "old", "", 0));
  // It keeps the safe point, and with it the control record, as it is.
  const snapshot = await other.snapshot();
  await other.gc({ keepMs: 0 });
  const abort = new AbortController();
  const tx = await db.begin({ signal: abort.signal });
  const row = random.pick(["absent", "old"]);
  await tx.get(table, "absent", "");
  tx.set(table, row, "", 1);
  let copy: readonly Operation[] = [];
  const disturb = async () => {
    const rival = await other.begin();
    await rival.getForUpdate(table, "absent", "");
    await rival.rollback();
    abort.abort();
  };
  wire.intercept = (batch) => {
    if (!batch.some(({ kind }) => kind === "atomic")) return undefined;
    copy = batch.filter(({ kind }) => kind === "atomic");
    wire.mend();
    return disturb().then(() => wire.apply(batch), island.fail);
  };
  assert.equal(await codeOf(() => tx.commit()), "ABORTED");
  await other.gc({ keepMs: 0 });
  wire.apply(copy);
  assert.notEqual(await other.get(table, row, ""), 1, "a step landed after its owner had given up");
  await snapshot.close();
}
