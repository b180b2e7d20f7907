import type { Command } from "commander";
import { invalid, messageOf } from "../base/errors.js";
import { type Database, type OpenOptions, open } from "../index.js";
import { exitCode } from "./failure.js";
import type { Host } from "./host.js";
import { Output } from "./output.js";
import { Progress } from "./progress.js";

export const defaultStore = "./percolator-data";

interface GlobalOptions {
  store?: string;
  namespace?: string;
  place?: Record<string, string>;
  json?: boolean;
}

/** What the verbs of one run share. */
export class Context {
  readonly output: Output;
  readonly progress: Progress;
  /** For a verb that prints its result and still fails. */
  exitCode = exitCode.ok;
  private db: Database | undefined;

  constructor(
    readonly host: Host,
    private readonly program: Command,
  ) {
    this.progress = new Progress(host.stderr, () => this.wantsJson);
    this.output = new Output(
      host.stdout,
      () => this.wantsJson,
      () => this.progress.erase(),
    );
  }

  get wantsJson(): boolean {
    return this.program.opts<GlobalOptions>().json === true;
  }

  /** The store that the user named, if any. */
  get target(): string | undefined {
    return this.program.opts<GlobalOptions>().store ?? this.host.env.PERCOLATOR_STORE;
  }

  /** The command never collects unasked, so that a verb that reads changes nothing. */
  async open(
    mode: "existing" | "create",
    hooks: Pick<OpenOptions, "onError" | "beforePlacing"> = {},
  ): Promise<Database> {
    const { namespace, place = placesIn(this.host.env.PERCOLATOR_PLACE) } = this.program.opts<GlobalOptions>();
    this.db = await open(this.target ?? defaultStore, {
      namespace,
      place,
      create: mode === "create",
      retentionMs: Infinity,
      ...hooks,
    }).catch((error: unknown) => {
      const message = messageOf(error);
      if (this.target !== undefined || !/^There is no store in .*percolator-data\.$/s.test(message)) throw error;
      throw invalid(`${message} Name one with --store or PERCOLATOR_STORE.`);
    });
    return this.db;
  }

  async close(): Promise<void> {
    await this.db?.close();
    this.progress.stop();
  }
}

function placesIn(variable: string | undefined): Record<string, string> | undefined {
  try {
    return variable ? JSON.parse(variable) : undefined;
  } catch {
    // The parser's message would quote the text, and so a password.
    throw invalid('PERCOLATOR_PLACE must be a JSON object, as in {"orders":"postgres://db/shop"}.');
  }
}
