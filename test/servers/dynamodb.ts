import { createRequire } from "node:module";
import { freePort, startProgram } from "./programs.js";

/** Points the SDK at a loopback port, and at nothing else. */
export function dynamoEnv(port: number) {
  return {
    AWS_ENDPOINT_URL_DYNAMODB: `http://127.0.0.1:${port}`,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_EC2_METADATA_DISABLED: "true",
    // With a profile named, the SDK would pass over the keys above.
    AWS_PROFILE: "",
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
  };
}

/** `dynalite`, in a process of its own. `env` points a process at it, and is applied to this one. */
export async function startDynamo() {
  const port = await freePort();
  const script = createRequire(import.meta.url).resolve("dynalite/cli.js");
  const args = [script, "--host", "127.0.0.1", "--port", `${port}`, "--createTableMs", "100"];
  const dynalite = await startProgram(process.execPath, args, port);
  const env = dynamoEnv(port);
  Object.assign(process.env, env);
  return { url: "dynamodb://percolator", env, stop: () => dynalite.kill() };
}
