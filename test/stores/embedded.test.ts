import { embeddedStore } from "percolator-kv/embedded";
import { scratchFolder } from "../servers/programs.js";
import { describeStore } from "../suite/index.js";

describeStore("embedded", async () => {
  // One store stays open throughout, so that the tests share its writer thread instead of each starting one.
  const url = scratchFolder();
  const store = embeddedStore(url);
  await store.connect({ namespace: "held", durability: "verify", create: true });
  return { url, stop: () => store.close() };
});
