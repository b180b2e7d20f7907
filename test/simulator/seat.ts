import { Client } from "./client.js";
import type { Task } from "./scenario.js";
import type { Workload } from "./workload.js";
import type { World } from "./world.js";

/** Works through the tasks of one client. When its process dies, a new one takes the rest. */
export class Seat {
  client!: Client;
  /** The clients that have gone, running down. */
  readonly wrecks: Promise<void>[] = [];
  private lives = 0;

  constructor(
    private readonly world: World,
    private readonly name: string,
    private readonly tasks: Task[],
    private readonly workload: Workload,
  ) {}

  async work(afterMs: number): Promise<void> {
    for (let downMs: number | undefined = afterMs; downMs !== undefined; downMs = await this.live()) {
      await this.world.time.sleep(downMs);
    }
  }

  /** Gives how long the client stays down, or `undefined` if it saw its tasks through. */
  private async live(): Promise<number | undefined> {
    const { world, tasks } = this;
    const name = this.lives++ === 0 ? this.name : `${this.name}${this.lives}`;
    const client = await new Client(world, name, this.workload).open();
    this.client = client;
    return new Promise((resolve) => {
      const leave = (how: "crash" | "close", downMs: number) => {
        if (!client.gone) this.wrecks.push(client.leave(how));
        resolve(downMs);
      };
      client.link.expose({ leave, cancel: () => {} });
      let running = 0;
      let isWaiting = false;
      const startDue = () => {
        while (tasks[0] && !client.gone && !isWaiting && running < world.settings.loops) {
          const waitMs = tasks[0].atMs - world.time.nowMs;
          if (waitMs > 1e-6) {
            isWaiting = true;
            client.process.after(waitMs, waited);
          } else {
            running++;
            void client.perform(tasks.shift() as Task, leave).then(ended);
          }
        }
        if (running === 0 && !tasks[0]) resolve(undefined);
      };
      const waited = () => {
        isWaiting = false;
        startDue();
      };
      const ended = () => {
        running--;
        startDue();
      };
      startDue();
    });
  }
}
