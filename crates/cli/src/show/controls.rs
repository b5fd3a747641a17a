use headwarden_slurm_conf::hostlist::compress;
use headwarden_wire::{Breaker, Delivery, Maintenance, MaintenanceReport, Token};
use jiff::Timestamp;

use super::incident::incidents;
use super::run::runs;
use super::text::{
    BAD, GOOD, WARN, ago, block, clean, command, paint, quote, shorten, span, table,
};

fn scope(it: &Maintenance) -> String {
    if it.nodes.is_empty() { "the cluster".to_owned() } else { shorten(&compress(&it.nodes), 60) }
}

pub fn maintenance(it: &Maintenance, now: Timestamp) -> String {
    let reason =
        it.reason.as_ref().map(|reason| format!(": {}", shorten(reason, 120))).unwrap_or_default();
    let facts =
        format!("of {} for another {}, by {}{reason}", scope(it), span(now, it.until), it.by);
    format!("{} {}\n", paint(WARN, "MAINTENANCE"), clean(&facts))
}

pub fn maintenance_report(report: &MaintenanceReport) -> String {
    let line = |it: &Maintenance| {
        let reason =
            it.reason.as_ref().map(|it| format!(" ({})", shorten(it, 120))).unwrap_or_default();
        block(
            "",
            &format!("The maintenance of {}, which {} began{reason}, has ended.", scope(it), it.by),
        )
    };
    let ended = if report.ended.is_empty() {
        "No maintenance was on.\n".to_owned()
    } else {
        report.ended.iter().map(line).collect()
    };
    match &report.incidents[..] {
        [] => ended + "No incident is open.\n",
        open => format!("{ended}These are still open:\n{}", incidents(open, Timestamp::now())),
    }
}

pub fn breaker(breaker: &Breaker) -> String {
    let now = Timestamp::now();
    match breaker.tripped_at {
        None => format!(
            "The breaker has not tripped. It trips when {} runs fail within an hour.\n",
            breaker.limit
        ),
        Some(at) => format!(
            "The breaker {} {}. Only restore-slurm-conf and resume-node still start by themselves.\n{}{}",
            paint(BAD, "tripped"),
            ago(at, now),
            runs(&breaker.runs, now),
            command("", "headwarden breaker reset")
        ),
    }
}

pub fn tokens(tokens: &[Token]) -> String {
    let row = |it: &Token| {
        [
            it.name.clone(),
            it.scope.to_string(),
            ago(it.created_at, Timestamp::now()),
            it.created_by.clone(),
        ]
    };
    table(["NAME", "SCOPE", "CREATED", "BY"], tokens.iter().map(row), "No named tokens.")
}

pub fn tested(it: &Delivery) -> String {
    failing(it, Timestamp::now()).unwrap_or_else(|| {
        format!("{} {}\n", paint(GOOD, "SENT"), clean(&format!("to {} ({})", it.channel, it.kind)))
    })
}

pub fn failing(it: &Delivery, now: Timestamp) -> Option<String> {
    let facts = format!(
        "to {} for {}, {} queued: {}",
        it.channel,
        span(it.failing_since?, now),
        it.queued,
        it.detail.as_deref()?
    );
    let evidence = it.evidence.as_deref().map(|text| quote("  ", &shorten(text, 160)));
    // With nothing queued, only a new message can show that it works again.
    let retry = (it.queued == 0 && it.kind != "heartbeat")
        .then(|| command("  ", &format!("headwarden notify test {}", it.channel)));
    Some(format!(
        "{} {}\n{}{}",
        paint(BAD, "DELIVERY FAILS"),
        clean(&facts),
        evidence.unwrap_or_default(),
        retry.unwrap_or_default()
    ))
}
