// The views of one user and of one item.

import { address, go, queryAddress } from "./address.js";
import { get, orRefusal, recommend } from "./api.js";
import { combobox } from "./combobox.js";
import { $, card, counted, element, isolated, listed, note, number, replace } from "./dom.js";
import { answerCard, answerInWords, itemList } from "./lists.js";
import { findItems, findUsers, searchUsers } from "./sources.js";
import { titleOf } from "./titles.js";

const IS_OFF = "The service runs with --no-user-search, so it shows no user's history.";

const drawing = (cards, summary, degraded) => (output) => {
  replace(output, cards);
  return { summary, degraded };
};
const saying = (words) => drawing([note(words)], words);
const tryLink = (query, words) => element("a", { class: "more", href: queryAddress(query) }, words);

function facts(own, attributes) {
  const named = Object.entries(attributes).map(([name, values]) => [isolated(name), ...listed(values.map(isolated))]);
  const pair = ([name, ...value]) => [element("dt", {}, name), element("dd", {}, ...value)];
  return element("dl", {}, ...[...Object.entries(own), ...named].flatMap(pair));
}

function userFacts({ friend_count: friends, item_count: count, attributes }) {
  return facts({ Friends: number(friends), Items: number(count) }, attributes);
}

function historyCard({ history, item_count: count }) {
  const extent = count > history.length ? `These are ${history.length} of ${counted(count, "item")}. ` : "";
  const empty = "This user has no items yet. Send their interactions to POST /events.";
  return card("History", note(count ? `${extent}The latest is first.` : empty), itemList(history));
}

async function loadUser(id) {
  if (!id) return saying("Search for a user to see their history and their list.");
  const found = await get("user", { id }).catch(orRefusal);
  if (found.refusal && (await searchUsers(""))) return saying(found.refusal);
  const query = { user: id };
  const answer = await recommend(query).catch(orRefusal);
  const about = found.refusal ? note(IS_OFF) : userFacts(found);
  const cards = [card(isolated(found.user ?? id), about, tryLink(query, "Try a query as this user"))];
  cards.push(!found.refusal && historyCard(found), answerCard(answer, query));
  return drawing(cards, `User ${id}. ${answerInWords(answer, query)}`, answer.degraded);
}

async function loadItem(id) {
  if (!id) return saying("Search for an item to see its attributes and the items that are like it.");
  const found = await get("item", { id }).catch(orRefusal);
  if (found.refusal) return saying(found.refusal);
  const { items = [], refusal, degraded } = await get("similar", { item: id, preview: true }).catch(orRefusal);
  const own = { ID: isolated(found.item), Users: number(found.users), "Shown to": counted(found.shown, "user") };
  const about = facts({ ...own, Status: found.retired ? "retired" : "listed" }, found.attributes);
  const empty = "No item is like it yet. Send interactions, or items with attributes, to POST /events.";
  const cards = [
    card(isolated(titleOf(found)), about, tryLink({ history: [found.item] }, "Try a query that likes this item")),
    card("Similar items", note(refusal ?? (items.length ? "The most similar is first." : empty)), itemList(items)),
  ];
  return drawing(cards, `Item ${titleOf(found)}, with ${counted(items.length, "similar item")}.`, degraded);
}

for (const [view, label, placeholder, find] of [
  ["user", "Find a user", "Search by user ID", findUsers],
  ["item", "Find an item", "Search by title or ID", findItems],
]) {
  combobox($(`#find-${view}`), { label, placeholder, find, onChoose: ({ id }) => go(address(view, id)) });
}

export const user = { load: loadUser };
export const item = { load: loadItem };
