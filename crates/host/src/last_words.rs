//! What a unit said as it gave up.
//!
//! The journal learns a line's unit from /proc, so it has none for a process that died before the line was
//! read, and it may put that line before systemd's word of the start. Only the pid is always right.

use std::time::Duration;

use headwarden_model::Fault;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::{Command, Runner, systemd};

const TIMEOUT: Duration = Duration::from_secs(10);
/// A line that is more seconds than this from the failure may be another process's, with the same pid.
const NEAR: i64 = 300;

pub(crate) async fn of(runner: &dyn Runner, unit: &str) -> Result<Option<String>, Fault> {
    let properties =
        "--property=Result,InvocationID,StateChangeTimestamp,ExecMainPID,ExecStart,ExecStartPre";
    let show = Command::new("systemctl", ["show", properties, "--", unit], TIMEOUT);
    let shown = runner.run(show.env("TZ", "UTC")).await?.checked("systemctl show")?;
    let Some(selection) = last_start(&shown)? else { return Ok(None) };
    let args = ["--quiet", "--no-pager", "--boot", "--output=cat", "--lines=80"].map(str::to_owned);
    let read = Command::new("journalctl", args.into_iter().chain(selection), TIMEOUT);
    runner.run(read).await?.checked("journalctl").map(Some)
}

/// The arguments that pick the last start from the journal, if that ended with an exit status.
fn last_start(shown: &str) -> Result<Option<Vec<String>>, Fault> {
    let property = |name| {
        systemd::property(shown, name)
            .ok_or_else(|| Fault::unreachable(format!("systemctl show gives no {name}")))
    };
    match property("Result")? {
        "exit-code" => {}
        "success" => return Err(Fault::unreachable("the unit has been started again")),
        _ => return Ok(None),
    }
    let failed_at = DateTime::strptime("%a %F %T UTC", property("StateChangeTimestamp")?)
        .and_then(|time| Offset::UTC.to_timestamp(time))
        .map_err(|_| Fault::unreachable("cannot understand systemctl show").quoting(shown))?
        .as_second();

    let mut args = vec![
        format!("--since=@{}", failed_at - NEAR),
        format!("--until=@{}", failed_at + NEAR),
        format!("_SYSTEMD_INVOCATION_ID={}", property("InvocationID")?),
    ];
    // A daemon that forks has no main process until it has started.
    let commands =
        shown.lines().filter_map(|line| line.rsplit_once(" ; pid=")?.1.split(' ').next());
    for pid in commands.chain([property("ExecMainPID")?]).filter(|pid| *pid != "0") {
        args.extend(["+".to_owned(), format!("_PID={pid}")]);
    }
    Ok(Some(args))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(result: &str) -> String {
        format!(
            "Result={result}\nExecMainPID=0\n\
            ExecStartPre={{ path=/bin/sh ; argv[]=/bin/sh -c a ; pid=$$ ; ignore_errors=no ; pid=7 ; code=exited ; status=0 }}\n\
            ExecStart={{ path=/usr/sbin/munged ; argv[]=/usr/sbin/munged ; pid=8 ; code=exited ; status=1 }}\n\
            StateChangeTimestamp=Fri 1970-01-02 00:00:00 UTC\nInvocationID=ab12\n"
        )
    }

    #[test]
    fn the_last_start_is_picked_by_its_processes_as_well_as_by_its_id() {
        assert_eq!(
            last_start(&shown("exit-code")).unwrap().unwrap().join(" "),
            "--since=@86100 --until=@86700 _SYSTEMD_INVOCATION_ID=ab12 + _PID=7 + _PID=8"
        );
    }

    #[test]
    fn a_unit_that_was_killed_has_no_last_words_and_one_that_starts_again_cannot_tell() {
        assert_eq!(last_start(&shown("signal")).unwrap(), None);
        assert!(last_start(&shown("success")).is_err());
    }
}
