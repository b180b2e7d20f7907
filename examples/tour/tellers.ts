import { fork } from "node:child_process";
import { once } from "node:events";
import { open, type Store } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { type Bank, transferForever } from "./bank.js";
import { tourOptions } from "./stage.js";

/** A client that moves money until it is killed. */
export interface Teller {
  kill(): void;
  /** Resolves when it is dead, and rejects if it died by itself. */
  readonly ended: Promise<void>;
}

export type StartTeller = (bank: Bank, acknowledge: (id: string) => void) => Teller;

export function tellerProcesses(target: string): StartTeller {
  return (bank, acknowledge) => {
    const child = fork(new URL("./teller-process.ts", import.meta.url), {
      // Where tsx and its settings are found.
      cwd: new URL("../..", import.meta.url),
      execArgv: ["--import", "tsx"],
    });
    child.on("message", acknowledge).send({ target, cwd: process.cwd(), bank });
    const ended = once(child, "close").then(() => {
      if (!child.killed) throw new Error("A teller stopped before it was killed.");
    });
    return { kill: () => child.kill("SIGKILL"), ended };
  };
}

/** No other process can reach a store in memory, so these are clients here that are cut off from it. */
export function tellersInMemory(store: Store): StartTeller {
  return (bank, acknowledge) => {
    const link = faultyStore(store, { faultRate: 1, faults: ["delay"], maxDelayMs: 2 });
    const work = async (): Promise<void> => {
      await using db = await open(link, tourOptions("memory:"));
      await transferForever(db, bank, acknowledge);
    };
    return { kill: link.crash, ended: work().catch((error) => (link.crashed ? undefined : Promise.reject(error))) };
  };
}
