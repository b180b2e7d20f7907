import assert from "node:assert/strict";
import type { Table, Transaction } from "../../../src/index.js";
import { codeOf, type Island } from "./island.js";

/** Of a burst on one cell, one is cancelled at each of seven moments after its rerun in turn. The cell counts those that succeeded. */
export async function cancelInBurst(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({}, wire);
  const [size, victim] = [4, random.integer(1, 2)];
  // So many microtasks into the event after its function has ended, or as the function of another starts.
  for (const moment of [1, 2, 3, 4, 5, 6, "next"]) {
    const cancel = new AbortController();
    let [runs, requestsAtEnd, isInTime] = [0, 0, false];
    const add = async (tx: Transaction, isVictim: boolean) => {
      if (moment === "next" && runs === 2 && !cancel.signal.aborted) {
        isInTime = wire.requests === requestsAtEnd;
        cancel.abort();
      }
      tx.set(table, `${moment}`, "", Number((await tx.get(table, `${moment}`, "")) ?? 0) + 1);
      if (!isVictim || ++runs !== 2) return;
      requestsAtEnd = wire.requests;
      if (typeof moment === "number") island.processOf(db).interrupt(moment, () => cancel.abort());
    };
    const codes = await Promise.all(
      Array.from({ length: size }, (_, at) => {
        const { signal } = at === victim ? cancel : new AbortController();
        return codeOf(() => db.transaction((tx) => add(tx, at === victim), { signal }));
      }),
    );
    assert.match(String(codes.filter((code) => code !== "ok")), isInTime ? /^ABORTED$/ : /^(ABORTED)?$/);
    assert.equal(await db.get(table, `${moment}`, ""), codes.filter((code) => code === "ok").length, `at ${moment}`);
  }
}
