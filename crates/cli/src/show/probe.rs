use std::cmp::Reverse;
use std::collections::BTreeMap;

use anstyle::Style;
use headwarden_model::hyperpod::Remedy;
use headwarden_model::node::{ProbeVerdict, Weight};
use headwarden_slurm_conf::hostlist::compress;
use headwarden_wire::{NodeInFull, NodeProbe, ProbeFinding, ProbeReport};
use jiff::Timestamp;

use super::text::{BAD, FAINT, GOOD, STRONG, WARN, ago, block, clean, command, paint, quote};

/// Nodes with the same findings are shown once, and the worst first.
pub fn probes(report: &ProbeReport) -> String {
    let mut alike = BTreeMap::<_, Vec<&NodeProbe>>::new();
    for probe in &report.nodes {
        let findings = Vec::from_iter(
            probe.findings.iter().chain(&probe.earlier_faults).map(|it| &it.summary),
        );
        alike
            .entry((Reverse(probe.verdict), findings, probe.as_job_user, equipment(probe)))
            .or_default()
            .push(probe);
    }
    let group = |probes: &Vec<&NodeProbe>| {
        let (first, nodes) = (probes[0], compress(probes.iter().map(|it| &it.node)));
        let mut text = format!(
            "{} {}{}\n{}",
            verdict(first.verdict),
            paint(STRONG, &nodes),
            equipment(first),
            findings(first)
        );
        if first.verdict != ProbeVerdict::Pass {
            text += &slurmd_errors(first);
        }
        text + &next_step(first, &nodes).map(|line| command("  ", &line)).unwrap_or_default()
    };
    let count = |wanted| report.nodes.iter().filter(|it| it.verdict == wanted).count();
    let [pass, fail, unknown] =
        [ProbeVerdict::Pass, ProbeVerdict::Fail, ProbeVerdict::Unknown].map(count);
    let groups = Vec::from_iter(alike.values().map(group)).join("\n");
    format!("{groups}\n{pass} pass, {fail} fail, {unknown} unknown\n")
}

/// A node's latest probe and test, as part of its story.
pub(super) fn of_node(node: &NodeInFull, now: Timestamp) -> String {
    let probe = node.probe.iter().map(|probe| {
        let heading = format!(
            "{} {} {}",
            paint(STRONG, "Probe"),
            verdict(probe.verdict),
            ago(probe.time, now)
        );
        format!("\n{heading}{}\n{}{}", equipment(probe), findings(probe), slurmd_errors(probe))
    });
    let test = node.test.iter().map(|test| {
        let result = verdict(if test.passed { ProbeVerdict::Pass } else { ProbeVerdict::Fail });
        let fault = test.fault.as_ref().map(|it| block("  ", it)).unwrap_or_default();
        format!(
            "\n{} {result} {}, in {}\n{fault}",
            paint(STRONG, "Test"),
            ago(test.time, now),
            clean(&test.run)
        )
    });
    probe.chain(test).collect()
}

fn verdict(verdict: ProbeVerdict) -> String {
    let style = match verdict {
        ProbeVerdict::Pass => GOOD,
        ProbeVerdict::Unknown => WARN,
        ProbeVerdict::Fail => BAD,
    };
    paint(style, &verdict.to_string().to_uppercase())
}

fn equipment(probe: &NodeProbe) -> String {
    match (probe.traits.get("GPU model"), probe.traits.get("GPU driver")) {
        (Some(model), Some(driver)) => {
            paint(FAINT, &format!(" ({} x {model}, driver {driver})", probe.gpus.len()))
        }
        _ => String::new(),
    }
}

fn findings(probe: &NodeProbe) -> String {
    let finding = |word: Option<&str>, it: &ProbeFinding| {
        let style = match it.weight {
            Weight::Note => Style::new(),
            Weight::Unknown => WARN,
            Weight::Fail => BAD,
        };
        let word = paint(style, &format!("{:7}", word.unwrap_or(&it.weight.to_string())));
        let evidence =
            it.evidence.as_deref().map(|text| quote("          ", text)).unwrap_or_default();
        format!("  {word} {}\n{evidence}", clean(&format!("{}: {}", it.cause, it.summary)))
    };
    let caveat = probe
        .as_job_user
        .then(|| "  It was taken as the user of a job there, so it decides nothing.\n".to_owned());
    let now = probe.findings.iter().map(|it| finding(None, it));
    now.chain(probe.earlier_faults.iter().map(|it| finding(Some("earlier"), it)))
        .chain(caveat)
        .collect()
}

fn slurmd_errors(probe: &NodeProbe) -> String {
    let errors = probe.slurmd_errors.as_ref();
    errors
        .map(|text| {
            format!(
                "  The last errors of slurmd on {}:\n{}",
                clean(&probe.node),
                quote("          ", text)
            )
        })
        .unwrap_or_default()
}

fn next_step(probe: &NodeProbe, nodes: &str) -> Option<String> {
    let worst =
        probe.findings.first().filter(|it| it.weight == Weight::Fail && !probe.as_job_user)?;
    let runbook = match worst.remedy.filter(|_| probe.instance_id.is_some()) {
        Some(Remedy::Replace) => "replace-node",
        Some(Remedy::Reboot) => "reboot-node",
        None => "drain-node",
    };
    Some(format!("headwarden runbook plan {runbook} node='{nodes}'"))
}
