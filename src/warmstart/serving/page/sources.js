// What the search boxes offer. A choice has an `id`, a `name`, and perhaps a `detail`.

import { get } from "./api.js";
import { counted } from "./dom.js";
import { titleOf } from "./titles.js";

const OFFERED = 8;
const INTERESTS = 100;

let interests = [];

const itemChoice = (entry) => ({ id: entry.item, name: titleOf(entry) });

export async function findItems(text) {
  if (!text) {
    const { items } = await get("starters", { n: OFFERED, preview: true });
    return { choices: items.map(itemChoice), note: items.length ? "Some to start with" : "There are no items yet." };
  }
  const { items } = await get("items", { q: text, n: OFFERED });
  const choices = items.map((entry) => ({ ...itemChoice(entry), detail: counted(entry.score, "user") }));
  return { choices, note: choices.length ? "" : "No item matches." };
}

// It gives null if the service runs with --no-user-search.
export async function searchUsers(text) {
  try {
    return (await get("users", { q: text, n: OFFERED })).users;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

export async function findUsers(text) {
  const users = await searchUsers(text);
  const choices = (users ?? []).map((id) => ({ id, name: id }));
  // It is normalised as the service does it, so that it is recognised among an answer's unknown IDs.
  const typed = text.normalize("NFC");
  if (typed && !users?.includes(typed)) choices.push({ id: typed, name: typed, detail: "as typed" });
  if (!users) return { choices, note: "User search is off. Type an exact ID." };
  return { choices, note: choices.length ? "" : "There are no users to offer." };
}

export const interestText = ([attribute, value]) => (attribute ? `${attribute}=${value}` : value);

// A choice also has a `pair` of an attribute and a value. Free words have an empty attribute.
export async function findInterests(text) {
  // They take long to work out, so typing only narrows those that were fetched.
  if (!text || !interests.length) {
    const offered = Object.entries((await get("interests", { n: INTERESTS })).interests);
    interests = offered.flatMap(([attribute, values]) => values.map((value) => [attribute, value]));
  }
  const lowered = text.toLowerCase();
  const matches = interests.filter((pair) => interestText(pair).includes(lowered));
  const exact = matches.filter((pair) => pair[1] === lowered || interestText(pair) === lowered);
  // Enter takes the first, so a word such as "pop" must not turn into "synth-pop".
  const pairs = text ? [...new Set([...exact, ["", text], ...matches])] : matches;
  const choices = pairs.map((pair) => ({ id: interestText(pair), name: pair[1], detail: pair[0] || "as typed", pair }));
  return { choices, note: choices.length ? "" : "There is nothing to offer yet. Type any word." };
}
