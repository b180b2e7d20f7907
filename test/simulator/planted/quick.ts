import { plantedBugs } from "./index.js";

/** CI's share: some of each part, which the search finds within a second or two. */
const names = [
  "no conflict check",
  "a reader ignores a lock",
  "pruning starts before the locks are resolved",
  "the collector rolls back a complete async commit",
  "`previous` is not kept",
  "a step overwrites a write above its snapshot",
  "a shared snapshot serves as a name",
  "a member that throws is not undone",
  "a member's get misses the writes of earlier members",
];

export const quickBugs = names.map((name) => {
  const found = plantedBugs.find((bug) => bug.name === name);
  if (!found) throw new Error(`There is no planted bug named "${name}".`);
  return found;
});
