import { defineConfig } from "vitest/config";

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
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most files wait on servers and syncs, so more workers than cores still pay.
    maxWorkers: 3,
    env: { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" },
  },
});
