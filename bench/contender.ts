import { type ClientProcess, startClient } from "./client-process.js";
import type { Comparison, Side } from "./comparisons.js";
import { type Server, startServer } from "./servers.js";
import { sum } from "./statistics.js";

export interface Settings {
  readonly buildFolder: string;
  readonly seconds: number;
  readonly rounds: number;
  readonly rows: number;
  readonly profile: boolean;
}

/** What one side did in one round. */
export interface Round {
  readonly latenciesMs: Float32Array;
  readonly elapsedMs: number;
  readonly clientCpuUs: number;
  readonly serverCpuUs: number | undefined;
}

/** One side of a comparison, with a server and client processes of its own. */
export class Contender {
  readonly rounds: Round[] = [];
  private readonly clients: ClientProcess[] = [];

  private constructor(
    readonly label: string,
    readonly rows: number,
    readonly server: Server,
  ) {}

  static async start(
    side: Side,
    shape: Pick<Comparison, "loops" | "processes">,
    settings: Settings,
  ): Promise<Contender> {
    const { loops = 64, processes = 1 } = shape;
    const rows = side.rows?.(settings.rows) ?? settings.rows;
    const contender = new Contender(side.label, rows, await startServer(side.server));
    const { url, place } = contender.server;
    const assignment = { task: side.task, url, place, rows, loops: loops / processes };
    while (contender.clients.length < processes) {
      contender.clients.push(await startClient(settings.buildFolder, assignment));
    }
    return contender;
  }

  private get first(): ClientProcess {
    return this.clients[0] as ClientProcess;
  }

  async load(): Promise<void> {
    await this.first.ask("load");
    await this.server.quiet?.();
  }

  /** Runs one round, and checks what it left in the store. */
  async run(seconds: number): Promise<Round> {
    const cpuBeforeUs = this.server.cpuUs();
    const laps = await Promise.all(this.clients.map((client) => client.ask("run", seconds)));
    await this.server.quiet?.();
    const serverCpuUs = cpuBeforeUs === undefined ? undefined : (this.server.cpuUs() as number) - cpuBeforeUs;
    await this.first.ask("check", sum(await Promise.all(this.clients.map((client) => client.ask("tally")))));
    for (const client of this.clients) client.freeze();
    return {
      latenciesMs: Float32Array.from(laps.flatMap((lap) => [...lap.latenciesMs])),
      elapsedMs: Math.max(...laps.map((lap) => lap.elapsedMs)),
      clientCpuUs: sum(laps.map((lap) => lap.cpuUs)),
      serverCpuUs,
    };
  }

  /** Only after the last round: a forced collection also throws away optimised code. */
  liveHeapBytes(): Promise<number> {
    return this.first.ask("liveHeapBytes");
  }

  /** A round of its own, so that the profiler slows none that counts. */
  async profile(seconds: number, path: string): Promise<void> {
    const others = this.clients.slice(1).map((client) => client.ask("run", seconds));
    await Promise.all([this.first.ask("profile", seconds, path), ...others]);
  }

  async stop(): Promise<void> {
    for (const client of this.clients) {
      await client.ask("close");
      await client.stop();
    }
    await this.server.stop();
  }
}
