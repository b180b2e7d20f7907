import { memoryStore, observer, open, table } from "percolator-kv";
import { expect } from "vitest";

/** Meets a conflict, a thrown error and a failing observer, with "secret" in every name, value and message. */
export async function workOnSecrets() {
  const secrets = table<Record<string, string>>("secret-table");
  const db = await open(memoryStore(), { commit: "two-phase", onError: () => {} });
  const copy = observer("copy", secrets, "secret-column", (_, { value }) => {
    if (value === "secret-bad") throw new Error("secret-message");
  });
  await db.startWorker([copy], { maxAttempts: 1 });

  const loser = await db.begin();
  loser.set(secrets, "secret-row", "secret-column", "secret-lost");
  await db.transaction((tx) => tx.set(secrets, "secret-row", "secret-column", "secret-value"));
  await expect(loser.commit()).rejects.toThrow(/secret-row/);
  await expect(db.transaction(() => Promise.reject(new Error("secret-message")))).rejects.toThrow();
  await db.transaction(
    async (tx) => {
      for await (const { row } of tx.scan(secrets)) tx.set(secrets, `a-${row}`, "secret-column", "secret-bad");
    },
    { isolation: "serializable" },
  );
  await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
  await db.close();
  return db.stats();
}
