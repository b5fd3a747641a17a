//! Slurm's output. `None` always means "not understood", and never "nothing there".

use headwarden_model::job::PrivateData;
use headwarden_model::node::State;
use headwarden_model::slurm::{Job, Loaded, NoAnswer, NoAnswerReason};
use headwarden_model::{Captured, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

/// The first controller that `scontrol ping` calls UP, which is the acting one.
pub fn acting_host(ping: &str) -> Option<&str> {
    ping.lines()
        .find_map(|line| line.strip_suffix(" is UP")?.rsplit_once(" at ").map(|(_, host)| host))
}

pub fn no_answer(text: &str) -> NoAnswer {
    let reason = if text.contains("Munge encode failed") {
        NoAnswerReason::Munge
    } else if text.contains("Unable to connect to database") {
        NoAnswerReason::Database
    } else {
        NoAnswerReason::Other
    };
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("**")).collect();
    NoAnswer {
        reason,
        detail: Captured::new(if lines.is_empty() {
            "no answer in time".into()
        } else {
            lines.join("\n")
        }),
    }
}

pub fn field<'a>(show_config: &'a str, name: &str) -> Option<&'a str> {
    show_config
        .lines()
        .filter_map(|line| line.split_once('='))
        .find(|(key, _)| key.trim() == name)
        .map(|(_, v)| v.trim())
}

/// From `scontrol show config`, as printed to a client whose own file differs.
pub fn loaded(host: &str, show_config: &str) -> Option<Loaded> {
    let hash = field(show_config, "HASH_VAL")?.rsplit('=').next()?;
    Some(Loaded {
        host: host.to_owned(),
        stamp: format!("{hash}@{}", field(show_config, "BOOT_TIME")?),
        uses_slurmdbd: field(show_config, "AccountingStorageType")?.ends_with("slurmdbd"),
        release: field(show_config, "SLURM_VERSION").and_then(release),
        max_backlog: field(show_config, "MaxDBDMsgs").and_then(|most| most.parse().ok()),
        private_data: PrivateData::parse(field(show_config, "PrivateData").unwrap_or_default()),
    })
}

fn release(version: &str) -> Option<(u8, u8)> {
    let mut numbers = version.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

pub fn hash_matches(show_config: &str) -> Option<bool> {
    field(show_config, "HASH_VAL").map(|verdict| verdict == "Match")
}

pub fn time_of(seconds: &str) -> Option<Timestamp> {
    Timestamp::from_second(seconds.parse().ok()?).ok()
}

/// The first `key=value` among the words of a record.
pub fn word<'a>(record: &'a str, key: &str) -> Option<&'a str> {
    record.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// From `scontrol --oneliner show reservation`.
pub fn reserved(text: &str) -> Option<Vec<(NodeName, State)>> {
    let is_known = |start| text.trim_start().starts_with(start);
    if !(text.trim().is_empty() || is_known("ReservationName=") || is_known("No reservations")) {
        return None;
    }
    let mut nodes = Vec::new();
    for line in text.lines().filter(|line| word(line, "State") == Some("ACTIVE")) {
        let list = word(line, "Nodes").filter(|list| *list != "(null)").unwrap_or_default();
        let is_hyperpods = word(line, "ReservationName")
            .is_some_and(|it| it.starts_with("hyperpod-deep-health-check"));
        let flags =
            State::RESERVED | if is_hyperpods { State::DEEP_HEALTH_CHECK } else { State::empty() };
        nodes.extend(hostlist::expand(list).ok()?.into_iter().map(|name| (name.into(), flags)));
    }
    Some(nodes)
}

pub fn backlog(sdiag: &str) -> Option<u64> {
    sdiag.lines().find_map(|line| line.strip_prefix("DBD Agent queue size:"))?.trim().parse().ok()
}

/// A job's reason can end in a user's text, but always starts with Slurm's own words. So only its
/// first 8 characters are asked for. Slurm writes the host list after it anew.
pub const JOB_FORMAT: &str = "--format=%A|%P|%N|%T|%u|%e|%8r|%n";

/// "launch failed requeued held", "launch failure limit exceeded requeued held",
/// "JobHoldMaxRequeue" and "user env retrieval failed requeued held".
const FAILED_LAUNCH: [&str; 3] = ["launch f", "JobHoldM", "user env"];

/// Lines of [`JOB_FORMAT`], in which no field holds a user's text. Accounting lacks the last two.
pub fn jobs(text: &str) -> Option<Vec<Job>> {
    let job = |line: &str| {
        let fields: Vec<_> = line.splitn(8, '|').collect();
        let (&[id, partitions, nodes, state, user, end], rest) = fields.split_first_chunk()?;
        let is_waiting = ["PENDING", "REQUEUE_HOLD"].contains(&state);
        let nodes = if nodes == "None assigned" { "" } else { nodes };
        let required = rest.get(1).and_then(|list| hostlist::expand(list).ok());
        Some(Job {
            id: id.parse().ok()?,
            partitions: partitions
                .split(',')
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
            nodes: hostlist::expand(nodes).ok()?.into_iter().map(Into::into).collect(),
            required: required.unwrap_or_default().into_iter().map(Into::into).collect(),
            user: user.to_owned(),
            is_completing: state == "COMPLETING",
            is_held_after_failed_launch: is_waiting
                && rest.first().is_some_and(|reason| FAILED_LAUNCH.contains(reason)),
            end: time_of(end),
        })
    };
    text.lines().map(job).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_is_not_understood_is_not_an_empty_cluster() {
        assert_eq!(reserved("<html>"), None);
        assert_eq!(jobs("slurm_load_jobs error"), None);
        assert_eq!(loaded("head", "Configuration data as of 1"), None);
    }

    #[test]
    fn jobs_are_read_from_squeue_and_from_sacct() {
        let jobs = jobs("2|dev,ops||PENDING|a|N/A\n3|dev|None assigned|PENDING|a|Unknown\n1|dev|n[1-2]|COMPLETING|a|9\n").unwrap();
        let sizes: Vec<_> =
            jobs.iter().map(|job| (job.id, job.partitions.len(), job.nodes.len())).collect();
        assert_eq!(sizes, [(2, 2, 0), (3, 1, 0), (1, 1, 2)]);
        assert_eq!((jobs[2].is_completing, jobs[2].end), (true, time_of("9")));
    }

    #[test]
    fn a_job_is_held_after_a_failed_launch_only_while_it_waits_for_that_reason() {
        for (state, reason, expected) in [
            ("PENDING", "launch f", true),
            ("REQUEUE_HOLD", "launch f", true),
            ("PENDING", "user env", true),
            ("PENDING", "JobHeldU", false),
            ("PENDING", "None    ", false),
            ("RUNNING", "launch f", false),
        ] {
            let jobs = jobs(&format!("2|dev||{state}|a|N/A|{reason}\n")).unwrap();
            assert_eq!(jobs[0].is_held_after_failed_launch, expected, "{state} {reason}");
        }
    }

    #[test]
    fn the_backup_acts_while_the_primary_is_down() {
        assert_eq!(
            acting_host("Slurmctld(primary) at a is DOWN\nSlurmctld(backup) at b is UP\n"),
            Some("b")
        );
        assert_eq!(acting_host("Slurmctld(primary) at a is DOWN\n"), None);
    }
}
