import type { Database } from "../../api/database.js";
import type { Application, ClientView } from "../wire.js";
import { Clients } from "./clients.js";
import { Monitor } from "./monitor.js";
import { Poller } from "./poller.js";

/** The user's store: this client's own events, and what the store shows of the others. */
export class ApplicationMonitor {
  private readonly clients: Poller<ClientView[]>;
  private readonly monitor: Monitor;

  constructor(db: Database) {
    const clients = new Clients(db);
    this.clients = new Poller(() => clients.read());
    this.monitor = new Monitor(
      db,
      (event) => event.client === db.client.name,
      () => this.clients.fresh?.filter(({ isThisProcess }) => !isThisProcess) ?? [],
    );
  }

  view(): Application {
    void this.clients.refresh();
    return { ...this.monitor.view(), clients: this.clients.answer ?? [] };
  }

  close(): Promise<void> {
    return this.monitor.close();
  }
}
