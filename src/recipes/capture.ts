import type { Table, Transaction } from "../index.js";
import type { Draft } from "../transaction/draft.js";
import { Reads } from "../transaction/reads.js";
import { checkedCell, checkedValue } from "../transaction/table.js";

/**
 * The two halves of `tx.set`, for a write that must wait for its turn. The value is captured now. The result buffers it,
 * in that column or another, or throws if it was refused.
 */
export function capture(
  tx: Transaction,
  table: Table<object>,
  row: string,
  column: string,
  value: unknown,
): (column: string) => void {
  const draft = Reads.sourceOf(tx) as Draft;
  const { maxKeyBytes } = draft.session.client;
  try {
    const bytes = checkedValue(table, checkedCell(table, row, column, maxKeyBytes), value);
    return (at) => draft.tryWrite(() => draft.write(checkedCell(table, row, at, maxKeyBytes), bytes));
  } catch (error) {
    return () =>
      draft.tryWrite(() => {
        throw error;
      });
  }
}
