export type Child = Node | string | false | null | undefined;

/** Strings become text nodes, so a name from the store is never read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...children);
  return made;
}

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

export function byId<Found extends HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

export function button(className: string, label: string, onClick: () => unknown): HTMLButtonElement {
  const made = element("button", className, label);
  made.addEventListener("click", onClick);
  return made;
}

/** A button with `disabled` would drop the keyboard's focus. */
export function enable(target: HTMLElement, isEnabled: boolean): void {
  target.ariaDisabled = String(!isEnabled);
}

/** A figure with its label on the left. */
export function pair(label: string, value: Child): HTMLElement {
  return element("p", "pair", element("span", "", label), element("b", "", value));
}

export function note(...children: Child[]): HTMLElement {
  return element("p", "note", ...children);
}

export function badge(tone: "" | "good" | "warn" | "bad", text: string): HTMLElement {
  return element("span", `badge ${tone}`, text);
}

export function grid(headers: string[], rows: Child[][]): HTMLTableElement {
  const head = element("tr", "", ...headers.map((header) => element("th", "", header)));
  const cellOf = (child: Child, index: number): HTMLElement => {
    const cell = element("td", "", child);
    cell.dataset.label = headers[index];
    return cell;
  };
  const body = rows.map((row) => element("tr", "", ...row.map(cellOf)));
  return element("table", "", element("thead", "", head), element("tbody", "", ...body));
}
