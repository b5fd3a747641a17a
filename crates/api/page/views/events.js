/** @import { Event } from "headwarden" */
/** @import { Page, Place, View } from "../parts.js" */
import { get, known } from "../api.js";
import { h } from "../dom.js";
import { facts, pager, timeline, withheld } from "../parts.js";

/**
 * @param {Place} place
 * @returns {Promise<View>}
 */
export async function events(place) {
  const chosen = place.query.get("source") ?? "";
  /** @type {Page<Event>} */
  const page = await get("events", { source: chosen, cursor: place.query.get("cursor") });
  const read = (known.status?.sources ?? []).filter((it) => it.state !== "off").map((it) => it.name);
  const choice = (/** @type {string} */ source) =>
    h("a", { href: `#/events?source=${source}`, "aria-current": source === chosen && "true" }, source || "all");
  const content = [
    h("h1", {}, "Events"),
    facts(...["", ...read].map(choice)),
    withheld("the details"),
    timeline(page.items, "Nothing is on record."),
    pager(page, place),
  ];
  return { title: "Events", content };
}
