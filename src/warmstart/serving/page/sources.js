// What the two search boxes offer. A choice has an `id`, a `name`, and perhaps a `detail`.

import { get } from "./api.js";
import { counted } from "./dom.js";

const OFFERED = 8;

let usersAreSearchable = true;

export const itemChoice = (entry) => ({ id: entry.item, name: entry.title || entry.item });

export async function findItems(text) {
  if (!text) {
    const { items } = await get("starters", { n: OFFERED });
    return { choices: items.map(itemChoice), note: "Some to start with" };
  }
  const { items } = await get("items", { q: text, n: OFFERED });
  const choices = items.map((entry) => ({ ...itemChoice(entry), detail: counted(entry.score, "user") }));
  return { choices, note: choices.length ? "" : "No item matches." };
}

export async function findFriends(text) {
  const users = await searchUsers(text);
  const choices = users.map((id) => ({ id, name: id }));
  // As the service normalises it, so that it is recognised among an answer's unknown IDs.
  const typed = text.normalize("NFC");
  if (typed && !users.includes(typed)) choices.push({ id: typed, name: typed, detail: "add as typed" });
  return { choices, note: usersAreSearchable ? "" : "User search is off. Type an exact ID." };
}

async function searchUsers(text) {
  try {
    return usersAreSearchable ? (await get("users", { q: text, n: OFFERED })).users : [];
  } catch (error) {
    if (error.status !== 404) throw error;
    usersAreSearchable = false;
    return [];
  }
}
