// Strings among the children become text nodes, so a title or an ID is never read as HTML.
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

// Isolated, so that a right-to-left name cannot reorder the words around it.
export const isolated = (name) => element("bdi", {}, name);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function announce(text) {
  document.querySelector("#news").textContent = text;
}
