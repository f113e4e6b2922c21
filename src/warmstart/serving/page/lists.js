// Lists of items, and an answer in words.

import { address } from "./address.js";
import { badge, card, counted, element, isolated, listed, note } from "./dom.js";
import { itemName, titleOf } from "./titles.js";

const MOST_FRIENDS_NAMED = 5;
const BASES = {
  user: "what is stored about the user",
  friends: "the friends",
  history: "the liked items",
  profile: "the profile",
  interests: "the interests",
};
const FALLBACKS = { trending: "lists what is trending", popularity: "falls back on popularity" };

export const why = (...words) => element("p", { class: "why" }, ...words);

export function itemList(entries, describe = () => [], actions = () => []) {
  const row = (entry) => {
    const title = element("a", { class: "title", href: address("item", entry.item) }, isolated(titleOf(entry)));
    return element("li", {}, element("div", {}, title, " ", ...describe(entry)), ...actions(entry));
  };
  return element("ol", { class: "items" }, ...entries.map(row));
}

export function answerCard(answer, query, { marks = () => [], actions } = {}) {
  if (answer.refusal) return card("Recommended", element("p", { class: "notice", role: "alert" }, answer.refusal));
  const describe = (entry) => [
    entry.explored && badge("explored", "explored"),
    ...marks(entry),
    entry.reason && why(...reasonParts(entry.reason)),
  ];
  const unknown = unknownParts(answer).map(([key, ids]) =>
    element("p", { class: "notice" }, `Unknown in ${key}: `, ...listed(ids.map(isolated))),
  );
  return card("Recommended", note(basisInWords(answer, query)), ...unknown, itemList(answer.items, describe, actions));
}

export function answerInWords(answer, query) {
  if (answer.refusal) return "";
  const unknown = unknownParts(answer).map(([key, ids]) => `Unknown in ${key}: ${ids.join(", ")}.`);
  const first = answer.items.slice(0, 1).map((entry) => `First: ${titleOf(entry)}.`);
  return [basisInWords(answer, query), ...unknown, ...first].join(" ");
}

const unknownParts = ({ unknown }) => Object.entries(unknown).filter(([, ids]) => ids.length);

function basisInWords({ items, basis }, query) {
  if (!items.length) return "No item is left to recommend. Loosen the rules, or send more items to POST /events.";
  if (FALLBACKS[basis[0]]) return `The model can use nothing about this person, so it ${FALLBACKS[basis[0]]}.`;
  const named = (keys) => new Intl.ListFormat("en").format(keys.map((key) => BASES[key] ?? key));
  const unused = Object.keys(BASES).filter((key) => query[key] && !basis.includes(key));
  const sentences = [basis.length && `From ${named(basis)}.`, unused.length && `Not from ${named(unused)}.`];
  return sentences.filter(Boolean).join(" ");
}

function reasonParts(reason) {
  const { friend_count: count, circle_count: circle } = reason;
  const who = reason.friends?.slice(0, MOST_FRIENDS_NAMED) ?? [];
  const more = who.length > 0 && count > who.length && ` and ${count - who.length} more`;
  const naming = (words, names, named = isolated) => names.length > 0 && [words, ...listed(names.map(named))];
  return [
    count > 0 && [counted(count, "friend"), ...(naming(": ", who) || []), more],
    circle > 0 && [`${circle} in your friends’ circle`],
    naming("Goes with ", reason.history, itemName),
    naming("Like ", reason.like, itemName),
    naming("Shares ", reason.attributes),
    naming("Fits ", reason.interests),
    naming("Popular among people with ", reason.profile),
    reason.trending && ["Trending"],
    reason.popular && ["Popular"],
    reason.new && ["New"],
  ]
    .filter(Boolean)
    .map((words) => element("span", {}, ...words));
}
