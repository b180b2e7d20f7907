import { faultyStore } from "percolator-kv/testing";
import { memoryStore } from "../../src/store/memory/index.js";
import { describeStore } from "../suite/index.js";

const noServer = async () => ({ url: "memory:", stop: async () => {} });
const store = memoryStore();

describeStore("memory", noServer, { store: () => store });
describeStore("memory, not ordered", noServer, { store: () => faultyStore(store, { reorder: true }) });
