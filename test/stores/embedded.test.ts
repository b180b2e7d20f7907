import { memoryStore } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchFolder } from "../servers/programs.js";
import { describeStore } from "../suite/index.js";

describeStore("embedded", async () => {
  // One store stays open throughout, so that the tests share its writer thread instead of each starting one.
  const url = scratchFolder();
  const store = embeddedStore(url);
  await store.connect({ namespace: "held", durability: "verify", create: true });
  return { url, stop: () => store.close() };
});

test("a replaced Date.now moves the clock of no store in this process", async () => {
  const clock = vi.spyOn(Date, "now").mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  for (const store of [embeddedStore(scratchFolder()), memoryStore()]) {
    onTestFinished(store.close);
    await store.connect({ namespace: "n", durability: "verify", create: true });
    expect((await store.run("n", [{ kind: "time" }]))[0]).toBeGreaterThan(Date.UTC(2020, 0));
  }
});
