// Builds pages from elements and text nodes only, so users' text never becomes markup.

const svgTags = new Set(["svg", "polyline", "polygon"]);

/** Makes an element. A selector such as "p.muted" gives its tag and classes; absent attributes and children are skipped. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  for (const name of classes.filter(Boolean)) element.classList.add(name);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...parts.flat(Infinity).filter(isPresent));
  return element;
}

const isPresent = (value) => value !== undefined && value !== null && value !== false;

/** Replaces what a container shows, unless nothing differs, and keeps the reader's focus and scroll positions. */
export function show(container, ...content) {
  const next = container.cloneNode();
  next.append(...h("", content).childNodes);
  if (next.isEqualNode(container)) return;
  const focused = container.contains(document.activeElement) && document.activeElement;
  const scrolled = [...container.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
  container.replaceChildren(...next.childNodes);
  container.querySelectorAll(".scroll").forEach((box, i) => scrolled[i] && box.scrollTo(...scrolled[i]));
  if (!focused) return;
  const identity = (element) => element.getAttribute("href") ?? element.ariaLabel ?? element.textContent;
  const candidates = [...container.querySelectorAll(focused.localName)];
  (candidates.find((element) => identity(element) === identity(focused)) ?? candidates[0])?.focus({ preventScroll: true });
}

/**
 * A part of a page that draws itself now, and again every few seconds while it is in the document.
 * A failure is shown above the last good content. refresh() draws it at once.
 */
export function live(draw, seconds) {
  const [problem, content] = [h(".live"), h(".live")];
  const part = h(".live", problem, content);
  let timer;
  let latest = 0;
  part.refresh = async () => {
    clearTimeout(timer);
    const turn = ++latest;
    try {
      const drawn = await draw();
      if (turn !== latest) return;
      show(content, drawn);
      show(problem);
    } catch (error) {
      if (turn !== latest) return;
      show(problem, notice("bad", error.message));
    }
    if (seconds) timer = setTimeout(tick, seconds * 1000);
  };
  function tick() {
    if (!part.isConnected) return;
    if (document.hidden) timer = setTimeout(tick, 1000);
    else part.refresh();
  }
  part.refresh();
  return part;
}

export function debounce(action, milliseconds) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

export const notice = (tone, ...content) => h(`.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, content);
export const empty = (text, action) => h(".empty", h("p", text), action);
export const muted = (text) => h("span.muted", text);
export const heading = (title, ...tools) => h(".row", h("h1.grow", title), tools);
export const card = (title, ...content) => h("section.card", { "aria-label": title }, h("h2", title), content);
export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));

const tones = {
  good: ["ready", "running", "succeeded", "synced"],
  warn: ["pending", "provisioning", "retrying", "queued", "deleting"],
  bad: ["failed", "missing", "disconnected"],
};

export function badge(state) {
  const word = state.toLowerCase();
  return h(`span.badge.${Object.keys(tones).find((tone) => tones[tone].includes(word)) ?? ""}`, word);
}

/** Columns are [title, cell, classes]. Given a label, the table is a short box that scrolls, also by keyboard. */
export function table(columns, rows, label) {
  const cell = (row, [, content, classes = ""]) => {
    const element = h(`td.${classes}`, content(row));
    if (element.textContent.length > 40) element.title = element.textContent;
    return element;
  };
  const titles = columns.map(([title, , classes = ""]) => h(classes.includes("number") ? "th.number" : "th", { scope: "col" }, title));
  const body = h("table", h("thead", h("tr", titles)), h("tbody", rows.map((row) => h("tr", columns.map((column) => cell(row, column))))));
  return label ? h(".scroll.short", { tabindex: 0, role: "group", "aria-label": label }, body) : h(".scroll", body);
}
