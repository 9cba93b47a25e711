import { h, muted } from "./dom.js";

export const count = (n) => (n === undefined ? muted("–") : Number(n).toLocaleString("en"));
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const cell = (text) => text ?? muted("null");

export function bytes(n) {
  if (n === undefined) return muted("–");
  const power = Math.min(Math.floor(Math.log2(n || 1) / 10), 5);
  return `${(n / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function ago(time) {
  if (!time) return muted("–");
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => seconds >= size) ?? [];
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, size ? `${Math.floor(seconds / size)} ${unit} ago` : "just now");
}

/** "tarn.table.create.v1" reads "table create". */
export const typeName = (type) => type.split(".").slice(1, -1).join(" ").replaceAll("-", " ").replace(/^entity/, "catalog entry");

/** A table that its user paused has no phase of its own in the API. */
export const tableState = (phase, suspended) => (suspended && phase !== "FAILED" ? "paused" : phase);
