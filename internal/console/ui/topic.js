// One topic, with all its faces.

import { get, getOnCluster, link, mayWrite, path, session } from "./api.js";
import { badge, card, empty, facts, h, live, muted, notice, table } from "./dom.js";
import { ago, count, typeName } from "./format.js";
import { tableCards } from "./table.js";

const mainSettings = ["cleanup.policy", "retention.ms", "min.insync.replicas"];
const shownEvents = 12;
const bookkeeping = /^tarn\.(job\.|topic\.found-absent)/;

export async function topicPage(name) {
  const load = async () => (await getOnCluster("/tarn/v1/topics", { name })).data[0];
  const first = await load();
  if (!first) return empty(`There is no topic “${name}”, or this key may not see it.`, h("a", { href: link("/") }, "See the topics"));
  let topic = first;
  const title = live(async () => {
    topic = (await load()) ?? { ...topic, state: "missing", table: undefined };
    if (Boolean(topic.table) !== Boolean(first.table)) dispatchEvent(new HashChangeEvent("hashchange"));
    return [
      h(".row", h("h1", name), badge(topic.state), topic.tags?.map((tag) => h("span.badge", tag))),
      topic.description && h("p.prose.muted", topic.description),
      topic.drift?.length > 0 && notice("warn", `Changed outside Tarn: ${topic.drift.join("; ")}`),
    ];
  }, 2);
  await title.refresh();
  const enable = mayWrite() && h("a.button.primary", { href: link(path`/topics/${name}/table`) }, "Enable table");
  return [
    title,
    h(".split",
      h(".stack", first.table ? tableCards(name) : card("Table", empty("Keep this topic as an Iceberg or Delta table, with each record exactly once.", enable))),
      h(".stack",
        card("Settings", live(() => settings(topic), 10)),
        card("Schema", live(() => schema(topic), 10)),
        card("Views", live(() => views(topic), 2)),
        card("History", live(history(name), 2)))),
  ];
}

async function settings(topic) {
  if (topic.state !== "ready") return muted(`The topic is ${topic.state}.`);
  const configs = (await get(path`/kafka/v3/clusters/${session.cluster.id}/topics/${topic.name}/configs`)).data;
  const shown = configs.filter((config) => mainSettings.includes(config.name) || config.source === "DYNAMIC_TOPIC_CONFIG");
  return facts([["Partitions", count(topic.partitions)], ["Replicas", count(topic.replication_factor)], ...shown.map((config) => [config.name, setting(config)])]);
}

function setting({ name, value }) {
  const hours = value / 3_600_000;
  if (!name.endsWith(".ms") || !(hours >= 1 && hours < 1e6)) return value;
  return [value, muted(` · ${hours < 48 ? `${+hours.toFixed(1)} h` : `${+(hours / 24).toFixed(1)} days`}`)];
}

async function schema(topic) {
  const entry = topic.entry_id && (await get(path`/api/v1/topics/${topic.entry_id}`, { fields: "messageSchema,owners" }));
  const flatten = (fields, prefix) => (fields ?? []).flatMap((f) => [{ ...f, name: prefix + f.name }, ...flatten(f.children, `${prefix}${f.name}.`)]);
  let fields = entry?.messageSchema?.schemaFields ?? [];
  if (fields.length === 1 && fields[0].children) fields = fields[0].children; // the record's own name is no field
  const owners = entry?.owners?.length > 0 && facts([["Owners", entry.owners.map((owner) => owner.displayName || owner.name).join(", ")]]);
  if (!fields.length) return [muted("None is registered or described. A table infers its columns from plain JSON."), owners];
  return [owners, table([
    [`${entry.messageSchema.schemaType} field`, (f) => [h("code", f.name), f.description && h("p.muted", f.description)], "wrap"],
    ["Type", (f) => (f.dataTypeDisplay || f.dataType).toLowerCase(), "muted.wrap"],
  ], flatten(fields, ""), "Fields")];
}

function views(topic) {
  const list = topic.views.map((view) => h(".field",
    h(".row", h("a", { href: link("/view", { name: view.name, vcluster: view.vcluster }) }, view.name), view.vcluster !== "passthrough" && h("span.badge", view.vcluster)),
    h("pre", view.statement)));
  return [
    list.length ? list : muted("A view serves some of this topic’s rows and columns to any Kafka consumer."),
    h(".row", h("a.button.small", { href: link("/view", { source: topic.name }) }, mayWrite() ? "New view" : "Try a statement")),
  ];
}

/** Returns a function that draws the newest events, reading only those that it has not seen. */
function history(name) {
  let events = [];
  let after = "0";
  return async () => {
    for (let more = true; more; ) {
      const page = await getOnCluster("/tarn/v1/events", { resource: name, after, page_size: 1000 });
      after = page.next_page_token ?? page.data.at(-1)?.sequence ?? after;
      more = Boolean(page.next_page_token);
      events = [...events, ...page.data.filter((event) => !bookkeeping.test(event.type) || event.joberror)].slice(-shownEvents);
    }
    return events.length ? h("ol.history", events.toReversed().map(historyItem)) : muted("Nothing has happened yet.");
  };
}

function historyItem(event) {
  const what = typeName(event.type);
  const detail = event.joberror ?? event.data?.message ?? event.data?.failure?.message;
  return h("li", h(".row", h("span.grow", event.job ? h("a", { href: link(path`/jobs/${event.job}`) }, what) : what), muted(ago(event.time))), detail && h("p", { title: detail }, detail));
}
