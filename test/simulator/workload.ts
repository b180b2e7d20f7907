import { Additions } from "./additions.js";
import { Backups } from "./backups.js";
import { Deliveries } from "./deliveries.js";
import { Excuses } from "./excuses.js";
import { IndexedRows } from "./indexed-rows.js";
import { Loans } from "./loans.js";
import { Observers } from "./observers.js";
import { People } from "./people.js";
import { Places } from "./places.js";
import { Watches } from "./watches.js";
import type { World } from "./world.js";

/** The parts of the simulated application. Each makes some of the public calls, and judges what they give. */
export class Workload {
  readonly observers: Observers;
  readonly counter: Additions;
  readonly outbox: Deliveries;
  readonly people: People;
  readonly indexed: IndexedRows;
  readonly backups: Backups;
  readonly places: Places;
  readonly excuses: Excuses;
  readonly loans: Loans;
  readonly watches: Watches;

  constructor(world: World) {
    this.observers = new Observers(world);
    this.counter = new Additions(world);
    this.outbox = new Deliveries(world);
    this.people = new People(world);
    this.indexed = new IndexedRows(world);
    this.backups = new Backups(world, this.observers);
    this.places = new Places(world);
    this.excuses = new Excuses(world);
    this.loans = new Loans(world);
    this.watches = new Watches(world);
  }
}
