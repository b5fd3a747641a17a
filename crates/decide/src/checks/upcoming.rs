//! What HyperPod is going to do, told while there is still time to act.

use std::collections::BTreeSet;

use croner::parser::{CronParser, Seconds, Year};
use headwarden_model::hyperpod::Group;
use headwarden_model::incident::Severity;
use headwarden_model::world::{Blind, World};
use headwarden_model::{Captured, Cause, NodeName};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{CLEAR, Check, Evidence, Report, Verdict};
use crate::facts::jobs::jobs_on;
use crate::words::{count, list};

/// So that it is seen in working hours, whenever it happens.
const NOTICE: SignedDuration = SignedDuration::from_hours(24);

/// AWS begins to take the instances away this long before a plan's end.
const WINDING_DOWN: SignedDuration = SignedDuration::from_mins(30);

const MAX_JOBS: usize = 20;

/// A group's training plan ends within a day, or has ended.
pub const PLAN_ENDING: Check = Check::new("plan-ending", Evidence::Trusted, plan_ending);

fn plan_ending(world: &World) -> Result<Verdict, Blind> {
    let Some(watch) = world.sagemaker.if_granted()? else { return CLEAR };
    let report = |group: &Group| {
        let end = group.setup.plan_ends_at.filter(|end| end.duration_since(world.now) <= NOTICE)?;
        let verb = if end > world.now { "ends" } else { "ended" };
        let summary = format!("the training plan of {} {verb} at {}", group.name, utc(end));
        let advice = match end > world.now {
            true => {
                "Its instances are taken away from 30 minutes before that. Extend the plan, or have the jobs write checkpoints and scale the group to 0."
            }
            false => {
                "The group can get no instances under it. Move the work to a group with capacity, and scale this one to 0."
            }
        };
        let report = about(world, group, Cause::AwsCapacity, "plan-ending", summary).say(advice);
        Some(with_jobs(world, group, end - WINDING_DOWN, report))
    };
    Ok(watch.cluster.groups.iter().filter(|group| group.target > 0).filter_map(report).collect())
}

/// A group is to be patched within a day, or its image is out of date.
pub const PATCHING: Check = Check::new("patching", Evidence::Trusted, patching);

fn patching(world: &World) -> Result<Verdict, Blind> {
    let Some(watch) = world.sagemaker.if_granted()? else { return CLEAR };
    let groups = || watch.cluster.groups.iter().filter(|group| group.current > 0);
    let scheduled = groups().filter_map(|group| scheduled(world, group));
    let images = [
        ("EndOfLife", "image-end-of-life", "is at its end of life", Severity::Ticket),
        ("SecurityUpdateRequired", "image-needs-update", "needs a security update", Severity::Info),
    ];
    let outdated = images.into_iter().filter_map(|(status, rule, what, severity)| {
        let has_it = |group: &&Group| group.setup.image_status.as_deref() == Some(status);
        let names = list(groups().filter(has_it).map(|group| &group.name));
        let summary = format!("the image of {names} {what}");
        let report = Report::new(Cause::HyperpodPatching, rule, world.whole_cluster(), summary);
        let advice = "Plan \"aws sagemaker update-cluster-software\" for a time with no jobs. It wipes the root volumes.";
        (!names.is_empty()).then(|| report.severity(severity).say(advice))
    });
    Ok(scheduled.chain(outdated).collect())
}

fn scheduled(world: &World, group: &Group) -> Option<Report> {
    let by_schedule = group.setup.patch_schedule.as_deref().and_then(|it| next_time(it, world.now));
    let dates = by_schedule.into_iter().chain(group.setup.patch_date);
    let at = dates.filter(|at| (world.now..=world.now + NOTICE).contains(at)).min()?;
    let summary = format!("{} is to be patched at {}", group.name, utc(at));
    let report = about(world, group, Cause::HyperpodPatching, "patching-scheduled", summary).say(
        "Patching wipes the root volumes, and runs the lifecycle scripts again. Move the date, or save what is kept only there.",
    );
    Some(with_jobs(world, group, at, report))
}

/// For AWS's `cron(MINUTE HOUR DAY MONTH WEEKDAY YEAR)`, which is in UTC and counts Sunday as 1.
fn next_time(expression: &str, now: Timestamp) -> Option<Timestamp> {
    let fields = expression.trim().strip_prefix("cron(")?.strip_suffix(')')?;
    let parser = CronParser::builder()
        .seconds(Seconds::Required)
        .year(Year::Optional)
        .alternative_weekdays(true);
    let cron = parser.build().parse(&format!("0 {fields}")).ok()?;
    Some(cron.find_next_occurrence(&now.to_zoned_datetime(TimeZone::UTC), true).ok()?.timestamp())
}

/// What cannot be told ahead of time.
pub fn unknown_dates(world: &World) -> Vec<String> {
    let Some(watch) = world.sagemaker.last() else { return Vec::new() };
    let plan = watch
        .plan_fault
        .iter()
        .map(|it| format!("The end of a training plan cannot be read: {it}."));
    let is_unclear = |group: &&Group| {
        group.setup.patch_schedule.as_ref().is_some_and(|it| next_time(it, world.now).is_none())
    };
    let unclear = watch.cluster.groups.iter().filter(is_unclear);
    plan.chain(
        unclear.map(|it| format!("The patching schedule of {} gives no next date.", it.name)),
    )
    .collect()
}

fn about(world: &World, group: &Group, cause: Cause, rule: &str, summary: String) -> Report {
    let mut report = Report::new(cause, rule, world.whole_cluster(), summary);
    report.0.variant = group.name.to_string();
    report
}

/// Adds the jobs that may still be running on the group's nodes at that time.
fn with_jobs(world: &World, group: &Group, at: Timestamp, mut report: Report) -> Report {
    let members = world.members_by_node().into_iter().filter(|(_, it)| it.group == group.name);
    let nodes: BTreeSet<NodeName> = members.map(|(name, _)| name).collect();
    let mut jobs = jobs_on(world, |node| nodes.contains(node)).unwrap_or_default();
    jobs.retain(|job| job.end.is_none_or(|end| end > at));
    if !jobs.is_empty() {
        report.0.summary +=
            &format!(", and {} may still be running on it", count(jobs.len(), "job"));
    }
    let lines = jobs.iter().take(MAX_JOBS).map(|job| format!("job {} of {}", job.id, job.user));
    report.evidence([&Captured::new(Vec::from_iter(lines).join("\n"))])
}

fn utc(time: Timestamp) -> String {
    time.strftime("%F %R UTC").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_is_read_as_aws_writes_it() {
        let saturday = "2026-01-10T12:00:00Z".parse().unwrap();
        for (schedule, next) in [
            ("cron(30 2 1 * ? *)", Some("2026-02-01 02:30 UTC")),
            ("cron(0 0 ? * 1 *)", Some("2026-01-11 00:00 UTC")),
            ("cron(0 9 ? * MON#3 *)", Some("2026-01-19 09:00 UTC")),
            ("cron(0 9 L */3 ? *)", Some("2026-01-31 09:00 UTC")),
            ("cron(0 9 1 1 ? 2025)", None),
            ("every week", None),
        ] {
            assert_eq!(next_time(schedule, saturday).map(utc).as_deref(), next, "{schedule}");
        }
    }
}
