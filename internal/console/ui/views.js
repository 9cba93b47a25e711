import { call, get, link, mayWrite, session } from "./api.js";
import { card, debounce, empty, h, heading, live, muted, table } from "./dom.js";
import { cell, count, plural } from "./format.js";
import { attempt, field, form, input, search, select } from "./forms.js";

const route = "/gateway/v2/topic-view";

export function viewsPage() {
  const box = search("Search names and statements", debounce(() => list.refresh(), 150));
  const list = live(async () => {
    const words = box.value.toLowerCase().split(/\s+/);
    const text = ({ metadata, spec }) => `${metadata.name} ${metadata.vCluster} ${spec.transformation.statement}`.toLowerCase();
    const views = (await get(route)).filter((view) => words.every((word) => text(view).includes(word)));
    if (!views.length) return empty(box.value ? `Nothing matches “${box.value}”.` : "No views yet. A view is a SELECT over a topic that any Kafka consumer can read.");
    return table([
      ["View", ({ metadata }) => h("a", { href: link("/view", { name: metadata.name, vcluster: metadata.vCluster }) }, metadata.name)],
      ["Virtual cluster", (view) => view.metadata.vCluster], ["Statement", (view) => view.spec.transformation.statement, "mono.wrap"],
      ["Bad records", (view) => (view.spec.onError.type === "DROP" ? "left out" : "fail the fetch"), "muted"],
    ], views);
  }, 5);
  return [heading("Views", box, mayWrite() && h("a.button.primary", { href: link("/view") }, "New view")), h(".card", list)];
}

export async function viewEditorPage({ name, vcluster, source }) {
  const [stored] = name ? await get(route, { name, vcluster, showDefaults: true }) : [];
  if (name && !stored) return empty(`There is no view “${name}”.`, h("a", { href: link("/views") }, "See the views"));
  const cluster = stored?.spec.physicalCluster ?? session.cluster.id;
  const chosenRegistry = stored ? (stored.spec.schemaRegistryConnectionName ?? "") : (session.cluster.registry ?? "");
  const registries = [chosenRegistry, ...session.clusters.map((c) => c.registry)].filter(Boolean);

  const statement = h("textarea", { name: "statement", rows: 8, required: true, autofocus: true, spellcheck: "false", placeholder: "SELECT id, total FROM orders WHERE total > 100" },
    stored?.spec.transformation.statement ?? (source && `SELECT *\nFROM "${source}"\n`));
  const registry = select("registry", { "": "None: plain JSON only", ...Object.fromEntries(registries.map((r) => [r, r])) }, chosenRegistry);
  const preview = live(async () => {
    if (!statement.value.trim()) return empty("Write a statement to see what it makes of the topic’s newest records.");
    const body = { statement: statement.value, cluster, registry: registry.value };
    return previewOf(await call("POST", "/tarn/v1/views/preview", { body }));
  });
  statement.oninput = registry.onchange = debounce(preview.refresh, 250);

  const submit = async (values) => {
    const body = {
      kind: "TopicView", apiVersion: "gateway/v2", metadata: { name: values.name.trim(), vCluster: values.vcluster.trim() },
      spec: {
        transformation: { type: stored?.spec.transformation.type ?? "sql", statement: values.statement },
        onError: { type: values.errors }, physicalCluster: cluster, schemaRegistryConnectionName: values.registry,
      },
    };
    // The API's PUT would replace another view of this name.
    if (!stored && (await call("PUT", route, { query: { dryMode: true }, body })).upsertResult !== "Created") {
      throw new Error(`There is already a view “${body.metadata.name}”. Choose another name, or open that one.`);
    }
    await call("PUT", route, { body });
    location.hash = link("/views");
  };
  const problem = h(".live");
  const remove = (event) => attempt(event.target, problem, async () => {
    if (!confirm(`Delete the view “${name}”? Its consumers stop, and their offsets are dropped.`)) return;
    await call("DELETE", route, { body: stored.metadata });
    location.hash = link("/views");
  });
  const sqlFields = [
    field("Statement", statement, "Nested fields as a.b, and record.key, record.header.NAME or record.timestamp."),
    field("Schema registry", registry),
  ];
  const editor = !mayWrite() ? sqlFields : form("Save view", submit, [
    sqlFields,
    h(".halves",
      field("Name", input("name", { required: true, value: name, readonly: Boolean(stored) })),
      field("Virtual cluster", input("vcluster", { value: stored?.metadata.vCluster ?? "passthrough", readonly: Boolean(stored) }))),
    field("On a bad record", select("errors", { DROP: "Leave it out", FAIL_FETCH: "Stop consumers with an error" }, stored?.spec.onError.type)),
  ], [h("a.button", { href: link("/views") }, "Cancel"), h("span.grow"), stored && h("button", { type: "button", onclick: remove }, "Delete")]);
  return [heading(name ?? "New view"), h(".editor", h(".card", editor, problem), card("Preview", preview))];
}

function previewOf({ sampled, kept, failed, records }) {
  if (!sampled) return empty("The statement is valid, but the topic has no records to try it on.");
  return [
    h("p", { role: "status" }, `Keeps ${count(kept)} of the newest ${plural(sampled, "record")}.`, failed > 0 && h("span.bad", ` ${count(failed)} cannot be evaluated.`)),
    records.length > 0 && table([
      ["Record", (r) => muted(`${r.partition}/${r.offset}`), "mono"],
      ...(records.some((r) => r.key !== null) ? [["Key", (r) => cell(r.key), "mono"]] : []),
      ["Value", (r) => (r.error ? h("span.bad", r.error) : cell(r.value)), "mono.wrap"],
    ], records),
  ];
}
