//! Commands that systemd runs for us: outside our own confinement, and ended on time even if we die.

use std::time::{Duration, Instant};

use headwarden_model::Fault;

use crate::{Command, Exit, Output, Runner};

pub fn command(unit: &str, argv: &[impl AsRef<str>], timeout: Duration) -> Command {
    let options = [
        "--quiet".to_owned(),
        "--wait".to_owned(),
        "--pipe".to_owned(),
        "--collect".to_owned(),
        format!("--unit={unit}"),
        format!("--property=RuntimeMaxSec={}", timeout.as_secs()),
        "--property=TimeoutStopSec=5".to_owned(),
        "--".to_owned(),
    ];
    // systemd would expand `$NAME`, and the option against that is newer than HyperPod's.
    let words = argv.iter().map(|word| word.as_ref().replace('$', "$$"));
    let args = options.into_iter().chain(words);
    // One may take hours, and must keep no other waiting.
    Command::new("systemd-run", args, timeout + Duration::from_secs(15)).in_lane(unit)
}

fn unit_of(step: &str) -> String {
    format!("headwarden-{step}")
}

async fn systemctl(runner: &dyn Runner, verb: &str, step: &str) -> Result<Output, Fault> {
    let unit = unit_of(step);
    runner
        .run(Command::new("systemctl", [verb, &unit], Duration::from_secs(10)).in_lane(&unit))
        .await
}

pub(crate) async fn end_step(runner: &dyn Runner, name: &str) {
    // This fails where there is no such unit, which is usual.
    let _ = systemctl(runner, "stop", name).await;
}

pub(crate) async fn is_step_running(runner: &dyn Runner, name: &str) -> bool {
    systemctl(runner, "is-active", name).await.is_ok_and(|output| output.exit == Exit::Success)
}

/// systemd-run says this of a program that is missing or may not be executed.
fn could_not_start(output: &Output) -> bool {
    output.text().starts_with("Failed to find executable")
}

pub(crate) async fn run_step(
    runner: &dyn Runner,
    name: &str,
    argv: &[String],
    timeout: Duration,
) -> Result<String, Fault> {
    end_step(runner, name).await;
    let started = Instant::now();
    let output = runner.run(command(&unit_of(name), argv, timeout)).await?;
    let what = match output.exit {
        Exit::Success | Exit::Reached => return Ok(output.text()),
        _ if could_not_start(&output) => {
            return Err(Fault::missing("the program cannot be started").quoting(output.text()));
        }
        _ if started.elapsed() >= timeout => {
            format!("the command was ended after {} s", timeout.as_secs())
        }
        _ => "the command failed".to_owned(),
    };
    Err(Fault::unreachable(what).quoting(output.text()))
}
