export const $ = (selector) => document.querySelector(selector);

// Strings among the children become text nodes, so a title or an ID is never read as HTML.
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

export const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// It is isolated, so that a right-to-left name cannot reorder the words around it.
export const isolated = (name) => element("bdi", {}, name);

export const listed = (parts) => parts.flatMap((part, place) => (place ? [", ", part] : [part]));

export const note = (...words) => element("p", { class: "note" }, ...words);

export const badge = (words, kind = "") => element("span", { class: `badge ${kind}` }, words);

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function card(title, ...children) {
  const heading = element("h3", { tabindex: -1 }, title);
  return element("section", { class: "card", "aria-label": heading.textContent }, heading, ...children);
}

// A wide table scrolls by itself, which the keyboard can do only if it takes the focus.
export function table(label, header, rows) {
  const head = element("tr", {}, ...header.map((name) => element("th", { scope: "col" }, name)));
  const body = rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  const made = element("table", { "aria-label": label }, element("thead", {}, head), element("tbody", {}, ...body));
  return element("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": label }, made);
}

// If the control that had the focus is replaced, the one in its place takes over, or else `fallback`.
export function replace(root, children, fallback) {
  const controls = () => [...root.querySelectorAll("a, button, summary")];
  const focused = controls().indexOf(document.activeElement);
  root.replaceChildren(...children.filter(Boolean));
  if (focused >= 0) (controls()[focused] ?? controls().at(-1) ?? fallback)?.focus({ preventScroll: true });
}

export function announce(text) {
  $("#news").textContent = text;
}
