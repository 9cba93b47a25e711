import { h, notice, show } from "./dom.js";

export function field(label, control, hint) {
  control.id = `field-${control.name}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(".field", h("label", { for: control.id }, label), control, hint && h("small", { id: `${control.id}-hint` }, hint));
}

export const input = (name, attributes) => h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });

/** Options map each value to its label. */
export function select(name, options, chosen) {
  return h("select", { name }, Object.entries(options).map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
}

export const search = (label, oninput) => input("q", { type: "search", placeholder: label, "aria-label": label, "aria-keyshortcuts": "/", oninput });

/** Runs an action once at a time, and shows its failure in a container. */
export async function attempt(button, problem, action) {
  if (button.ariaBusy === "true") return;
  button.ariaBusy = "true";
  show(problem);
  try {
    await action();
  } catch (error) {
    show(problem, notice("bad", error.message));
  } finally {
    button.ariaBusy = null;
  }
}

/** submit is given the fields' values by name. What it throws is shown, and the fields keep what was typed. */
export function form(verb, submit, fields, ...otherButtons) {
  const [button, problem] = [h("button.primary", verb), h(".live")];
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(button, problem, () => submit(Object.fromEntries(new FormData(event.target))));
  };
  return h("form", { onsubmit }, fields, problem, h(".row", button, otherButtons));
}
