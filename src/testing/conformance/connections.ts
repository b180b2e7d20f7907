import assert from "node:assert/strict";
import { type Checks, everything, key, textOf, times, wholeRow } from "./probe.js";

export const connectionChecks: Checks = {
  async "connect may race with itself, and keeps what is there"(probe) {
    const namespace = `${probe.namespace}-raced`;
    const options = { namespace, durability: "trust", create: true } as const;
    const [other] = await Promise.all([
      probe.connect(namespace),
      probe.connect(namespace),
      ...times(2, () => probe.store.connect(options)),
    ]);
    const revision = await other.put(key("a"), "kept");
    await other.increment(7);
    assert.deepEqual(await other.store.connect(options), probe.traits);
    assert.deepEqual(await other.store.connect({ ...options, create: false }), probe.traits);
    assert.deepEqual(await other.read(key("a")), { text: "kept", revision });
    assert.equal(await other.increment(), 8);
  },

  async "namespaces on one connection share no record and no counter"(probe) {
    const base = probe.namespace;
    const names = [base, base.toUpperCase(), `${base}a`, `${base}:a`, `${base}/a`, `${base}_.:/@-`.padEnd(64, "z")];
    for (const namespace of names) {
      await probe.store.connect({ namespace, durability: "trust", create: true });
      const value = Buffer.from(namespace);
      const [revision, count] = await probe.on(namespace).all([
        { kind: "swap", ...key("a"), expected: undefined, value },
        { kind: "increment", amount: 1 },
      ]);
      assert.ok(revision && count === 1, `the namespace ${namespace} is not empty`);
    }
    for (const namespace of names) {
      for (const scan of [everything, { ...everything, reverse: true }, wholeRow("a")]) {
        const records = await probe.on(namespace).scan(scan);
        assert.deepEqual(
          records.map((record) => textOf(record.value)),
          [namespace],
        );
      }
    }
  },

  async "records and the counter outlive the connection that wrote them"(probe) {
    const writer = await probe.connect(probe.namespace);
    const revision = await writer.put(key("a"), "kept");
    await writer.increment(7);
    await writer.store.close();
    for (const [index, reader] of [probe, await probe.connect(probe.namespace)].entries()) {
      assert.deepEqual(await reader.read(key("a")), { text: "kept", revision });
      assert.equal(await reader.increment(), 8 + index);
    }
  },
};
