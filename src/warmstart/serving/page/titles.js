// An address or a reason names an item by its ID alone, so its title is looked up.

import { get } from "./api.js";
import { isolated } from "./dom.js";

// It holds a title, or the promise of one. It is a Map, since an ID may be `__proto__`.
const titles = new Map();

export const forgetTitles = () => titles.clear();

export function titleOf({ item, title }) {
  titles.set(item, title || item);
  return title || item;
}

export function itemName(id) {
  if (!titles.has(id)) titles.set(id, get("item", { id }).then(titleOf, () => id));
  const title = titles.get(id);
  if (typeof title === "string") return isolated(title);
  const made = isolated(id);
  title.then((found) => (made.textContent = found));
  return made;
}
