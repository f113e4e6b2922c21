import { showFailure } from "./connection.js";
import { announce, counted, element, isolated } from "./dom.js";

const TYPING_PAUSE_MS = 100;

function build(root, label, placeholder) {
  const [box, options] = [`${root.id}-box`, `${root.id}-options`];
  const input = element("input", {
    ...{ id: box, role: "combobox", "aria-autocomplete": "list", "aria-expanded": false, "aria-controls": options },
    ...{ placeholder, autocomplete: "off", autocapitalize: "none", spellcheck: false, dir: "auto" },
  });
  const note = element("p", { class: "note" });
  const listbox = element("ul", { id: options, role: "listbox", "aria-label": `${label}: suggestions`, tabindex: -1 });
  const popup = element("div", { class: "popup", hidden: "" }, note, listbox);
  root.prepend(element("label", { for: box }, label), element("div", { class: "box" }, input, popup));
  return { input, popup, note, listbox };
}

export function combobox(root, { label, placeholder, find, isPicked = () => false, onChoose }) {
  const { input, popup, note, listbox } = build(root, label, placeholder);
  let hasFailed = false;
  let choices = [];
  let active = -1;
  // The search whose answer is awaited. The answer to any other is stale.
  let pending = null;

  async function search(pause = 0) {
    const text = input.value.trim();
    const mine = (pending = { entered: false });
    activate(-1);
    await new Promise((resume) => setTimeout(resume, pause));
    if (pending !== mine) return;
    const found = await find(text).catch((error) => ({ choices: [], note: error.message, error }));
    if (pending !== mine) return;
    pending = null;
    hasFailed = Boolean(found.error);
    // Picked matches stay, or Enter on a name typed twice would add its neighbour.
    show(text ? found.choices : found.choices.filter(({ id }) => !isPicked(id)), found.note);
    if (text && choices.length) {
      if (mine.entered) return choose(choices[0]);
      activate(0);
    }
    if (hasFailed) showFailure(found.error);
    announce(`${counted(choices.length, "suggestion")}. ${found.note}`);
  }

  function show(offered, remark) {
    choices = offered;
    note.textContent = remark;
    listbox.replaceChildren(...choices.map(option));
    popup.hidden = !choices.length && !remark;
    input.setAttribute("aria-expanded", choices.length > 0);
    activate(-1);
  }

  function option(choice, place) {
    const detail = isPicked(choice.id) ? "picked" : choice.detail;
    const made = element(
      "li",
      { id: `${listbox.id}-${place}`, role: "option" },
      isolated(choice.name),
      detail && element("small", {}, detail),
    );
    made.onclick = () => choose(choice);
    return made;
  }

  function activate(place) {
    active = place;
    [...listbox.children].forEach((each, at) => each.setAttribute("aria-selected", at === place));
    const current = listbox.children[place];
    if (!current) return input.removeAttribute("aria-activedescendant");
    input.setAttribute("aria-activedescendant", current.id);
    current.scrollIntoView({ block: "nearest" });
  }

  function close() {
    pending = null;
    show([], "");
  }

  function choose(choice) {
    input.value = "";
    close();
    onChoose(choice);
  }

  function move(step) {
    const from = active < 0 && step < 0 ? 0 : active;
    if (choices.length) activate((from + step + choices.length) % choices.length);
    else if (!pending) search();
  }

  function enter() {
    if (active >= 0) return choose(choices[active]);
    // A quick typist's Enter is meant for the matches that have yet to arrive.
    if (!pending) search();
    pending.entered = true;
  }

  function escape() {
    if (popup.hidden) input.value = "";
    close();
  }

  input.oninput = () => search(TYPING_PAUSE_MS);
  input.onclick = () => popup.hidden && search();
  input.onblur = close;
  addEventListener("refreshed", () => hasFailed && !popup.hidden && search());
  input.onkeydown = (event) => {
    const action = { ArrowDown: () => move(1), ArrowUp: () => move(-1), Enter: enter, Escape: escape }[event.key];
    if (!action || event.isComposing) return;
    event.preventDefault();
    action();
  };
  // Otherwise the box loses focus, and the popup closes, before the click lands.
  popup.onmousedown = (event) => event.preventDefault();
}
