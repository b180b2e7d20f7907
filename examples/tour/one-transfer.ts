import { move } from "./bank.js";
import type { Stage } from "./stage.js";

export async function oneTransfer(stage: Stage): Promise<void> {
  const { db } = stage;
  const accounts = stage.table<{ balance: number }>("friends");
  const balances = (): Promise<(number | undefined)[]> =>
    db.transaction((tx) => Promise.all(["wang", "li"].map((owner) => tx.get(accounts, owner, "balance"))));

  await db.transaction((tx) => {
    tx.set(accounts, "wang", "balance", 100);
    tx.set(accounts, "li", "balance", 50);
  });
  console.log("   Before: wang has %d and li has %d. wang sends 30.", ...(await balances()));
  await db.transaction((tx) => move(tx, accounts, { from: "wang", to: "li", amount: 30 }));
  const [wang, li] = await balances();
  stage.check(wang === 70 && li === 80, `wang has ${wang} and li has ${li}`);
}
