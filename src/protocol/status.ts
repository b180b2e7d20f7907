/** What a transaction's primary shows. */
export type Primary =
  /** It holds the transaction's write. */
  | "written"
  | "fenced"
  /** No lock, write or fence: the prewrite may be on its way, and the commitTs is taken only after it. */
  | "untouched"
  | "locked"
  /** Locked, and a reader has made sure that its commitTs is still to be taken. */
  | "pushed"
  /** Locked, and its owner has just answered a push. Readers leave it some time to commit. */
  | "sealed"
  /** Locked for an async commit, which has yet to lock some other cell. */
  | "incomplete"
  /** Locked for an async commit, with all its other cells. Its owner may have acknowledged it. */
  | "complete"
  /** Complete, and its owner has had time enough to commit it. */
  | "overdue";

/** `look` disturbs nothing that is alive. `pass` wants to read past it. `force` takes it for dead, as when it has expired. */
export type Intent = "look" | "pass" | "force";

export type Step =
  // The answer.
  | "committed"
  | "rolled-back"
  /** If it commits, it will be above every timestamp that was taken before the question was asked. */
  | "passable"
  /** Alive, and it may be waiting for other locks. */
  | "pending"
  /** It waits for nothing, and will soon have an outcome. */
  | "committing"
  // Something to do, which gives the answer unless the primary has changed meanwhile.
  | "push"
  | "fence"
  | "fence-missing-cell"
  | "pass-if-still-locked"
  | "recover";

/** An async commit is never pushed, since its owner acknowledges without looking at the primary again. */
// biome-ignore format: a table
const steps: Record<Primary, Record<Intent, Step>> = {
  written:    { look: "committed",            pass: "committed",            force: "committed" },
  fenced:     { look: "rolled-back",          pass: "rolled-back",          force: "rolled-back" },
  untouched:  { look: "passable",             pass: "passable",             force: "fence" },
  locked:     { look: "pending",              pass: "push",                 force: "fence" },
  pushed:     { look: "passable",             pass: "passable",             force: "fence" },
  sealed:     { look: "pending",              pass: "pending",              force: "fence" },
  incomplete: { look: "pass-if-still-locked", pass: "pass-if-still-locked", force: "fence-missing-cell" },
  complete:   { look: "committing",           pass: "committing",           force: "recover" },
  overdue:    { look: "recover",              pass: "recover",              force: "recover" },
};

/** What to do about another's transaction. */
export function nextStep(primary: Primary, intent: Intent): Step {
  return steps[primary][intent];
}
