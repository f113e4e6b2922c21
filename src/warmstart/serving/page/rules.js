// The controls that name attributes, which are the profile and the rules, and the settings of the list.

import { get } from "./api.js";
import { showChips } from "./chips.js";
import { $, element, isolated } from "./dom.js";
import { draft, edit, entriesOf, isObject, joined, listOf, textOf, valueAt, without, withValue } from "./draft.js";

const TESTS = { is: "is", not: "is not", min: "is at least", max: "is at most" };
const settings = [...document.querySelectorAll("#settings input")];

// The service takes either values, or a range and `not`, so one kind replaces the other.
function withCondition(where, { attribute, test = "is", value }) {
  const old = valueAt(where, attribute);
  if (test === "is") return withValue(where, attribute, joined(isObject(old) ? [] : old, value));
  const excluded = listOf(valueAt(old, "not")).filter((each) => !isObject(each));
  return withValue(where, attribute, withValue(old, test, test === "not" ? joined(excluded, value) : value));
}

function conditionInWords([attribute, condition]) {
  const tests = isObject(condition) ? entriesOf(condition) : [["is", condition]];
  const inWords = ([test, values]) => `${valueAt(TESTS, test) ?? test} ${listOf(values).map(textOf).join(" or ")}`;
  return `${attribute} ${tests.map(inWords).join(" and ")}`;
}

const byAttribute = (inWords) => (given) => entriesOf(given).map((each) => [inWords(each), without(given, each[0])]);
const boostInWords = (rule) => `${entriesOf(rule?.where).map(conditionInWords).join(" and ")} (× ${textOf(rule?.by)})`;

// `add` makes a key's new value from a form. `parts` gives each part in words, with the value that lacks it.
const EDITORS = Object.entries({
  profile: { add: withCondition, parts: byAttribute(conditionInWords) },
  where: { add: withCondition, parts: byAttribute(conditionInWords) },
  boost: {
    add: (given, fields) => [...listOf(given), { where: withCondition({}, fields), by: Number(fields.by) }],
    parts: (given) => listOf(given).map((rule, place, all) => [boostInWords(rule), all.toSpliced(place, 1)]),
  },
  at_most: {
    add: (given, { attribute, count }) => withValue(given, attribute, Number(count)),
    parts: byAttribute(([attribute, count]) => `at most ${textOf(count)} per ${attribute}`),
  },
});

export function showRules(query) {
  for (const [key, { parts }] of EDITORS) {
    const chip = ([words, rest]) => ({ name: isolated(words), remove: (news) => edit({ [key]: rest }, news) });
    showChips($(`#edit-${key}`), parts(query[key]).map(chip));
    if (key in query) $(`#edit-${key}`).closest("details").open = true;
  }
  for (const input of settings) {
    if (input.type === "checkbox") input.checked = query[input.name] === true;
    else input.value = textOf(query[input.name] ?? "");
    if (input.name in query) input.closest("details").open = true;
  }
}

async function offerAttributes() {
  // The names are only suggestions, so the forms work without them.
  const model = await get("model").catch(() => ({}));
  for (const key of ["attributes", "user_attributes"]) {
    $(`#${key}`).replaceChildren(...(model[key] ?? []).map((value) => element("option", { value })));
  }
}

for (const [key, { add }] of EDITORS) {
  const form = $(`#edit-${key}`);
  form.elements.test?.append(...Object.entries(TESTS).map(([value, words]) => element("option", { value }, words)));
  form.closest("details").ontoggle = (event) => event.target.open && offerAttributes();
  form.onsubmit = (event) => {
    event.preventDefault();
    const fields = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
    form.reset();
    edit({ [key]: add(draft()[key], fields) }, "Added.");
  };
}
for (const input of settings) {
  const value = () => (input.type === "checkbox" ? input.checked || null : input.value ? Number(input.value) : null);
  input.onchange = () => edit({ [input.name]: value() });
}
