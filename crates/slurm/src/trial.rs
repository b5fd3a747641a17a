//! Validation by a throwaway slurmctld, since Slurm has no syntax check and a restart has no net.

use std::time::Duration;

use headwarden_host::{Command, Exit, Runner};
use headwarden_model::{Captured, Fault};
use headwarden_slurm_conf::{Config, Snapshot, TRIAL_LINKS, trial_copy};

use crate::Install;
use crate::output::nonce;
use crate::scratch::Scratch;

const STARTED: &str = "Running as primary controller";
const LIFETIME: Duration = Duration::from_secs(60);

pub(crate) async fn run(
    runner: &dyn Runner,
    install: &Install,
    snapshot: &Snapshot,
) -> Result<Result<(), Captured>, Fault> {
    let config = Config::new(snapshot);
    let files = trial_copy(&config, snapshot, &install.hostname);
    let scratch = Scratch::new(&install.scratch_dir, &files)?.share()?;
    TRIAL_LINKS.iter().for_each(|name| scratch.link(&install.slurm_conf, name));

    let unit = format!("headwarden-trial-{}", nonce()?);
    let properties = [
        format!("User={}", config.slurm_user()),
        format!("RuntimeMaxSec={}", LIFETIME.as_secs()),
        "KillSignal=SIGKILL".to_owned(),
        // It can reach no node and write nowhere but its own /tmp.
        "PrivateNetwork=yes".to_owned(),
        "PrivateTmp=yes".to_owned(),
        "ProtectSystem=strict".to_owned(),
        format!("BindReadOnlyPaths={}", install.scratch_dir.display()),
        // With only 127.0.0.1, getaddrinfo finds no IPv4 and slurmctld cannot listen.
        "AmbientCapabilities=CAP_NET_ADMIN".to_owned(),
        "ExecStartPre=/bin/sh -c 'ip address add 127.0.0.2/32 dev lo'".to_owned(),
    ];
    let slurmctld = install.daemon("slurmctld").to_string_lossy().into_owned();
    // Commands that begin alike share their turns, and this must not wait behind a site's long steps.
    let args = ["--unit", &unit, "--quiet", "--wait", "--pipe", "--collect"]
        .map(str::to_owned)
        .into_iter();
    let args = args.chain(properties.map(|property| format!("--property={property}"))).chain([
        slurmctld,
        "-D".to_owned(),
        "-f".to_owned(),
        scratch.main(),
    ]);

    let output = runner.run(Command::new("systemd-run", args, LIFETIME).until(&[STARTED])).await;
    // If this fails, RuntimeMaxSec ends it.
    let _ = runner.run(Command::new("systemctl", ["stop", &unit], Duration::from_secs(10))).await;

    let output = output?;
    let text = output.text();
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.contains("state file") && !line.contains("state save"))
        .collect();
    match (output.exit, lines.iter().position(|line| line.contains("fatal:"))) {
        (Exit::Reached, _) => Ok(Ok(())),
        (_, Some(fatal)) => Ok(Err(Captured::new(lines[fatal.saturating_sub(2)..].join("\n")))),
        (_, None) => {
            Err(Fault::unreachable("the throwaway controller neither started nor said why")
                .quoting(lines.join("\n")))
        }
    }
}
