// The page's state is `#view/argument`. A browser does not send the fragment, so its IDs reach no log.

export const address = (view, argument = "") => `#${view}${argument && `/${encodeURIComponent(argument)}`}`;

export const queryAddress = (query) => address("query", Object.keys(query).length ? JSON.stringify(query) : "");

export function here() {
  const [view, ...rest] = location.hash.slice(1).split("/");
  try {
    return { view, argument: decodeURIComponent(rest.join("/")) };
  } catch {
    return { view, argument: rest.join("/") };
  }
}

// Setting `location.hash` would tell the page only later, and a quick second edit would undo the first.
export function go(to, news = "") {
  if (to !== location.hash) history.pushState(null, "", to);
  dispatchEvent(new CustomEvent("edit", { detail: news }));
}
