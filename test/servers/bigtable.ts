import { execFile } from "node:child_process";
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { findProgram, freePort, hasProgram, serversFolder, startProgram } from "./programs.js";

const program = "bigtable-emulator";
const goPath = "/usr/share/gocode";

/** Whether the emulator is built, or can be. */
export function hasBigtable() {
  const buildable = !findProgram(program) && existsSync(join(goPath, "src/cloud.google.com/go/bigtable/bttest"));
  return hasProgram(buildable ? "go" : program, "apt-get install golang-go golang-google-cloud-dev");
}

async function build() {
  const built = join(serversFolder, "bin", program);
  // Several test files may build at once, and none should start a half-written program.
  const draft = `${built}.${process.pid}`;
  await promisify(execFile)("go", ["build", "-o", draft, join(import.meta.dirname, `${program}.go`)], {
    env: { ...process.env, GO111MODULE: "off", GOPATH: goPath, CGO_ENABLED: "0" },
  });
  renameSync(draft, built);
}

/** Google's emulator. `env` points a process at it, and is applied to this one. */
export async function startBigtable() {
  if (!findProgram(program)) await build();
  const port = await freePort();
  const host = `127.0.0.1:${port}`;
  const emulator = await startProgram(program, [host], port);
  const env = { BIGTABLE_EMULATOR_HOST: host, METADATA_SERVER_DETECTION: "none" };
  Object.assign(process.env, env);
  return { url: "bigtable://project/instance/percolator", env, stop: () => emulator.kill() };
}
