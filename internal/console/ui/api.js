// The key lives in this tab's sessionStorage and travels in a header, so no other site's page can send it.

export const apiBase = new URL("..", location.href).href.replace(/\/$/, "");

export const session = {
  key: sessionStorage.getItem("tarn.key"),
  me: null,
  clusters: [],
  cluster: null,
};

export const mayWrite = () => session.me.role !== "reader";

export async function signIn(key) {
  const [me, clusters] = await Promise.all(["me", "clusters"].map((name) => call("GET", `/tarn/v1/${name}`, { key })));
  Object.assign(session, { key, me, clusters: clusters.data });
  sessionStorage.setItem("tarn.key", key);
}

export function signOut() {
  sessionStorage.removeItem("tarn.key");
  Object.assign(session, { key: null, me: null });
  dispatchEvent(new HashChangeEvent("hashchange"));
}

const queryText = (query) => new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();

/** A template tag that escapes the values in a path. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** A link to one of the console's pages, on the same cluster. */
export function link(page, query = {}) {
  const text = queryText({ cluster: !session.cluster.default && session.cluster.id, ...query });
  return `#${page}${text && "?"}${text}`;
}

export async function call(method, route, { query = {}, body, key = session.key } = {}) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  // Without credentials: "omit", a 401 would open the browser's own password dialog.
  const response = await fetch(`${apiBase}${route}?${queryText(query)}`, { method, headers, body: JSON.stringify(body), credentials: "omit", cache: "no-store" })
    .catch(() => Promise.reject(new Error("Tarn is not answering. Check that the API is running.")));
  const reply = await response.json().catch(() => null);
  if (response.ok) return reply;
  if (response.status === 401 && session.me) signOut();
  throw Object.assign(new Error(explain(reply) ?? `The API answered ${response.status}.`), { status: response.status });
}

/** Each vendor's API has its own shape of error. */
function explain(reply) {
  const detail = reply?.errors?.[0]?.detail ?? reply?.error?.message ?? reply?.title ?? reply?.detail ?? reply?.message;
  return Array.isArray(detail) ? detail.map((issue) => issue.msg).join("; ") : (detail?.message ?? detail);
}

export const get = (route, query) => call("GET", route, { query });
export const getOnCluster = (route, query) => get(route, { cluster: session.cluster.id, ...query });

const tables = "/tableflow/v1/tableflow-topics";
const tableScope = () => ({ environment: { id: session.cluster.environment }, kafka_cluster: { id: session.cluster.id } });

export const getTable = (topic) => get(tables + path`/${topic}`, { environment: session.cluster.environment, "spec.kafka_cluster": session.cluster.id });
export const createTable = (spec) => call("POST", tables, { body: { spec: { ...tableScope(), ...spec } } });
export const patchTable = (topic, spec) => call("PATCH", tables + path`/${topic}`, { body: { spec: { ...tableScope(), ...spec } } });
