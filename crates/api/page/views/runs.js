/** @import { Event, Run } from "headwarden" */
/** @import { Page, Place, View } from "../parts.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { ago, badge, link, pager, section, table, timeline, withheld } from "../parts.js";
import { plan } from "../plan.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function all(place) {
  /** @type {Page<Run>} */
  const page = await get("runs", { cursor: place.query.get("cursor") });
  const list = table(
    page.items,
    {
      Id: (it) => link("run", it.id ?? ""),
      Runbook: (it) => h("code", {}, it.runbook),
      State: (it) => badge(it.state),
      Asked: (it) => ago(it.created_at),
      By: (it) => it.approved_by ?? it.requested_by,
      For: (it) => it.incident && link("incident", it.incident),
      What: (it) => (it.state !== "succeeded" && it.result) || it.summary,
    },
    "There has been none.",
  );
  return { title: "Runs", content: [h("h1", {}, "Runs"), list, pager(page, place)] };
}

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function one({ id }) {
  /** @type {Run} */
  const run = await get(`runs/${id}`);
  /** @type {Page<Event>} */
  const events = await get("events", { subject: run.id });
  const title = `${run.id} ${run.runbook}`;
  const columns = [
    section("Plan", plan(run), withheld("its changes and output")),
    section("Timeline", timeline(events.items, "Nothing is on record.")),
  ];
  return {
    title,
    content: [
      h("h1", {}, title),
      h(
        "div.columns",
        {},
        columns.map((it) => h("div", {}, it)),
      ),
    ],
  };
}
