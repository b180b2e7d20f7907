import type { Writable } from "node:stream";
import { ignore } from "../base/errors.js";
import { printable } from "../base/printable.js";

const chunkLength = 64 * 1024;

/** Standard output. It waits for a slow reader, and throws when the reader has gone or the disk is full. */
export class Output {
  private pending = "";

  constructor(
    private readonly stream: Writable,
    private readonly wantsJson: () => boolean,
    private readonly beforeWrite: () => void,
  ) {
    // Each write's callback is told as well.
    stream.on("error", ignore);
  }

  /** One result: a line of JSON with `--json`, or else the fields of `text` between tabs. */
  line(json: unknown, ...text: string[]): Promise<void> {
    return this.write(`${this.wantsJson() ? printable(JSON.stringify(json)) : text.map(printable).join("\t")}\n`);
  }

  /** Names the fields of the lines below, for people only. */
  async heading(...names: string[]): Promise<void> {
    if (!this.wantsJson()) await this.line(undefined, ...names);
  }

  async write(text: string): Promise<void> {
    this.hold(text);
    if (this.pending.length >= chunkLength) await this.flush();
  }

  hold(text: string): void {
    this.pending += text;
  }

  async flush(): Promise<void> {
    const text = this.pending;
    this.pending = "";
    if (text === "") return;
    this.beforeWrite();
    await new Promise<void>((resolve, reject) =>
      this.stream.write(text, (error) => (error ? reject(error) : resolve())),
    );
  }
}

/** A stored name. One that could be mistaken or not be seen is written as a JSON string. */
export function shown(name: string): string {
  return /^$|^["\s]|\s$/.test(name) || printable(name) !== name ? JSON.stringify(name) : name;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}
