// A search box, and what has been picked with it, as chips.

import { combobox } from "./combobox.js";
import { element, isolated } from "./dom.js";

export function picker(root, find, onChange) {
  const input = root.querySelector("input");
  const chips = root.querySelector(".chips");
  // A Map, since an ID may be `__proto__`.
  const picks = new Map();

  function add({ id, name }) {
    if (picks.has(id)) return;
    const button = element(
      "button",
      { type: "button", title: name },
      element("span", { class: "unseen" }, "Remove "),
      isolated(name),
      element("small", {}),
    );
    const chip = element("li", {}, button);
    button.onclick = () => {
      ((chip.nextSibling ?? chip.previousSibling)?.firstChild ?? input).focus();
      remove(id);
    };
    chips.append(chip);
    picks.set(id, { name, chip });
    onChange(`Added ${name}.`);
  }

  function remove(id) {
    const { name, chip } = picks.get(id);
    chip.remove();
    picks.delete(id);
    onChange(`Removed ${name}.`);
  }

  function markUnknown(ids) {
    for (const [id, { chip }] of picks) {
      chip.classList.toggle("unknown", ids.includes(id));
      chip.querySelector("small").textContent = ids.includes(id) ? "unknown" : "";
    }
  }

  const has = (id) => picks.has(id);
  combobox(root, { find, isPicked: has, onChoose: add });
  return {
    has,
    markUnknown,
    ids: () => [...picks.keys()],
    nameOf: (id) => picks.get(id)?.name ?? id,
    toggle: (choice) => (has(choice.id) ? remove(choice.id) : add(choice)),
    focus: () => input.focus(),
  };
}
