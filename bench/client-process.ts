import { fork } from "node:child_process";
import { join } from "node:path";
import type { Requests } from "./child.js";
import type { Assignment } from "./workloads/workload.js";

export interface ClientProcess {
  ask<Name extends keyof Requests>(name: Name, ...args: Parameters<Requests[Name]>): ReturnType<Requests[Name]>;
  /** Freezes it until it is next asked, so that its collector takes no time from the other side's round. */
  freeze(): void;
  stop(): Promise<void>;
}

/** Starts the compiled `child.ts` in plain Node, and waits until it has connected to its store. */
export async function startClient(buildFolder: string, assignment: Assignment): Promise<ClientProcess> {
  const child = fork(join(buildFolder, "bench/child.js"), [JSON.stringify(assignment)], {
    execArgv: ["--expose-gc"],
    serialization: "advanced",
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const exited = new Promise<void>((resolve) => child.once("exit", () => resolve()));
  // A frozen process would not notice that we have gone.
  const kill = (): void => void child.kill("SIGKILL");
  process.setMaxListeners(0).once("exit", kill);
  void exited.then(() => process.off("exit", kill));
  const nextReply = (): Promise<unknown> =>
    new Promise((resolve, reject) => {
      const fail = (cause: unknown): void =>
        reject(
          new Error(`The client of "${assignment.task.kind}" ended with ${child.signalCode ?? cause}; see above.`),
        );
      child.once("exit", fail).once("error", fail);
      child.once("message", ({ reply }: { reply: unknown }) => {
        child.off("exit", fail).off("error", fail);
        resolve(reply);
      });
    });
  await nextReply();
  return {
    ask(name, ...args) {
      child.kill("SIGCONT");
      child.send({ name, args });
      return nextReply() as ReturnType<Requests[typeof name]>;
    },
    freeze: () => void child.kill("SIGSTOP"),
    stop() {
      child.kill();
      return exited;
    },
  };
}
