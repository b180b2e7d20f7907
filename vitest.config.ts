import { defineConfig } from "vitest/config";

/** `npm run test:slow` runs these, so that `npm test` stays short. */
const slow = [
  "test/examples/commands.test.ts",
  "test/package/tutorial.test.ts",
  "test/simulator/{calls,planted-bugs}.test.ts",
  "test/stores/{bigtable,dynamodb,frozen-client,mongodb}.test.ts",
  "test/ui/browser.test.ts",
];

export default defineConfig({
  resolve: {
    alias: [
      { find: /^percolator-kv$/, replacement: `${import.meta.dirname}/src/index.ts` },
      {
        find: /^percolator-kv\/(embedded|valkey|mongodb|postgres|bigtable|dynamodb)$/,
        replacement: `${import.meta.dirname}/src/store/$1/index.ts`,
      },
      { find: /^percolator-kv\/(.+)$/, replacement: `${import.meta.dirname}/src/$1/index.ts` },
    ],
  },
  test: {
    projects: [
      { extends: true, test: { name: "quick", include: ["test/**/*.test.ts"], exclude: slow } },
      { extends: true, test: { name: "slow", include: slow, testTimeout: 180_000 } },
    ],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most files wait on servers and syncs, so more workers than cores still pay.
    maxWorkers: 3,
    env: { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" },
  },
});
