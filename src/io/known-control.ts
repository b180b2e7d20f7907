import type { Runtime } from "../base/runtime.js";
import { type Control, catalogueOf, decodeControl, emptyCatalogue, firstControl } from "../encoding/control-record.js";
import { controlKey } from "../encoding/keys.js";
import type { Get, StoredRecord } from "../store/contract.js";
import type { Batcher, Trailer } from "./batcher.js";

export const getControl: Get = { kind: "get", ...controlKey };

/** The newest control record that this client has seen. */
export class KnownControl implements Trailer {
  readonly operation = getControl;
  /** Its catalogue may be an earlier one, unless it `isWhole`. */
  latest: Control = { ...firstControl(""), ...emptyCatalogue, revision: "" };
  /** Called when `latest` has been replaced by a newer record. */
  readonly onChange = new Set<() => void>();
  /** When the record last arrived, changed or not, by the steady clock. */
  seenAtMs = -Infinity;
  /** The control record whose catalogue `latest` has. */
  private loaded: Control = this.latest;
  /** Of `latest`. A store that was emptied may give its revisions out again. */
  private bytes: Uint8Array = new Uint8Array();

  constructor(
    private readonly batcher: Batcher,
    private readonly runtime: Runtime,
  ) {}

  get version(): number {
    return this.latest.version;
  }

  get isWhole(): boolean {
    return this.loaded.catalogueId === this.latest.catalogueId;
  }

  /** `knownVersion` is what `version` was before the record was asked for. */
  accept(record: StoredRecord | undefined, knownVersion: number): void {
    const { latest } = this;
    this.seenAtMs = this.runtime.elapsedMs();
    if (record?.revision === latest.revision && Buffer.compare(record.value, this.bytes) === 0) return;
    const control = decodeControl(record);
    if (control.version < knownVersion || (control.identity && latest.identity && control.identity !== latest.identity))
      throw this.batcher.stopAtLoss("The store was emptied, or put back to an older copy, while this client was open");
    if (control.version < latest.version) return;
    this.bytes = Uint8Array.from(record?.value ?? []);
    if (control.catalogueId === undefined) this.loaded = control;
    this.latest = control.catalogueId === undefined ? control : withCatalogueOf(control, latest);
    for (const listener of this.onChange) listener();
  }

  /** Takes the catalogue of a whole control record, so that `latest` is never behind one that a caller was given. */
  learn(control: Control): void {
    if (control.version < this.loaded.version) return;
    this.loaded = control;
    this.latest = withCatalogueOf(this.latest, control);
  }
}

/** A spread would give each a new shape, and V8 would compile every commit's code again after each of the first few. */
function withCatalogueOf(record: Control, catalogue: Control): Control {
  return Object.assign({}, record, catalogueOf(catalogue));
}
