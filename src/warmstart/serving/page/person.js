// The controls for who is asking: the user, friends, likes, dislikes and interests.

import { markUnknown, showChips } from "./chips.js";
import { combobox } from "./combobox.js";
import { $, isolated } from "./dom.js";
import { addId, draft, edit, entriesOf, idsIn, idsWithout, isObject, listOf, textOf } from "./draft.js";
import { findInterests, findItems, findUsers, interestText } from "./sources.js";
import { itemName } from "./titles.js";

const users = { placeholder: "Search by user ID", find: findUsers, named: isolated };
const items = { placeholder: "Search by title or ID", find: findItems, named: itemName };
const PICKERS = Object.entries({
  user: { ...users, label: "Known user" },
  friends: { ...users, label: "Friends" },
  history: { ...items, label: "Liked items, the oldest first" },
  dislikes: { ...items, label: "Dislikes" },
});

const rootOf = (key) => $(`#pick-${key}`);

function interestPairs() {
  const given = draft().interests;
  const named = entriesOf(isObject(given) ? given : { "": given });
  return named.flatMap(([attribute, values]) => listOf(values).map((value) => [attribute, textOf(value)]));
}

const interestsWithout = (id) => interestPairs().filter((pair) => interestText(pair) !== id);

function setInterests(pairs, news) {
  const valuesOf = (attribute) => pairs.filter(([name]) => name === attribute).map(([, value]) => value);
  const named = Object.fromEntries(pairs.map(([attribute]) => [attribute, valuesOf(attribute)]));
  edit({ interests: pairs.some(([attribute]) => attribute) ? named : valuesOf("") }, news);
}

export function showPerson() {
  for (const [key, { named }] of PICKERS) {
    const remove = (id) => (news) => edit({ [key]: key === "user" ? null : idsWithout(key, id) }, news);
    showChips(rootOf(key), idsIn(key).map((id) => ({ id, name: named(id), remove: remove(id) })));
  }
  const chip = (id) => ({ id, name: isolated(id), remove: (news) => setInterests(interestsWithout(id), news) });
  showChips(rootOf("interests"), interestPairs().map(interestText).map(chip));
}

export function markUnknownParts(unknown) {
  for (const key of [...PICKERS.map(([name]) => name), "interests"]) markUnknown(rootOf(key), unknown[key] ?? []);
}

for (const [key, picker] of PICKERS) {
  combobox(rootOf(key), {
    ...picker,
    isPicked: (id) => idsIn(key).includes(id),
    onChoose: (choice) => (key === "user" ? edit({ user: choice.id }, `Chose ${choice.id}.`) : addId(key, choice)),
  });
}
combobox(rootOf("interests"), {
  label: "Interests",
  placeholder: "Pick a value, or type any word",
  find: findInterests,
  isPicked: (id) => interestPairs().map(interestText).includes(id),
  onChoose: ({ id, pair }) => setInterests([...interestsWithout(id), pair], `Added ${id}.`),
});
