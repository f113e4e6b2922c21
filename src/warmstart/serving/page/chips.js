// The parts of a query, each as a button that removes it.

import { element, replace } from "./dom.js";

// A part has a `name`, a function `remove`, and perhaps an `id`.
export function showChips(root, parts) {
  replace(root.querySelector(".chips"), parts.map(chip), root.querySelector("input"));
}

function chip({ id = "", name, remove }) {
  const hint = element("span", { class: "unseen" }, "Remove ");
  const button = element("button", { type: "button" }, hint, name, element("small", {}));
  button.onclick = () => remove(`Removed ${name.textContent}.`);
  return element("li", { "data-id": id }, button);
}

export function markUnknown(root, ids) {
  for (const each of root.querySelectorAll(".chips li")) {
    const isUnknown = each.classList.toggle("unknown", ids.includes(each.dataset.id));
    each.querySelector("small").textContent = isUnknown ? "unknown" : "";
  }
}
