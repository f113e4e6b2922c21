// The personal list and the popular list.

import { counted, element, isolated } from "./dom.js";
import { itemChoice } from "./sources.js";

const MOST_FRIENDS_NAMED = 5;

export function showPopular(section, entries, liked) {
  fill(section, entries, liked, (entry) => [element("p", { class: "why" }, counted(entry.score, "user"))]);
}

export function showPersonal(section, entries, liked, popular) {
  const common = new Set(popular.map((entry) => entry.item));
  fill(section, entries, liked, (entry) => [
    !common.has(entry.item) && element("span", { class: "badge" }, "not in Popular"),
    element("p", { class: "why" }, ...reasonParts(entry.reason, liked)),
  ]);
}

export function basisInWords({ items, basis }, query) {
  if (!items.length) return "No item is left to recommend.";
  if (basis.includes("trending")) return "The model can use none of your picks, so it lists what is trending.";
  if (basis.includes("popularity")) return "The model can use none of your picks, so it falls back on popularity.";
  const kinds = Object.entries({ friends: "friends", history: "liked items" }).filter(([key]) => query[key].length);
  const named = (used) => kinds.filter(([key]) => basis.includes(key) === used).map(([, words]) => words).join(" and ");
  const [used, unused] = [named(true), named(false)];
  return [used && `From your ${used}.`, unused && `Your ${unused} were not used.`].join(" ").trim();
}

function reasonParts({ friend_count: count, friends, history, attributes }, liked) {
  const who = friends?.slice(0, MOST_FRIENDS_NAMED) ?? [];
  const more = who.length > 0 && count > who.length && ` and ${count - who.length} more`;
  return [
    count > 0 && [counted(count, "friend"), who.length > 0 && ": ", ...listed(who), more],
    history.length > 0 && ["Goes with ", ...listed(history.map(liked.nameOf))],
    attributes.length > 0 && ["Shares ", ...listed(attributes)],
  ]
    .filter(Boolean)
    .map((words) => element("span", {}, ...words));
}

const listed = (names) => names.flatMap((name, place) => [place > 0 && ", ", isolated(name)]);

function fill(section, entries, liked, describe) {
  const list = section.querySelector("ol");
  const focused = [...list.children].findIndex((each) => each.contains(document.activeElement));
  list.replaceChildren(...entries.map((entry) => row(itemChoice(entry), describe(entry), liked)));
  if (focused < 0) return;
  // The button that had the focus is gone, so the one in its place takes over.
  const heir = (list.children[focused] ?? list.lastChild)?.querySelector("button") ?? section.querySelector("h2");
  heir.focus({ preventScroll: true });
}

function row(choice, description, liked) {
  const like = element("button", { type: "button", title: "Like", "aria-label": `Like ${choice.name}` });
  like.setAttribute("aria-pressed", liked.has(choice.id));
  like.onclick = () => {
    liked.toggle(choice);
    like.setAttribute("aria-pressed", liked.has(choice.id));
  };
  const title = element("bdi", { class: "title" }, choice.name);
  return element("li", {}, element("div", {}, title, " ", ...description), like);
}
