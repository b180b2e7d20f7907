import type { Listing, Query } from "../src/ui/wire.js";
import { get } from "./api.js";
import { button, type Child, element, enable, fill, note } from "./dom.js";

/** A part of the page that shows a list from the server, page by page. It never shows the answer to an earlier question. */
export class Pager<Page extends Listing<unknown>> {
  private readonly body = element("div", "");
  private readonly back = button("", "Previous", () => this.trail.length > 0 && this.load(this.trail.slice(0, -1)));
  private readonly forth = button("", "Next", () => this.next && this.load([...this.trail, this.next]));
  private readonly buttons = element("div", "buttons", this.back, this.forth);
  private query: Query | undefined;
  /** The cursors that led to this page. */
  private trail: Query[] = [];
  private next: Query | undefined;
  private loading = new AbortController();

  constructor(
    parent: HTMLElement,
    private readonly path: string,
    private readonly draw: (page: Page, query: Query) => Child[],
  ) {
    parent.append(this.body, this.buttons);
  }

  /** Asks afresh, and stays on its page if the question is the same. */
  show(query: Query): Promise<void> {
    const isSame = JSON.stringify(query) === JSON.stringify(this.query);
    if (!isSame) this.say("Loading…");
    this.query = query;
    return this.load(isSame ? this.trail : []);
  }

  /** Shows a line in place of the list. */
  say(text: string): void {
    this.loading.abort();
    [this.query, this.trail] = [undefined, []];
    this.body.ariaBusy = null;
    this.buttons.hidden = true;
    fill(this.body, note(text));
  }

  private async load(trail: Query[]): Promise<void> {
    this.loading.abort();
    this.loading = new AbortController();
    const { query = {}, loading } = this;
    const ask = (cursor?: Query): Promise<Page> => get(this.path, { ...query, ...cursor }, loading.signal);
    this.body.ariaBusy = "true";
    try {
      let page = await ask(trail.at(-1));
      while (page.items.length === 0 && page.next) page = await ask(page.next);
      if (loading.signal.aborted) return;
      [this.trail, this.next] = [trail, page.next];
      fill(this.body, ...this.draw(page, query));
    } catch (error) {
      if (loading.signal.aborted) return;
      fill(this.body, element("p", "advice bad", (error as Error).message));
    }
    this.body.ariaBusy = null;
    this.buttons.hidden = this.trail.length === 0 && !this.next;
    enable(this.back, this.trail.length > 0);
    enable(this.forth, this.next !== undefined);
  }
}
