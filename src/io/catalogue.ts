import { randomName } from "../base/runtime.js";
import { type Catalogue, type Control, catalogueOf } from "../encoding/control-record.js";
import { catalogueRow, scanWholeRow } from "../encoding/keys.js";
import { decodeJson, encodeJson } from "../encoding/record.js";
import type { Get } from "../store/contract.js";
import { perClient } from "./client.js";
import type { Session } from "./session.js";

/** The read of the newest catalogue, which all who notice the change in one batch share. */
const lastRead = perClient((): { get?: Get } => ({}));

/** `undefined` if it has been replaced. */
export async function loadCatalogue(session: Session, id: string): Promise<Catalogue | undefined> {
  const last = lastRead(session.client);
  if (last.get?.column !== id) last.get = { kind: "get", row: catalogueRow, column: id };
  const record = await session.share(last.get);
  return record && catalogueOf(decodeJson<Catalogue>(record.value, "catalogue"));
}

/** Gives its id, which starts with the version of the control record that is to name it first. */
export async function saveCatalogue(session: Session, control: Control): Promise<string> {
  const id = `${control.version}-${randomName(session.runtime)}`;
  await session.call({ kind: "put", row: catalogueRow, column: id, value: encodeJson(catalogueOf(control)) });
  return id;
}

/** One that was meant for this version or an earlier one, and is not named now, never will be. */
export async function removeOldCatalogues(session: Session, { version, catalogueId }: Control): Promise<void> {
  for await (const records of session.pages(scanWholeRow(catalogueRow, session.tuning.pageRecords, true))) {
    const old = records.filter(({ column }) => column !== catalogueId && Number.parseInt(column, 10) <= version);
    await Promise.all(old.map((record) => session.remove(record)));
  }
}
