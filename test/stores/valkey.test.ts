import { describe } from "vitest";
import { hasValkey, startValkey, startValkeyCluster } from "../servers/valkey.js";
import { describeStore } from "../suite/index.js";

describe.runIf(hasValkey())("valkey", () => {
  describeStore("one server", () => startValkey());
  describeStore("cluster", () => startValkeyCluster());
});
