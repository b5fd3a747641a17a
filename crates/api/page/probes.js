/** @import { NodeProbe, NodeTested, ProbeFinding } from "headwarden" */
import { h } from "./dom.js";
import { ago, badge, facts, link, notice, quote, withheld } from "./parts.js";

/** @param {ProbeFinding} it */
const finding = (it) => [h("p", {}, badge(it.weight), " ", it.summary), quote(it.evidence)];

/** @param {NodeProbe} it */
export function probe(it) {
  const traits = Object.entries(it.traits).map(([name, value]) => `${name}: ${value}`);
  const findings = [...it.findings, ...it.earlier_faults];
  return h(
    "div.card",
    {},
    h("p", {}, badge(it.verdict), " ", ago(it.time)),
    it.as_job_user && notice("unknown", "It was taken as the user of a job there, so it decides nothing."),
    it.findings.map(finding),
    it.earlier_faults.length > 0 && [h("p", {}, "Found earlier, and not seen mended:"), it.earlier_faults.map(finding)],
    it.verdict !== "pass" && it.slurmd_errors && [h("p", {}, "The last errors of slurmd:"), quote(it.slurmd_errors)],
    facts(...traits),
    findings.length > 0 && withheld("the evidence"),
  );
}

/** @param {NodeTested} it */
export const tested = (it) =>
  h(
    "div.card",
    {},
    h("p", {}, badge(it.passed ? "pass" : "fail"), " ", ago(it.time), ", in ", link("run", it.run)),
    it.fault && h("p", {}, it.fault),
  );
