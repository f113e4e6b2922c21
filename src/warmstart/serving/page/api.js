// Every URL is relative, so that the page works under a proxy's path prefix.

const PATIENCE_MS = 30_000;

let key = "";

export function useKey(given) {
  key = given;
}

export const hasKey = () => key !== "";

export const get = (route, parameters) => send(parameters ? `${route}?${new URLSearchParams(parameters)}` : route, {});

// A preview stays out of the report and of the holdout.
export const recommend = (query) =>
  send("recommend?preview=true", {
    method: "POST",
    body: JSON.stringify({ explain: true, ...query }),
    headers: { "Content-Type": "application/json" },
  });

// A refusal is the request's own fault, so sending it again would not help.
export const isRefusal = (error) => [400, 404, 413, 422].includes(error.status);

export function orRefusal(error) {
  if (isRefusal(error)) return { refusal: error.message };
  throw error;
}

async function send(url, options) {
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  if (typeof body?.detail !== "string") throw new Error(`There is no readable answer (HTTP ${response.status}).`);
  throw Object.assign(new Error(`The service says: ${body.detail}`), { status: response.status });
}
