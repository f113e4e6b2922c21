const PATIENCE_MS = 30_000;

let key = "";

export function useKey(given) {
  key = given;
}

export const hasKey = () => key !== "";

export const get = (route, parameters) => send(`${route}?${new URLSearchParams(parameters)}`, {});

export const post = (route, body) =>
  send(route, { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });

async function send(url, options) {
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  // A proxy's error page is not JSON.
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  const detail = typeof body?.detail === "string" ? body.detail : `no readable answer (HTTP ${response.status}).`;
  throw Object.assign(new Error(`The request failed: ${detail}`), { status: response.status });
}
