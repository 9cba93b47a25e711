import { call, getOnCluster, link, mayWrite, path, session } from "./api.js";
import { badge, debounce, empty, h, heading, muted, table } from "./dom.js";
import { ago, bytes, count, tableState } from "./format.js";
import { field, form, input, search, select } from "./forms.js";
import { paged } from "./paged.js";

const name = ["Topic", (t) => [h("a", { href: link(path`/topics/${t.name}`) }, t.name), t.state !== "ready" && [" ", badge(t.state)]]];
const phase = (t) => (t.table ? badge(tableState(t.table.phase, t.table.suspended)) : muted("–"));
const figure = (title, key, format = count) => [title, (t) => format(t.table?.progress?.[key]), "number"];

const topicColumns = [
  name, ["Description", (t) => t.description, "muted"], ["Table", phase], figure("Rows", "rows"), figure("Lag", "lag"),
  ["Partitions", (t) => count(t.partitions), "number"], ["Views", (t) => count(t.views.length || undefined), "number"],
];
const tableColumns = [
  name, ["Phase", phase], figure("Rows", "rows"), figure("Lag", "lag"), figure("Files", "files"), figure("Size", "bytes", bytes),
  figure("Skipped", "skipped_records"), figure("Last commit", "last_commit_at", ago),
];

export function topicsPage(tablesOnly) {
  const box = search("Search names, descriptions and tags", debounce(() => list.restart(), 150));
  const nothing = () => {
    if (box.value) return empty(`Nothing matches “${box.value}”.`);
    if (tablesOnly) return empty("No tables yet. Open a topic to keep it as an Iceberg or Delta table.", h("a.button", { href: link("/") }, "See the topics"));
    return empty("No topics yet. Make one here; those made elsewhere appear by themselves.");
  };
  const list = paged(
    (page_token) => getOnCluster("/tarn/v1/topics", { q: box.value, has_table: tablesOnly, page_size: 50, page_token }),
    (topics) => (topics.length ? table(tablesOnly ? tableColumns : topicColumns, topics) : nothing()), 2);
  const create = !tablesOnly && mayWrite() && h("a.button.primary", { href: link("/new-topic") }, "New topic");
  return [heading(tablesOnly ? "Tables" : "Topics", box, create), h(".card", list)];
}

export function newTopicPage() {
  const submit = async (values) => {
    const body = { topic_name: values.name.trim(), num_partitions: Number(values.partitions), cleanup_policy: values.cleanup };
    if (values.replicas) body.replication_factor = Number(values.replicas);
    if (values.days) body.retention_ms = Math.round(values.days * 86_400_000);
    await call("POST", "/topics", { query: { cluster: session.cluster.id }, body });
    location.hash = link(path`/topics/${body.topic_name}`);
  };
  return h(".stack.narrow", heading("New topic"), h(".card", form("Create topic", submit, [
    field("Name", input("name", { required: true, autofocus: true }), "Letters, digits, dots, dashes and underscores."),
    h(".halves",
      field("Partitions", input("partitions", { type: "number", min: 1, value: 3, required: true })),
      field("Replicas", input("replicas", { type: "number", min: 1, placeholder: "Cluster default" })),
      field("Clean-up", select("cleanup", { delete: "Delete old records", compact: "Keep each key’s latest" })),
      field("Retention in days", input("days", { type: "number", min: 0.001, step: "any", placeholder: "Cluster default" }))),
  ], h("a.button", { href: link("/") }, "Cancel"))));
}
