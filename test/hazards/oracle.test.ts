import { expect } from "vitest";
import { balances, codeOf, setBalances } from "../suite/site.js";
import { balanceNow, bank, bury } from "./bank.js";
import { scene } from "./stage.js";

scene("a counter that goes back stops old clients and new ones (tikv/pd#4885)", async (stage) => {
  const old = await bank(stage);
  await bury(old, "wang");
  await stage.rest();
  const records = await stage.records("heads");

  stage.lostTimestamps = 18;

  expect(await codeOf(balanceNow(old, "li"))).toBe("CORRUPT");
  expect(await codeOf(balanceNow(await stage.client(), "wang"))).toBe("CORRUPT");
  expect(await codeOf(balances(await stage.client()))).toBe("CORRUPT");
  expect(await codeOf(setBalances(await stage.client(), { wang: 0 }))).toBe("CORRUPT");
  expect(await stage.records("heads")).toEqual(records);

  stage.lostTimestamps = 0;
  expect(await codeOf(balanceNow(old, "li"))).toBe("CORRUPT");
});

scene("a counter below the safe point is refused at open", async (stage) => {
  const db = await bank(stage);
  await bury(db, "wang");
  await db.gc({ keepMs: 0 });

  stage.lostTimestamps = 18;

  expect(await codeOf(stage.client())).toBe("CORRUPT");
});
