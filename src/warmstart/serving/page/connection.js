// The key, the notice of a failure, and the recovery from it.

import { get, hasKey, isRefusal, useKey } from "./api.js";
import { $ } from "./dom.js";

const CHECK_MS = 2000;

export function showFailure(error) {
  if (error.status === 401) return askForKey();
  if (isRefusal(error)) return;
  const words = `${error.message} The page will try again by itself.`;
  $("#problem").hidden = false;
  // A screen reader would read the alert out at every attempt.
  if ($("#problem p").textContent !== words) $("#problem p").textContent = words;
}

export function showSuccess() {
  const resumed = !$("#unlock").hidden || $("#problem").contains(document.activeElement);
  $("#unlock").hidden = $("#problem").hidden = true;
  $("#views").hidden = false;
  $("#problem p").textContent = "";
  if (resumed) $("#views > :not([hidden]) h2").focus();
}

function askForKey() {
  $("#views").hidden = $("#problem").hidden = $("#degraded").hidden = true;
  $("#unlock").hidden = false;
  $("#key-note").textContent = hasKey()
    ? "That key was refused."
    : "This service needs its key. The page forgets it when you leave or reload.";
  $("#key").focus();
}

// `refresh` is called once the service answers after a failure, and when its model or its store's state changes.
export async function watch(refresh) {
  $("#problem button").onclick = () => refresh();
  $("#unlock").onsubmit = (event) => {
    event.preventDefault();
    useKey($("#key").value.trim());
    event.target.reset();
    refresh();
  };
  for (let last; ; await new Promise((resume) => setTimeout(resume, CHECK_MS))) {
    if (last && document.hidden) continue;
    const health = await get("health").catch(showFailure);
    if (!health) continue;
    const state = `${health.model_id} ${health.status}`;
    $("#model").textContent = `Model ${health.model_id}`;
    if (!$("#problem").hidden || state !== (last ?? state)) await refresh();
    last = state;
  }
}
