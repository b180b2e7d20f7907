import { ignore } from "../base/errors.js";

/** With one page at a time, a few dozen writers would outrun the collector. */
const pagesAtOnce = 8;

/** Works on each page as it comes, without waiting for the work on those before it. */
export async function pipeline<Page>(
  pages: AsyncIterable<Page> | Iterable<Page>,
  work: (page: Page) => Promise<unknown>,
): Promise<void> {
  const underWay: Promise<unknown>[] = [];
  for await (const page of pages) {
    const working = work(page);
    working.catch(ignore);
    if (underWay.push(working) === pagesAtOnce) await underWay.shift();
  }
  await Promise.all(underWay);
}
