import { plantedBugs } from "./index.js";

/** CI's share: some of each part, which the search finds within a second or two. */
const names = ["no conflict check"];

export const quickBugs = names.map((name) => {
  const found = plantedBugs.find((bug) => bug.name === name);
  if (!found) throw new Error(`There is no planted bug named "${name}".`);
  return found;
});
