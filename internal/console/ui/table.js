// The cards of a topic's table.

import { apiBase, getOnCluster, getTable, mayWrite, patchTable, path, session } from "./api.js";
import { badge, card, empty, h, live, muted, notice, show, table } from "./dom.js";
import { ago, bytes, cell, count, tableState } from "./format.js";
import { attempt } from "./forms.js";
import { progressPlots } from "./plots.js";

// A preview reads storage, so a busy table is not looked into at each commit.
const contentsPause = 2500;

export function tableCards(topic) {
  const [controls, problem, figures, plots, snippets] = Array.from({ length: 5 }, () => h(".live"));
  const plot = progressPlots();
  const change = (spec) => (event) => attempt(event.target, problem, () => patchTable(topic, spec).then(status.refresh));
  let drawn = { at: Date.now() };
  const status = live(async () => {
    const { spec, status } = await getTable(topic);
    show(controls, statusLines(spec, status, change));
    show(figures, figuresOf(status.progress ?? {}));
    show(plots, plot(status.progress));
    if (!snippets.hasChildNodes()) show(snippets, snippetCard(topic, spec));
    const snapshot = status.progress?.snapshot_id;
    if (snapshot !== drawn.snapshot && Date.now() - drawn.at > contentsPause) {
      drawn = { snapshot, at: Infinity };
      contents.refresh().then(() => (drawn.at = Date.now()));
    }
  }, 1);
  const contents = live(async () => contentCards(await getOnCluster(path`/tarn/v1/tables/${topic}/preview`)), 30);
  return [h("section.card", { "aria-label": "Table" }, controls, status, problem, figures, plots), contents, snippets];
}

function statusLines(spec, status, change) {
  const kind = [...spec.table_formats, status.write_mode].join(" · ").toLowerCase();
  const buttons = spec.suspended
    ? [
        status.bad_record && h("button", { onclick: change({ suspended: false, config: { skip_bad_record: true } }) }, "Skip the record and resume"),
        h("button.primary", { onclick: change({ suspended: false }) }, "Resume"),
      ]
    : h("button.small", { onclick: change({ suspended: true }) }, "Pause");
  return [
    h(".row", h("h2", "Table"), badge(tableState(status.phase, spec.suspended)), h("span.muted.grow", kind), mayWrite() && buttons),
    status.error_message && notice("bad", status.error_message),
    status.failing_table_formats.map((failure) => notice("bad", `${failure.format}: ${failure.error_message}`)),
    status.warnings?.map((warning) => notice("warn", warning.message)),
    status.catalog_sync_statuses.length > 0 && table([
      ["Catalog", (sync) => `${sync.catalog_type} ${sync.catalog_integration_id}`],
      ["Name there", (sync) => `${sync.namespace}.${sync.table_name}`, "mono"],
      ["Sync", (sync) => [badge(sync.sync_status), " ", sync.error_message], "wrap"],
    ], status.catalog_sync_statuses),
  ];
}

function figuresOf(progress) {
  const figures = {
    Rows: count(progress.rows), Lag: count(progress.lag), Files: count(progress.files), Size: bytes(progress.bytes),
    Skipped: count(progress.skipped_records), "Last commit": ago(progress.last_commit_at),
  };
  return h("dl.figures", Object.entries(figures).map(([name, value]) => h("", h("dt", name), h("dd", value))));
}

function contentCards({ columns, rows, files, snapshots }) {
  if (!rows.length) return card("First rows", empty("No rows yet. They appear with the first commit after records reach the topic."));
  // Of Tarn's own columns, those that tell rows apart are enough for a first look.
  const shown = columns.map((column, i) => ({ ...column, i }))
    .filter((column) => !column.metadata || (/(partition|offset|timestamp|rescued)$/.test(column.name) && rows.some((row) => row[column.i] !== null)));
  const title = (column) => h("span", { title: column.type }, column.name);
  return [
    card("First rows", table(shown.map((column) => [title(column), (row) => cell(row[column.i]), "mono"]), rows, "Rows")),
    h(".halves",
      card("Newest files", table([
        ["File", (file) => h("span", { title: file.name }, `…${file.name.slice(-18)}`), "mono"],
        ["Rows", (file) => count(file.rows - file.deleted_rows), "number"], ["Size", (file) => bytes(file.bytes), "number"],
      ], files.slice(0, 5))),
      card("Newest snapshots", table([
        ["Snapshot", (snapshot) => snapshot.id, "mono"], ["Change", (snapshot) => snapshot.summary.operation],
        ["Added", (snapshot) => count(snapshot.summary["added-records"]), "number"], ["When", (snapshot) => ago(snapshot.at), "number.muted"],
      ], snapshots.slice(0, 5)))),
  ];
}

/** The lines leave a gap for the key, so that none is shown or copied. */
function readingLines(topic, spec) {
  const { id, organization, environment } = session.cluster;
  const catalog = apiBase + path`/iceberg/catalog/organizations/${organization}/environments/${environment}`;
  const [python, sql] = [JSON.stringify, (text) => `'${text.replaceAll("'", "''")}'`];
  if (!spec.table_formats.includes("ICEBERG")) {
    return {
      deltalake: `from deltalake import DeltaTable; DeltaTable(${python(spec.storage.table_path)}).to_pyarrow_table()`,
      DuckDB: `FROM delta_scan(${sql(spec.storage.table_path)}) LIMIT 10;`,
      Spark: `spark.read.format("delta").load(${python(spec.storage.table_path)}).show()`,
    };
  }
  const setting = "spark.sql.catalog.tarn";
  return {
    pyiceberg: `from pyiceberg.catalog import load_catalog; load_catalog(uri=${python(catalog)}, token="KEY:SECRET").load_table((${python(id)}, ${python(topic)})).scan(limit=10).to_arrow()`,
    DuckDB: `ATTACH '' AS tarn (TYPE iceberg, ENDPOINT ${sql(catalog)}, TOKEN 'KEY:SECRET'); FROM tarn."${id}"."${topic}" LIMIT 10;`,
    Spark: `spark-sql --conf ${setting}=org.apache.iceberg.spark.SparkCatalog --conf ${setting}.type=rest --conf ${setting}.uri=${catalog} --conf ${setting}.credential=KEY:SECRET -e 'SELECT * FROM tarn.\`${id}\`.\`${topic}\` LIMIT 10'`,
  };
}

function snippetCard(topic, spec) {
  const lines = readingLines(topic, spec);
  const text = h("pre");
  const choose = (reader) => {
    text.textContent = lines[reader];
    copy.textContent = "Copy";
    for (const tab of tabs) tab.ariaPressed = String(tab.textContent === reader);
  };
  const tabs = Object.keys(lines).map((reader) => h("button.small", { onclick: () => choose(reader) }, reader));
  // The clipboard is offered to secure pages only; elsewhere the line is left selected.
  const copy = h("button.small", { onclick: async () => {
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent).then(() => (copy.textContent = "Copied"));
  } });
  choose(Object.keys(lines)[0]);
  return h("section.card", { "aria-label": "Read it" }, h(".row", h("h2", "Read it"), tabs, h("span.grow"), copy), text,
    lines.pyiceberg && muted("Put an API key in place of KEY:SECRET."));
}
