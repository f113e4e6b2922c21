// It shows the view that the address names. A view's `load` fetches, and returns a function that draws.

import { address, here } from "./address.js";
import { showFailure, showSuccess, watch } from "./connection.js";
import { $, announce } from "./dom.js";
import { item, user } from "./lookup.js";
import { query } from "./query.js";
import { report } from "./report.js";
import { forgetTitles } from "./titles.js";

const VIEWS = new Map(Object.entries({ query, user, item, report }));

let shown = {};
let newest = 0;

function open(news) {
  const { view, argument } = here();
  shown = VIEWS.has(view) ? { view, argument } : { view: "query", argument: "" };
  for (const name of VIEWS.keys()) {
    $(`#${name}-view`).hidden = name !== shown.view;
    $(`#${name}-link`).ariaCurrent = name === shown.view ? "page" : null;
  }
  // A view's link leads back to where that view was left.
  const link = $(`#${shown.view}-link`);
  link.href = address(shown.view, shown.argument);
  document.title = `${link.textContent} · warmstart`;
  VIEWS.get(shown.view).prepare?.(shown.argument);
  refresh(news);
}

async function refresh(news = "") {
  const [mine, output] = [++newest, $(`#${shown.view}-view .output`)];
  output.ariaBusy = true;
  const draw = await VIEWS.get(shown.view).load(shown.argument).catch((error) => error);
  if (mine !== newest) return;
  output.ariaBusy = false;
  if (draw instanceof Error) {
    // What is there was for another request.
    output.replaceChildren();
    return showFailure(draw);
  }
  showSuccess();
  const { summary, degraded } = draw(output);
  $("#degraded").hidden = !degraded;
  announce([news, summary, degraded && $("#degraded").textContent].filter(Boolean).join(" "));
}

addEventListener("edit", (event) => open(event.detail));
addEventListener("hashchange", () => {
  const before = shown.view;
  open();
  if (shown.view !== before || shown.view !== "query") $(`#${shown.view}-view h2`).focus();
});
open();
watch(async () => {
  forgetTitles();
  VIEWS.get(shown.view).prepare?.(shown.argument);
  await refresh();
  dispatchEvent(new Event("refreshed"));
});
