//! What launchers and loggers put before a line, and what that says of where it came from.

use regex_automata::meta::Regex;

use crate::pattern;

pattern! {
    PREFIXES =
        r"\A(?:(?:\[[^\]\n]{0,60}\](?:<std\w+>)?:?" // torchrun, mpirun, dmesg, Slurm's daemons
        r"|\([^)\n]{0,80}pid=[^)\n]{0,40}\)" // Ray
        r"|\d{4}-\d\d-\d\d[T ][\d:.,]+(?:Z|[+-][\d:]+)?:?"
        r"|[a-z]{3} \d+ [\d:.]+ \S+ \S+:|\S+ \S+\[\d+\]:" // syslog, the journal
        r"|\S+/i-[0-9a-f]+|EVENTS \d+" // aws logs
        r#"|#\d+ [\d.]+|[\w.-]*\d[\w.-]*:|[\w.-]+ \||[>|]|"\w*message": ?""#
        r") ?)*"
}

pattern! {
    WRITER = r"\[(?:rank ?(\d+)|\d+,(\d+))\]|\A(\d+): |\b(?:rank|task)[ :=]{1,2}(\d+)\b"
}

pattern!(RANK_IN_A_TASK = r"\A ?\d+: .*?\[rank ?(\d+)\]");

pattern! {
    HOST =
        r"\A[a-z]{3} \d+ [\d:.]+ ([\w.-]+) \S+:|\A\S+ ([\w.-]+) \S+\[\d+\]:|([\w.-]+):\d+:\d+ \[\d+\]"
        r"|\b(ip(?:-\d+){4})\b|\A([a-z][\w.-]*\d|\d+(?:\.\d+){3}): "
}

pattern! {
    /// The controller and srun speak of other machines than their own.
    NAMED_NODE = r"(?:Setting|changed on|failed on|drain_nodes:|error:|registration:?) node[ =]([a-z][\w.-]*\d[\w-]*)"
}

// In every pattern, `^` passes over a rank's labels.
pattern!(ONLY_LABELS = r"^\d+:\z|^\z");
pattern!(LABELS = r"^");

/// Prefixes end well within this, and a line may be very long.
const REACH: usize = 200;

/// The line as its program wrote it.
pub(crate) fn body(line: &[u8]) -> &[u8] {
    &line[PREFIXES.find(line).map_or(0, |found| found.end())..]
}

pub(super) fn without_labels(line: &str) -> &str {
    &line[LABELS.find(line).map_or(0, |found| found.end())..]
}

/// Whether its rank printed a blank line.
pub(super) fn only_labels(line: &[u8]) -> bool {
    line.ends_with(b":") && ONLY_LABELS.is_match(line)
}

/// srun's label, or else the line's rank.
pub(crate) fn writer(line: &[u8]) -> Option<u32> {
    first_group(&WRITER, line)?.parse().ok()
}

/// The rank after srun's label. They differ where a task starts several ranks, as torchrun does.
pub(super) fn rank_in_a_task(line: &[u8]) -> Option<u32> {
    line.trim_ascii_start().first().filter(|first| first.is_ascii_digit())?;
    first_group(&RANK_IN_A_TASK, line)?.parse().ok()
}

pub(super) fn host(line: &[u8]) -> Option<&str> {
    first_group(&NAMED_NODE, line)
        .or_else(|| first_group(&HOST, line))
        .filter(|host| !host.starts_with("python") && !["collect2", "cc1"].contains(host))
        .map(|host| host.trim_start_matches("slurmstepd-"))
}

fn first_group<'a>(pattern: &Regex, line: &'a [u8]) -> Option<&'a str> {
    let mut groups = pattern.create_captures();
    pattern.captures(&line[..line.len().min(REACH)], &mut groups);
    str::from_utf8(&line[groups.iter().skip(1).flatten().next()?]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_gives_the_rank_and_host_and_is_no_part_of_the_message() {
        for (prefix, expected) in [
            ("[default0]:[rank12]: ", (Some(12), None)),
            ("7: ", (Some(7), None)),
            ("[1,3]<stderr>:", (Some(3), None)),
            ("gpu-07: [rank2]: ", (Some(2), Some("gpu-07"))),
            ("Dec 5 03:04:05 n1 bash[12]: ", (None, Some("n1"))),
            ("2026-01-02T03:04:05+0000 n2 bash[12]: ", (None, Some("n2"))),
            ("2026-01-02T03:04:05.1+00:00 LifecycleConfig/g/i-0ab ", (None, None)),
            ("(Trainer pid=5, ip=10.0.0.1) ", (None, None)),
        ] {
            let line = format!("{prefix}+ ValueError: x");
            let line = line.as_bytes();
            assert_eq!(body(line), b"+ ValueError: x", "{prefix}");
            assert_eq!((writer(line), host(line)), expected, "{prefix}");
        }
    }

    #[test]
    fn a_node_that_a_line_names_is_its_host_and_a_program_is_none() {
        let logged =
            b"Dec 5 03:04:05 head1 slurmctld[12]: error: Setting node gpu-7 state to INVAL";
        assert_eq!(host(logged), Some("gpu-7"));
        assert_eq!(host(b"collect2: error: ld returned 1 exit status"), None);
    }
}
