// What failures have cost, and the nodes that keep failing.

/** @import { Report, Toll } from "headwarden" */
/** @import { Place, View } from "../parts.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { facts, link, notice, section, table } from "../parts.js";
import { count, length, number } from "../words.js";

/** The daemon reads its whole history for each. */
const KEEP_MS = 60_000;

const PERIODS = { "1d": "Day", "7d": "Week", "28d": "Four weeks", "90d": "Quarter" };

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function report({ query }) {
  const since = query.get("since") ?? "28d";
  /** @type {Report} */
  const { outages, failed_jobs, incidents, jobs, offenders, notes } = await get("report", { since }, KEEP_MS);
  /** @type {(tolls: Toll[], field: "count" | "node_hours") => number} */
  const sum = (tolls, field) => tolls.reduce((total, toll) => total + toll[field], 0);
  const cause = (/** @type {string} */ none) => (/** @type {Toll} */ it) => (it.cause ? h("code", {}, it.cause) : none);
  const took = (/** @type {number | null | undefined} */ seconds) =>
    typeof seconds === "number" ? length(seconds) : "–";
  /** @type {Record<string, (toll: Toll) => string>} */
  const repairs = {
    "Median repair": (it) => took(it.median_repair_seconds),
    Longest: (it) => took(it.longest_repair_seconds),
  };

  const periods = Object.entries(PERIODS).map(([age, name]) =>
    h("a", { href: `#/report?since=${age}`, "aria-current": age === since && "true" }, name),
  );
  const content = [
    h("div.spread", {}, h("h1", {}, "What failures have cost"), facts(...periods)),
    notes.map((note) => notice("note", note)),
    section(
      "Repeat offenders",
      table(
        offenders,
        {
          Node: (it) => link("node", it.node),
          Instance: (it) => it.instance_id,
          "Hardware faults": (it) => it.hardware_faults,
          "Other outages": (it) => it.outages,
          "Shared failures": (it) => it.shared_failures,
          Jobs: (it) => it.jobs,
          "Times the usual": (it) => it.blame / it.expected,
        },
        "No node stands out.",
      ),
    ),
    section(
      `Nodes out of service: ${count(sum(outages, "node_hours"), "node-hour")}`,
      table(
        outages,
        {
          Cause: cause("someone's decision"),
          "Node-hours": (it) => it.node_hours,
          Outages: (it) => it.count,
          ...repairs,
        },
        "None.",
      ),
    ),
    section(
      `Failed jobs: ${number(sum(failed_jobs, "count"))} of ${number(jobs)}`,
      table(
        failed_jobs,
        { Cause: cause("not known"), "Node-hours": (it) => it.node_hours, Jobs: (it) => it.count },
        "None.",
      ),
    ),
    section(
      "Incidents",
      table(
        incidents,
        { Cause: cause(""), Count: (it) => it.count, Repaired: (it) => it.repaired, ...repairs },
        "None.",
      ),
    ),
  ];
  return { title: "Report", content };
}
