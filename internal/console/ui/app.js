// Signs in, draws the header, and shows the page that the address names.

import { link, session, signIn, signOut } from "./api.js";
import { empty, h, muted, notice } from "./dom.js";
import { field, form, input, select } from "./forms.js";
import { jobPage, jobsPage } from "./jobs.js";
import { enableTablePage } from "./table_form.js";
import { topicPage } from "./topic.js";
import { newTopicPage, topicsPage } from "./topics.js";
import { viewEditorPage, viewsPage } from "./views.js";

const [header, main] = ["header", "main"].map((tag) => document.querySelector(tag));
const sections = { Topics: "/", Tables: "/tables", Views: "/views", Jobs: "/jobs" };

/** Each page is given the query, then the parts of its path. */
const pages = [
  [/^\/?$/, "Topics", () => topicsPage(false)],
  [/^\/tables$/, "Tables", () => topicsPage(true)],
  [/^\/new-topic$/, "Topics", newTopicPage],
  [/^\/topics\/([^/]+)$/, "Topics", (_, name) => topicPage(name)],
  [/^\/topics\/([^/]+)\/table$/, "Topics", (_, name) => enableTablePage(name)],
  [/^\/views$/, "Views", viewsPage],
  [/^\/view$/, "Views", viewEditorPage],
  [/^\/jobs$/, "Jobs", jobsPage],
  [/^\/jobs\/([^/]+)$/, "Jobs", (_, id) => jobPage(id)],
];

const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Tarn");

function signInPage() {
  const submit = async ({ key }) => {
    if (!/^[!-~]+:[ -~]+$/.test(key.trim())) throw new Error("A key has two parts, KEY:SECRET, with a colon between them.");
    await signIn(key.trim());
    await navigate();
  };
  const key = input("key", { type: "password", required: true, autofocus: true, placeholder: "KEY:SECRET", autocomplete: "current-password" });
  return h(".card.narrow.sign-in", h("h1", brand()),
    form("Sign in", submit, field("API key", key, "tarn dev prints one when it starts. It stays in this tab.")));
}

function drawHeader(section) {
  const clusters = select("cluster", Object.fromEntries(session.clusters.map((c) => [c.id, c.name || c.id])), session.cluster.id);
  clusters.ariaLabel = "Cluster";
  clusters.onchange = () => (location.hash = link(sections[section] ?? "/", { cluster: clusters.value }));
  header.replaceChildren(
    brand(),
    h("nav", Object.entries(sections).map(([name, page]) => h("a", { href: link(page), "aria-current": name === section && "page" }, name))),
    session.clusters.length > 1 ? clusters : muted(session.cluster.id),
    muted(`${session.me.id} · ${session.me.role}`),
    h("button.small", { onclick: signOut }, "Sign out"),
  );
}

async function currentPage() {
  if (session.key && !session.me) {
    await signIn(session.key).catch((error) => (error.status === 401 ? (session.key = null) : Promise.reject(error)));
  }
  if (!session.me) {
    header.replaceChildren();
    return signInPage();
  }
  const [address, search] = location.hash.slice(1).split("?");
  const query = Object.fromEntries(new URLSearchParams(search));
  session.cluster = session.clusters.find((c) => c.id === query.cluster) ?? session.clusters[0];
  if (!session.cluster) return empty("This key may use none of the configured clusters.", h("button", { onclick: signOut }, "Sign out"));
  const [pattern, section, page] = pages.find(([pattern]) => pattern.test(address)) ?? [];
  drawHeader(section);
  if (query.cluster && query.cluster !== session.cluster.id) return empty("This key has no such cluster.", h("a", { href: link("/") }, "See the topics"));
  if (!page) return empty("There is no such page.", h("a", { href: link("/") }, "See the topics"));
  return page(query, ...address.match(pattern).slice(1).map(decodeURIComponent));
}

let latest = 0;

async function navigate() {
  const turn = ++latest;
  const content = await currentPage().catch((error) => [notice("bad", error.message), h(".row", h("button", { onclick: navigate }, "Try again"))]);
  if (turn !== latest) return;
  main.replaceChildren(...h("", content).childNodes);
  document.title = session.me ? `${main.querySelector("h1")?.textContent ?? "Console"} · Tarn` : "Sign in · Tarn";
  scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});
navigate();
