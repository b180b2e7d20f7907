import type { Link } from "../link.js";
import type { Book } from "./book.js";

/** After work that idle workers and watches must hear of, its client moves the counter, unless a fault prevents that. */
export function expectSign(book: Book, link: Link, since: number, after: string, isMoot = () => false): void {
  const { time, settings } = book.world;
  time.quietlyAfter(100 * settings.latencyMs, () => {
    if (link.calmAtMs === -Infinity && (book.movedAt.get(link) ?? 0) <= since && !isMoot())
      book.foul(undefined, `${link.name} gave no sign of change after ${after}`);
  });
}
