import { get, hasKey, post, useKey } from "./api.js";
import { announce } from "./dom.js";
import { basisInWords, showPersonal, showPopular } from "./lists.js";
import { picker } from "./picker.js";
import { findFriends, findItems } from "./sources.js";

const LENGTH = 10;

const $ = (selector) => document.querySelector(selector);
const friends = picker($("#friends"), keyed(findFriends), refresh);
const liked = picker($("#liked"), keyed(findItems), refresh);
let newest = 0;

async function refresh(change = "") {
  const mine = ++newest;
  const query = { friends: friends.ids(), history: liked.ids(), explain: true, n: LENGTH };
  $("#personal").setAttribute("aria-busy", true);
  const outcome = await Promise.all([
    get("items", { n: LENGTH }),
    // An empty query would count as a fallback in the service's metrics.
    query.friends.length || query.history.length ? post("recommend", query) : null,
  ]).catch((error) => error);
  if (mine !== newest) return;
  $("#personal").setAttribute("aria-busy", false);
  if (outcome.status === 401) askForKey();
  else if (outcome instanceof Error) showProblem(outcome);
  else showAnswers(query, ...outcome, change);
}

function showAnswers(query, popular, personal, change) {
  const resumed = !$("#unlock").hidden || $("#problem").contains(document.activeElement);
  const degraded = popular.degraded || personal?.degraded;
  const summary = personal ? basisInWords(personal, query) : "Pick a friend or an item to get your own list.";
  $("#unlock").hidden = $("#problem").hidden = true;
  $("#demo").hidden = false;
  $("#degraded").hidden = !degraded;
  $("#model").textContent = `Model ${(personal ?? popular).model_id}`;
  $("#personal .note").textContent = summary;
  showPersonal($("#personal"), personal?.items ?? [], liked, popular.items);
  showPopular($("#popular"), popular.items, liked);
  const unknown = personal?.unknown ?? { friends: [], history: [] };
  friends.markUnknown(unknown.friends);
  liked.markUnknown(unknown.history);
  if (resumed) friends.focus();

  const ignored = [...unknown.friends, ...unknown.history.map(liked.nameOf)].join(", ");
  const first = $("#personal .title")?.textContent;
  const news = [ignored && `Unknown: ${ignored}.`, first && `First: ${first}.`, degraded && $("#degraded").textContent];
  announce([change, summary, ...news].filter(Boolean).join(" "));
}

function showProblem(error) {
  $("#problem").hidden = false;
  $("#problem p").textContent = error.message;
  // The last list was for other picks.
  $("#personal .note").textContent = "No list, because the request failed.";
  showPersonal($("#personal"), [], liked, []);
}

// The key can change while the page is open, and a search may be the first to find out.
function keyed(find) {
  return (text) =>
    find(text).catch((error) => {
      if (error.status === 401) askForKey();
      throw error;
    });
}

function askForKey() {
  $("#demo").hidden = $("#problem").hidden = $("#degraded").hidden = true;
  $("#unlock").hidden = false;
  $("#key-note").textContent = hasKey()
    ? "That key was refused."
    : "This service needs its key. The page forgets it when you leave or reload.";
  $("#key").focus();
}

$("#unlock").onsubmit = (event) => {
  event.preventDefault();
  useKey($("#key").value.trim());
  event.target.reset();
  refresh();
};
$("#problem button").onclick = () => refresh();
refresh();
