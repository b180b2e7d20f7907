import { open } from "percolator-kv";
import { expect, onTestFinished, test } from "vitest";
import { transfers } from "../../bench/workloads/accounts.js";
import { ourAccounts } from "../../bench/workloads/ours.js";

test("the benchmark's check passes honest transfers, and catches one that was lost whole", async () => {
  const bank = ourAccounts(await open("memory:"));
  const workload = transfers(bank, 10);
  onTestFinished(() => workload.close());
  await workload.load();
  await Promise.all(Array.from({ length: 8 }, workload.operate));
  await workload.check(workload.tally());

  bank.transfer = async () => {};
  await workload.operate();
  await expect(workload.check(workload.tally())).rejects.toThrow("weightedChange");
});
