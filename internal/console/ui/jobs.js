import { get, link, path } from "./api.js";
import { badge, card, debounce, empty, facts, h, heading, live, muted, notice, table } from "./dom.js";
import { ago, count, typeName } from "./format.js";
import { search, select } from "./forms.js";
import { paged } from "./paged.js";

const states = ["queued", "running", "retrying", "succeeded", "failed", "superseded"];

function resource({ kind, cluster, name }) {
  return ["topic", "table"].includes(kind) ? h("a", { href: link(path`/topics/${name}`, { cluster }) }, name) : name;
}

const lastError = (job) => job.error ?? job.failed_attempts?.at(-1)?.error;

export function jobsPage() {
  const box = search("Find by a resource’s full name", debounce(() => list.restart(), 150));
  const state = select("state", { "": "Any state", ...Object.fromEntries(states.map((name) => [name, name])) });
  Object.assign(state, { ariaLabel: "State", onchange: () => list.restart() });
  const columns = [
    ["Job", (job) => h("a", { href: link(path`/jobs/${job.id}`) }, typeName(job.type))], ["Resource", (job) => resource(job.resource)],
    ["State", (job) => badge(job.state)], ["Last error", lastError, "muted"], ["By", (job) => job.actor, "muted"],
    ["Attempts", (job) => count(job.attempts), "number"], ["Accepted", (job) => ago(job.created_at), "number.muted"],
  ];
  const list = paged(
    (page_token) => get("/tarn/v1/jobs", { name: box.value.trim(), state: state.value, page_size: 50, page_token }),
    (jobs) => (jobs.length ? table(columns, jobs) : empty(box.value || state.value ? "No job matches." : "No jobs yet. Each accepted change becomes one.")), 2);
  return [heading("Jobs", box, state), h(".card", list)];
}

export function jobPage(id) {
  return [heading("Job", h("a", { href: link("/jobs") }, "All jobs")), live(async () => {
    const job = await get(path`/tarn/v1/jobs/${id}`);
    const attempts = job.failed_attempts ?? [];
    return [
      h("section.card",
        h(".row", h("h2", typeName(job.type)), badge(job.state)),
        job.error && notice(job.state === "failed" ? "bad" : "warn", job.error),
        job.state === "queued" && notice("warn", "No worker has taken it yet. It waits for the resource’s earlier jobs, and needs a running worker."),
        facts([
          ["Resource", resource(job.resource)], job.resource.cluster && ["Cluster", job.resource.cluster], ["Id", h("code", job.id)], ["By", job.actor],
          ["Attempts", count(job.attempts)], ["Accepted", ago(job.created_at)], ["Last change", ago(job.updated_at)],
        ])),
      card("Retried attempts", attempts.length
        ? table([["Attempt", (a) => count(a.attempt)], ["When", (a) => ago(a.at), "muted"], ["Error", (a) => a.error, "wrap"]], attempts)
        : muted("None.")),
    ];
  }, 2)];
}
