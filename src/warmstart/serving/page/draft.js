// The query in the address. It may have any form, since the service is the one that checks it.

import { go, here, queryAddress } from "./address.js";

export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
export const listOf = (value) => [value ?? []].flat();
export const entriesOf = (value) => (isObject(value) ? Object.entries(value) : []);
export const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const valueAt = (object, name) => new Map(entriesOf(object)).get(name);
export const withValue = (object, name, value) => Object.fromEntries([...entriesOf(object), [name, value]]);
export const without = (object, name) => Object.fromEntries(entriesOf(object).filter(([key]) => key !== name));
export const joined = (values, value) => [...new Set([...listOf(values), value])];

// It gives null for what is not a JSON object.
export function parse(text) {
  try {
    const query = JSON.parse(text.trim() || "{}");
    return isObject(query) ? query : null;
  } catch {
    return null;
  }
}

export const draft = () => (here().view === "query" && parse(here().argument)) || {};

export const idsIn = (key) => listOf(draft()[key]).map(textOf);

// A part that becomes empty is dropped.
export function edit(changes, news) {
  const isEmpty = (value) => value === null || (typeof value === "object" && !Object.keys(value).length);
  const parts = Object.entries({ ...draft(), ...changes });
  const kept = parts.filter(([key, value]) => !(Object.hasOwn(changes, key) && isEmpty(value)));
  go(queryAddress(Object.fromEntries(kept)), news);
}

export const idsWithout = (key, id) => idsIn(key).filter((each) => each !== id);

// An item is never both liked and disliked.
export function addId(key, { id, name }) {
  const opposite = { history: "dislikes", dislikes: "history" }[key];
  edit({ [key]: joined(idsIn(key), id), ...(opposite && { [opposite]: idsWithout(opposite, id) }) }, `Added ${name}.`);
}
