import { createTable, link, path } from "./api.js";
import { h, heading } from "./dom.js";
import { field, form, select } from "./forms.js";

export function enableTablePage(topic) {
  const back = link(path`/topics/${topic}`);
  const submit = async ({ formats, rows, start, errors }) => {
    const config = { start_from: { mode: start }, error_handling: { mode: errors } };
    if (rows === "DEBEZIUM") config.envelope = rows;
    else if (rows) config.write_mode = rows;
    await createTable({ display_name: topic, storage: { kind: "Managed" }, table_formats: formats.split(" "), config });
    location.hash = back;
  };
  const formats = select("formats", { ICEBERG: "Iceberg", "ICEBERG DELTA": "Iceberg and Delta", DELTA: "Delta" });
  formats.autofocus = true;
  return h(".stack.narrow", heading(`Keep ${topic} as a table`), h(".card", form("Enable table", submit, [
    field("Formats", formats, "Both share one set of Parquet files, in Tarn’s warehouse. For a bucket of your own, use the API."),
    field("Rows", select("rows", {
      "": "As the topic’s clean-up policy suggests", APPEND: "One for each record", UPSERT: "The latest of each key", DEBEZIUM: "Follow Debezium’s changes",
    })),
    field("Start from", select("start", { EARLIEST: "The oldest record", LATEST: "New records only" })),
    field("On a bad record", select("errors", { SUSPEND: "Stop until someone resumes it", SKIP: "Leave it out", LOG: "Send it to the topic error_log" })),
  ], h("a.button", { href: back }, "Cancel"))));
}
