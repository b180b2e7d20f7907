import { defineConfig } from "vitest/config";

// These install large packages, so `npm test` leaves them out.
export default defineConfig({
  test: {
    include: ["test/package/tools/*.check.ts"],
    // Each file packs the checkout, which builds it.
    fileParallelism: false,
    testTimeout: 300_000,
    hookTimeout: 600_000,
    env: { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" },
  },
});
