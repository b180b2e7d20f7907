import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "percolator-kv";
import { type Embed, retrievalObservers } from "./observers.js";
import { query } from "./query.js";
import { documents } from "./tables.js";

/** Stands in for a model: it counts words, slowly. Put your provider's call here. */
const embed: Embed = async (text) => {
  await sleep(200);
  const vector = new Float32Array(256);
  for (const word of text.toLowerCase().match(/\p{L}+/gu) ?? []) {
    const at = createHash("sha256").update(word).digest().readUInt8();
    vector[at] = (vector[at] ?? 0) + 1;
  }
  return vector;
};

await using db = await open("memory:");
await db.startWorker(
  retrievalObservers((text) => {
    console.log(`  embedding: ${text}`);
    return embed(text);
  }),
);

const question = "How many days do refunds take?";

async function ask(): Promise<void> {
  const [match] = await query(db, embed, question, 1);
  console.log(`  ${question} Best match: ${match?.text} (${match?.document})`);
}

console.log("Adding two documents");
await db.transaction((tx) => {
  tx.set(documents, "returns", "text", "Refunds take 14 days.\n\nKeep your receipt.");
  tx.set(documents, "shipping", "text", "Parcels leave within two days.");
});
await db.settled();
await ask();

console.log("Editing one paragraph");
await db.transaction((tx) => tx.set(documents, "returns", "text", "Refunds take 5 days.\n\nKeep your receipt."));
await db.settled();
await ask();

console.log("Deleting that document");
await db.transaction((tx) => tx.delete(documents, "returns", "text"));
await db.settled();
await ask();
