// Shows the view that the address names, and keeps it current.

/** @import { Place, View } from "./parts.js" */
import { changes, known, Refusal, readStatus, signOut } from "./api.js";
import { askForToken } from "./dialogs.js";
import { byId, h, render } from "./dom.js";
import { badge, notice } from "./parts.js";
import * as config from "./views/config.js";
import { events } from "./views/events.js";
import * as incidents from "./views/incidents.js";
import * as nodes from "./views/nodes.js";
import { overview } from "./views/overview.js";
import { report } from "./views/report.js";
import * as runs from "./views/runs.js";
import { length } from "./words.js";

/** Polled, since a stream through a port forward can die without a word, and a stale page must say so. */
const EVERY_MS = 2000;

/** @typedef {(place: Place) => Promise<View>} Viewer */
/** @type {{ path: string, name: string, all: Viewer, one?: Viewer }[]} */
const SECTIONS = [
  { path: "", name: "Overview", all: overview },
  { path: "incidents", name: "Incidents", ...incidents },
  { path: "nodes", name: "Nodes", ...nodes },
  { path: "runs", name: "Runs", ...runs },
  { path: "events", name: "Events", all: events },
  { path: "config", name: "Config", ...config },
  { path: "report", name: "Report", all: report },
];

const view = byId("view");
let turn = 0;
let timer = 0;
let answeredAt = 0;
/** @type {string | undefined} */
let shown;

function locate() {
  const { pathname, searchParams } = new URL(`page:/${location.hash.replace(/^#\/?/, "")}`);
  const [, path = "", id = ""] = pathname.split("/");
  const section = SECTIONS.find((it) => it.path === path);
  return { section, viewer: id ? section?.one : section?.all, place: { id, query: searchParams } };
}

function bar() {
  const { caller, status } = known;
  const tab = (/** @type {(typeof SECTIONS)[number]} */ it) =>
    h("a", { href: `#/${it.path}`, "aria-current": it === locate().section && "page" }, it.name);
  return [
    h("button.skip", { type: "button", onclick: () => view.focus() }, "Skip to the content"),
    h("span.brand", {}, h("img", { src: "page/icon.svg", alt: "" }), "headwarden"),
    h("nav", { "aria-label": "Sections" }, SECTIONS.map(tab)),
    h(
      "div.session",
      {},
      status?.simulated && badge("simulated"),
      status && locate().section?.path && badge(document.body.dataset.stale ? "unknown" : status.health),
      caller.name && h("span.faint", {}, `${caller.name} (${caller.scope})`),
      h(
        "button",
        { type: "button", onclick: caller.name ? signOut : askForToken },
        `Sign ${caller.name ? "out" : "in"}`,
      ),
    ),
  ];
}

/** @returns {Promise<View>} */
async function load() {
  const { viewer, place } = locate();
  try {
    if (!viewer) throw new Refusal(404, "there is no such page");
    return await viewer(place);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const title = error.status === 404 ? "Not found" : "Cannot be shown";
    return { title, content: [h("h1", {}, title), notice("warn", error.message)] };
  }
}

/** @param {View} loaded */
function show({ title, content }) {
  const isNewPlace = shown !== undefined && shown !== location.hash;
  if (isNewPlace) view.replaceChildren();
  render(view, content);
  if (isNewPlace) {
    scrollTo(0, 0);
    view.focus({ preventScroll: true });
  }
  shown = location.hash;
  answeredAt = Date.now();
  const { cluster, health, incidents: open = [] } = known.status ?? {};
  const state = `${cluster ?? "The cluster"} is ${health}`;
  document.title = `${state} · ${title}`;
  render(byId("announcer"), `${state}. Open incidents: ${open.length}.`);
}

/** @param {unknown} error */
function outage(error) {
  const why = error instanceof Refusal ? `The daemon says: ${error.message}.` : "The daemon does not answer.";
  document.title = "No answer · headwarden";
  const age = answeredAt > 0 && ` What is below is ${length((Date.now() - answeredAt) / 1000)} old.`;
  return notice("fail", h("strong", {}, why), h("span", { "aria-live": "off" }, age));
}

async function refresh() {
  const mine = ++turn;
  clearTimeout(timer);
  const [outcome] = await Promise.allSettled([readStatus().then(load)]);
  if (mine !== turn) return;
  const isLive = outcome.status === "fulfilled";
  document.body.dataset.stale = isLive ? "" : "yes";
  if (isLive) show(outcome.value);
  render(byId("outage"), !isLive && outage(outcome.reason));
  render(byId("bar"), bar());
  // A hidden tab still shows the health in its title.
  timer = window.setTimeout(refresh, document.hidden ? 10 * EVERY_MS : EVERY_MS);
}

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
changes.addEventListener("change", refresh);
render(byId("bar"), bar());
refresh();
