import type { ObserverOptions, WorkerOptions } from "../index.js";

/** A higher `version` brings back a recipe's observer that was removed. It erases none of the recipe's data. */
export type RecipeWorkerOptions = WorkerOptions & Pick<ObserverOptions, "version">;
