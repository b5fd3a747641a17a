// A run's plan and progress, with the buttons that decide it.

/** @import { Guard, Run, Step } from "headwarden" */
import { action, REASON } from "./dialogs.js";
import { h } from "./dom.js";
import { ago, badge, diff, facts, link, notice, now, quote, verdict } from "./parts.js";
import { count, span } from "./words.js";

/** @param {Run} run */
export function plan(run) {
  const doubts = run.guards.filter((guard) => verdict(guard) !== "pass");
  const passed = run.guards.filter((guard) => verdict(guard) === "pass");
  const leftOut = Object.entries(run.left_out ?? {});
  return h(
    "article.card.plan",
    { "data-key": run.id },
    h("h3", {}, link("run", run.id ?? ""), ` ${run.runbook} `, badge(run.state)),
    h("p", {}, run.summary),
    facts(
      [`asked for by ${run.requested_by} `, ago(run.created_at)],
      run.approved_by && `approved by ${run.approved_by}`,
      run.incident && ["for ", link("incident", run.incident)],
    ),
    run.result && notice(run.state, run.result),
    run.steps.length > 0 && h("ol.steps", {}, run.steps.map(step)),
    run.then &&
      h("p", {}, `Then ${run.then}, as `, run.followed_by ? link("run", run.followed_by) : "a run of its own"),
    run.diff && diff(run.diff),
    run.notes.map((note) => notice("warn", note)),
    leftOut.length > 0 &&
      h(
        "ul",
        {},
        leftOut.map(([node, why]) => h("li", {}, link("node", node), ` was left out: ${why}`)),
      ),
    doubts.length > 0 && guards(doubts),
    passed.length > 0 && h("details", {}, h("summary", {}, `${count(passed.length, "guard")} passed`), guards(passed)),
    decisions(run),
  );
}

/** @param {Step} step */
function step({ title, state, command, output, started_at, finished_at }) {
  const took = started_at && h("span.faint", {}, ` ${span(started_at, finished_at ?? now())}`);
  return h("li", {}, title, " ", state !== "pending" && badge(state), took, quote(command?.join(" ")), quote(output));
}

/** @param {Guard[]} some */
function guards(some) {
  const line = (/** @type {Guard} */ guard) =>
    h(
      "li",
      {},
      badge(verdict(guard)),
      h("div", {}, h("strong", {}, guard.name), ` ${guard.detail}`, quote(guard.evidence)),
    );
  return h("ul.guards", {}, some.map(line));
}

/** @param {Run} run */
function decisions(run) {
  const { id, runbook, state, summary, steps, notes, plan_digest } = run;
  if (state !== "waiting-approval" && state !== "running") return null;
  const body = [
    h("p", {}, summary),
    h(
      "ol.steps",
      {},
      steps.map(({ title }) => h("li", {}, title)),
    ),
    notes.map((note) => notice("warn", note)),
  ];
  const approval = { title: `Approve ${id}, ${runbook}?`, body, fields: [REASON], verb: "Approve" };
  const cancellation = { title: `Cancel ${id}, ${runbook}?`, fields: [REASON], verb: "Cancel run" };
  return h(
    "div.actions",
    {},
    state === "waiting-approval" && action("button.primary", `runs/${id}/approve`, approval, { plan_digest }),
    action("button", `runs/${id}/cancel`, cancellation),
  );
}
