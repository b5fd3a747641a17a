/** @import { Event, LikeNodes, NodeInFull, NodeMap } from "headwarden" */
/** @import { Child } from "../dom.js" */
/** @import { Page, Place, View } from "../parts.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { kindOf, nodeMap } from "../map.js";
import {
  address,
  ago,
  badge,
  command,
  HOLDERS,
  link,
  linkOut,
  nothing,
  notice,
  pager,
  section,
  table,
  timeline,
  withheld,
} from "../parts.js";
import { probe, tested } from "../probes.js";

/** @returns {Promise<View>} */
export async function all() {
  /** @type {NodeMap} */
  const map = await get("node-map");
  const out = map.rows.filter((row) => !row.in_service).sort((a, b) => b.count - a.count);
  const names = (/** @type {LikeNodes} */ it) =>
    it.count > 1 ? h("span.hosts", {}, it.nodes) : link("node", it.nodes);
  const list = table(
    out,
    {
      State: (it) => h("span.state", {}, h(`span.cell.${kindOf(it)}`), it.state),
      "Held by": (it) => it.holder && HOLDERS[it.holder],
      Reason: (it) => it.reason,
      Nodes: names,
      Count: (it) => it.count,
    },
    "None.",
  );
  const content = [
    h("div.spread", {}, h("h1", {}, "Nodes"), finder()),
    h("h2.unseen", {}, "Map"),
    nodeMap(map),
    section("Out of service", list, out.length > 0 && withheld("the reasons")),
  ];
  return { title: "Nodes", content };
}

function finder() {
  const onsubmit = (/** @type {SubmitEvent & { currentTarget: HTMLFormElement }} */ event) => {
    event.preventDefault();
    location.hash = address("node", String(new FormData(event.currentTarget).get("node")).trim());
  };
  const label = "Name, address or instance id";
  return h(
    "form.actions",
    { role: "search", onsubmit },
    h("input", { name: "node", type: "search", required: true, placeholder: label, "aria-label": label }),
    h("button", { type: "submit" }, "Find"),
  );
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function one(place) {
  /** @type {[NodeInFull, Page<Event>]} */
  const [node, events] = await Promise.all([
    get(`nodes/${place.id}`),
    get(`nodes/${place.id}/timeline`, { cursor: place.query.get("cursor") }),
  ]);
  const { name, region, ssm_target, incidents } = node;
  const open = incidents.map((it) => h("p", {}, badge(it.severity), " ", link("incident", it.id, it.summary)));
  const about = [
    section(
      "Now",
      node.stale && notice("stale", "Slurm cannot be read now. This is how the node last was."),
      details(node),
      ssm_target && command(`aws ssm start-session --region ${region} --target ${ssm_target}`),
    ),
    open.length > 0 && section("Open incidents", h("div.card", {}, open)),
    section("Probe", node.probe ? probe(node.probe) : nothing("None yet."), command(`headwarden probe ${name}`)),
    node.test && section("Test", tested(node.test)),
  ];
  const story = section(
    "Timeline",
    timeline(events.items, "Nothing is on record."),
    pager(events, place),
    withheld("the details"),
  );
  const content = [
    h("div.spread", {}, h("h1", {}, name), finder()),
    h("div.columns", {}, h("div", {}, about), h("div", {}, story)),
  ];
  return { title: name, content };
}

/** @param {NodeInFull} node */
function details(node) {
  const earlier = node.instances.flatMap(({ instance_id, until }) =>
    until ? h("div", {}, `${instance_id}, until `, ago(until)) : [],
  );
  /** @type {Record<string, Child>} */
  const fields = {
    State: node.state,
    "Held by": node.holder && HOLDERS[node.holder],
    Reason: node.reason,
    Set: node.reason_at && [ago(node.reason_at), node.reason_by && ` by ${node.reason_by}`],
    Jobs: node.jobs.join(", "),
    Address: node.address,
    Instance: node.instance_id,
    Was: earlier.length > 0 && earlier.reverse(),
    Type: node.instance_type,
    Group: node.group,
    HyperPod: node.instance_status,
    "Log group": node.log_group,
    "Log stream": node.log_stream && (linkOut(node.log_link, node.log_stream) || node.log_stream),
  };
  return h(
    "dl.card",
    {},
    Object.entries(fields).map(([label, value]) => value && [h("dt", {}, label), h("dd", {}, value)]),
  );
}
