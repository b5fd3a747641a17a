// The versions of Slurm's config directory, and what each changed.

/** @import { ConfDiff, ConfVersion } from "headwarden" */
/** @import { Page, Place, View } from "../parts.js" */
import { get, mayReadText } from "../api.js";
import { h } from "../dom.js";
import { address, ago, badge, diff, facts, nothing, pager, section, table, withheld } from "../parts.js";

/** A version never changes. */
const KEEP_MS = 600_000;

/**
 * @param {Place} place With no id, the latest version is the one shown.
 * @returns {Promise<View>}
 */
export async function all(place) {
  const cursor = place.query.get("cursor");
  /** @type {Page<ConfVersion>} */
  const page = await get("conf/versions", { cursor });
  const chosen = place.id || page.items[0]?.id;
  const href = (/** @type {string} */ id) => address("version", id) + (cursor ? `?cursor=${cursor}` : "");
  const list = table(
    page.items,
    {
      Version: (it) => h("a", { href: href(it.id), "aria-current": it.id === chosen && "true" }, `Version ${it.id}`),
      Seen: (it) => ago(it.seen_at),
      Loaded: (it) => (it.loaded_at ? ago(it.loaded_at) : "never"),
      Now: (it) =>
        [it.current && "on disk", it.running && "in use", it.baseline && "baseline"].map(
          (is) => is && [badge(is), " "],
        ),
    },
    "No version is stored yet.",
  );
  const columns = [section("Versions", list, pager(page, place)), chosen && (await change(chosen, place, page.items))];
  const content = [
    h("h1", {}, "Config history"),
    h(
      "div.columns",
      {},
      columns.map((it) => h("div", {}, it)),
    ),
  ];
  return { title: "Config history", content };
}

export const one = all;

/**
 * @param {string} to
 * @param {Place} place
 * @param {ConfVersion[]} listed
 */
async function change(to, { query }, listed) {
  if (!mayReadText()) return section(`Version ${to}`, withheld("what it changed"));
  /** @type {Page<ConfVersion>} */
  const { items: older } = await get("conf/versions", { cursor: to, limit: "1" }, KEEP_MS);
  const from = query.get("from") ?? older[0]?.id;
  if (!from) {
    /** @type {ConfVersion} */
    const { files } = await get(`conf/versions/${to}`, {}, KEEP_MS);
    const file = (/** @type {[string, string]} */ [name, text]) =>
      h("details.card", {}, h("summary", {}, name), h("pre.quote", {}, text));
    return section(`Version ${to}, the first on record`, Object.entries(files ?? {}).map(file));
  }
  /** @type {ConfDiff} */
  const found = await get("conf/diff", { from, to }, KEEP_MS);
  const baseline = listed.find((it) => it.baseline && it.id !== from && it.id !== to);
  return section(
    `From version ${found.from} to ${found.to}`,
    found.diff ? diff(found.diff) : nothing("They are the same."),
    facts(baseline && h("a", { href: `${address("version", to)}?from=${baseline.id}` }, "Compare with the baseline")),
  );
}
