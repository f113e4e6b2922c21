// The view that tries a query, and shows its answer beside the popular list.

import { go, queryAddress } from "./address.js";
import { get, orRefusal, recommend } from "./api.js";
import { $, badge, card, counted, element, note, replace } from "./dom.js";
import { addId, edit, idsIn, idsWithout, parse } from "./draft.js";
import { answerCard, answerInWords, itemList, why } from "./lists.js";
import { markUnknownParts, showPerson } from "./person.js";
import { showRules } from "./rules.js";
import { titleOf } from "./titles.js";

const PROMPT = "Pick a user, a friend, an item or an interest to get a list.";
const UNREADABLE = "The query in the address is not a JSON object. Mend it under JSON, or clear it.";
const NO_ITEMS = "There are no items yet. Send items and interactions to POST /events, as the API docs show.";

const json = $("#edit-json textarea");
let prepared;

function prepare(argument) {
  const given = parse(argument);
  showPerson();
  // A refresh must not undo what is being typed.
  if (argument === prepared) return;
  prepared = argument;
  showRules(given ?? {});
  json.value = given ? JSON.stringify(given, null, 2) : argument;
  json.setCustomValidity("");
}

async function load(argument) {
  const given = parse(argument);
  // An empty query would count as a fallback in the service's metrics.
  const asked = given ? Object.keys(given).length > 0 && recommend(given).catch(orRefusal) : { refusal: UNREADABLE };
  const [popular, answer] = await Promise.all([get("items"), asked]);
  return (output) => {
    const common = new Set(popular.items.map((entry) => entry.item));
    const marks = (entry) => [!common.has(entry.item) && badge("not in top 10")];
    const own = answer ? answerCard(answer, given, { marks, actions }) : card("Recommended", note(PROMPT));
    const list = itemList(popular.items, (entry) => [why(counted(entry.score, "user"))], actions);
    const remark = note(common.size ? "The top 10 are the same for everyone." : NO_ITEMS);
    replace(output, [own, card("Popular", remark, list)], $("#query-view h2"));
    markUnknownParts(answer.unknown ?? {});
    return { summary: answer ? answerInWords(answer, given) : PROMPT, degraded: popular.degraded || answer.degraded };
  };
}

const actions = (entry) => [toggle("history", "Like", entry), toggle("dislikes", "Dislike", entry)];

function toggle(key, verb, entry) {
  const [id, name] = [entry.item, titleOf(entry)];
  const button = element("button", { type: "button", class: key, title: verb, "aria-label": `${verb} ${name}` });
  button.ariaPressed = idsIn(key).includes(id);
  button.onclick = () =>
    idsIn(key).includes(id) ? edit({ [key]: idsWithout(key, id) }, `Removed ${name}.`) : addId(key, { id, name });
  return button;
}

json.oninput = () => json.setCustomValidity(parse(json.value) ? "" : 'Give a JSON object, such as {"user": "ann"}.');
$("#edit-json").onsubmit = (event) => {
  event.preventDefault();
  go(queryAddress(parse(json.value) ?? {}));
};
$("#clear").onclick = () => go(queryAddress({}), "Cleared.");

export const query = { prepare, load };
