/** @import { Advice, Event, Incident, Run } from "headwarden" */
/** @import { Page, Place, View } from "../parts.js" */
import { get } from "../api.js";
import { action, REASON } from "../dialogs.js";
import { h } from "../dom.js";
import {
  ago,
  badge,
  command,
  facts,
  link,
  linkOut,
  nothing,
  notice,
  now,
  pager,
  quote,
  section,
  table,
  timeline,
  withheld,
} from "../parts.js";
import { plan } from "../plan.js";
import { count, naturally, number, span } from "../words.js";

const NODES_NAMED = 48;

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function all(place) {
  /** @type {Page<Incident>} */
  const page = await get("incidents", { state: "all", cursor: place.query.get("cursor") });
  const list = table(
    page.items,
    {
      Id: (it) => link("incident", it.id),
      Severity: (it) => badge(it.severity),
      State: (it) => badge(it.resolution ?? it.state),
      Began: (it) => ago(it.since),
      Cause: (it) => h("code", {}, it.cause),
      Summary: (it) => it.summary,
    },
    "There has been none.",
  );
  return { title: "Incidents", content: [h("h1", {}, "Incidents"), list, pager(page, place)] };
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function one({ id }) {
  /** @type {Incident} */
  const incident = await get(`incidents/${id}`);
  /** @type {Page<Run>} */
  const { items: runs } = await get("runs", { incident: incident.id, limit: "5" });
  /** @type {Page<Event>[]} */
  const pages = await Promise.all([incident, ...runs].map((it) => get("events", { subject: it.id })));
  const events = pages.flatMap((page) => page.items).sort((a, b) => naturally(b.id, a.id));
  const { evidence, advice, held_back, runbook, notes = [] } = incident;
  const decisions = Object.entries({
    "Taken on": incident.acknowledgement,
    Silenced: incident.silence,
    Dismissed: incident.dismissal,
  }).map(([what, it]) => it && h("div.card", {}, facts(`${what} by ${it.by}`, ago(it.at)), it.text));

  const story = [
    section(
      "Evidence",
      withheld("the evidence") || (evidence.length ? evidence.map(quote) : nothing("None was captured.")),
    ),
    affected(incident),
    decisions.some(Boolean) && section("Decisions", decisions),
    notes.length > 0 &&
      section(
        "Notes",
        notes.map(({ by, at, text }) => h("div.card", {}, facts(by, ago(at)), text ?? withheld("it"))),
      ),
    section("Timeline", timeline(events, "Nothing is on record.")),
  ];
  const remedy = [
    runs.length > 0 && section("Plan", runs.map(plan)),
    held_back && notice("warn", `${runbook} is held back: ${held_back}.`),
    advice.length > 0 && section("What to do", h("ul.card.advice", {}, advice.map(tip))),
  ];
  const content = [
    h("h1", {}, badge(incident.resolution ?? incident.severity), " ", incident.summary),
    h("div.spread", {}, about(incident), care(incident)),
    h("div.columns", {}, h("div", {}, story), h("div", {}, remedy)),
  ];
  return { title: incident.id, content };
}

/** @param {Incident} incident */
export function about({ id, cause, since, nodes, owner, pages_at, resolved_at, acknowledged_by, silenced_until }) {
  const isAhead = (/** @type {string} */ time) => Date.parse(time) > Date.parse(now());
  return facts(
    id,
    h("code", {}, cause),
    ["began ", ago(since)],
    resolved_at && `lasted ${span(since, resolved_at)}`,
    nodes.length > 1 ? count(nodes.length, "node") : nodes[0],
    pages_at && isAhead(pages_at) && `pages in ${span(now(), pages_at)}`,
    owner === "hyperpod" && "HyperPod is on it",
    acknowledged_by && `taken on by ${acknowledged_by}`,
    silenced_until && isAhead(silenced_until) && `silenced for ${span(now(), silenced_until)}`,
  );
}

/** @param {Incident} incident */
function affected({ nodes, instances, affected: parts = [] }) {
  const names = [...(nodes.length ? nodes : instances)].sort(naturally);
  const links = names.slice(0, NODES_NAMED).map((name) => link("node", name));
  const more = names.length - links.length;
  const stories = parts
    .slice(0, NODES_NAMED)
    .map((it) =>
      facts(
        it.nodes,
        ["since ", ago(it.since)],
        it.times > 1 && `${it.times} times`,
        it.cleared_at && ["left it ", ago(it.cleared_at)],
        it.acknowledged && "taken on",
        it.dismissed && "dismissed",
        it.silenced_until && "silenced",
        ...Object.entries(it.served).map(([runbook, run]) => [`${runbook} in `, link("run", run)]),
      ),
    );
  return links.length > 0 && section("Nodes", facts(...links, more > 0 && `and ${number(more)} more`), stories);
}

/** @param {Advice} advice */
function tip({ text, command: line, link: url, snippet }) {
  return h("li", {}, text, " ", linkOut(url, "Open"), line && command(line), quote(snippet));
}

/** @param {Incident} incident */
function care({ id, state }) {
  /** @type {(path: string, verb: string, title: string, ...fields: (typeof REASON)[]) => HTMLElement} */
  const button = (path, verb, title, ...fields) => action("button", `incidents/${id}/${path}`, { verb, title, fields });
  const duration = { name: "for", label: "For how long", value: "2h", required: true };
  const text = { name: "text", label: "Note", required: true };
  return h(
    "div.actions",
    {},
    button("notes", "Add note", `A note on ${id}, for whoever looks next`, text),
    state === "open" && [
      button("ack", "Take on", `Take on ${id}? Nothing more is sent unless it gets worse or gains a node.`, REASON),
      button("silence", "Silence", `Send nothing of ${id} for a while?`, duration, REASON),
      button("dismiss", "Dismiss", `End ${id}, because it needs no action?`, REASON),
    ],
  );
}
