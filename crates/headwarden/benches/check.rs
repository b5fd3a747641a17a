//! Times `check` on a large cluster that failed, and counts a steady daemon's calls.
//!
//! Both are the built program, with the real SDK talking to the simulator on loopback.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use headwarden_sim::story::{FAILED_SCRIPT, SCRIPTS_FAILED};
use headwarden_sim::{
    Account, AccountState, CLUSTER, GROUP, Head, REGION, instance_id, minutes_ago,
};
use serde_json::Value;
use tokio::process::Command;

const NODES: usize = 256;
const STREAM_BYTES: usize = 200_000;
const LATENCY: Duration = Duration::from_millis(50);
const ROUNDS: usize = 5;

/// The documented quotas of us-west-2, in calls a second.
const QUOTAS: [(&str, usize); 2] = [("FilterLogEvents", 10), ("GetLogEvents", 10)];

fn headwarden(home: &Path, account: &Account) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_headwarden"));
    command
        .env_clear()
        .kill_on_drop(true)
        .envs(["HOME", "TMPDIR", "PATH"].map(|name| (name, home)));
    command.envs([
        ("AWS_ENDPOINT_URL", account.endpoint()),
        ("AWS_REGION", REGION),
        ("AWS_ACCESS_KEY_ID", "none"),
        ("AWS_SECRET_ACCESS_KEY", "none"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent"),
    ]);
    command
}

/// Gives each node a lifecycle stream that ends in failure, and a health agent's stream.
fn fail_at_length(state: &mut AccountState) {
    state.fail_creation(NODES);
    state.logs.clear();
    for node in 1..=NODES {
        let agent = format!("SagemakerHealthMonitoringAgent/{GROUP}/{}", instance_id(node));
        let time =
            |line: usize| minutes_ago(40) + Duration::from_millis((300 * line + 7 * node) as u64);
        let lines = STREAM_BYTES / 100;
        state.log(node, time(0), FAILED_SCRIPT[0]);
        for line in 1..=lines {
            let text = format!(
                "{:<100}",
                format!("Unpacking libpackage-{line}:amd64 (1.{node}-0ubuntu1) ...")
            );
            state.log(node, time(line), &text);
            state.log_to(&agent, time(line), &text);
        }
        let end = time(lines + 1);
        FAILED_SCRIPT[1..].iter().for_each(|line| state.log(node, end, line));
    }
}

/// Adds the events of each node's launch, as a cluster with continuous provisioning has them.
fn tell_in_events(state: &mut AccountState) {
    state.is_continuous = true;
    for node in 1..=NODES {
        let script = |how| {
            format!(
                "Instance lifecycle script execution for EC2 Instance {} has {how}",
                instance_id(node)
            )
        };
        (0..5).for_each(|_| state.event(minutes_ago(40), Some(node), &script("Started"), None));
        state.event(minutes_ago(29), Some(node), &script("Failed"), Some(SCRIPTS_FAILED));
        state.event(
            minutes_ago(29),
            Some(node),
            "Instance creation in Cluster ml and IG gpu failed",
            Some(SCRIPTS_FAILED),
        );
    }
}

async fn explain(home: &Path, with_events: bool) -> Result<()> {
    let account = Account::start(0).await?;
    fail_at_length(&mut account.state());
    if with_events {
        tell_in_events(&mut account.state());
    }
    account.state().latency = LATENCY;
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        account.state().calls.clear();
        let start = Instant::now();
        let output = headwarden(home, &account)
            .args(["check", "--json", "--cluster", CLUSTER])
            .output()
            .await?;
        times.push(start.elapsed());

        let status: Value = serde_json::from_slice(&output.stdout)?;
        let incident = &status["incidents"][0];
        let instances = incident["instances"].as_array().map(Vec::len);
        ensure!(
            incident["rule"] == "apt-locked" && instances == Some(NODES),
            "a wrong answer: {status:#}"
        );
        let state = account.state();
        let rates = QUOTAS.map(|(call, quota)| {
            format!(
                "{call} {} times, at most {} a second of {quota}",
                state.count(call),
                state.peak_rate(call)
            )
        });
        println!("{} streams read; {}", status["streams_read"], rates.join("; "));
    }
    times.sort();
    let (least, median, most) = (times[0], times[ROUNDS / 2], times[ROUNDS - 1]);
    let verdict = if most < Duration::from_secs(5) { "met" } else { "MISSED" };
    println!(
        "check, {NODES} nodes, events {with_events}: least {least:.2?}, median {median:.2?}, most {most:.2?}; target 5 s {verdict}"
    );
    Ok(())
}

/// Counts for two minutes at the default clock, once the first readings are over.
async fn watch(nodes: usize) -> Result<String> {
    let (dir, account) = (tempfile::tempdir()?, Account::start(nodes).await?);
    account.state().is_continuous = true;
    account.state().latency = LATENCY;
    (1..=nodes).for_each(|node| {
        account.state().log(node, minutes_ago(600), "[SageMaker] The lifecycle scripts succeeded.")
    });
    let (root, conf) = (dir.path().display(), Head::new(dir.path(), 1)?.slurm_conf());
    let config = format!(
        "[http]\nlisten = '127.0.0.1:0'\n[slurm]\nconf = {conf:?}\nprefix = '{root}'\n\
         [paths]\nstate_dir = '{root}/state'\nruntime_dir = '{root}/run'\nresource_config = '{root}/resource_config.json'\n"
    );
    let path = dir.path().join("config.toml");
    std::fs::write(&path, config)?;
    let _daemon = headwarden(dir.path(), &account)
        .arg("serve")
        .arg("--config")
        .arg(path)
        .stderr(Stdio::null())
        .spawn()?;

    tokio::time::sleep(Duration::from_secs(25)).await;
    account.state().calls.clear();
    tokio::time::sleep(Duration::from_secs(120)).await;
    let state = account.state();
    let rates: Vec<_> = state
        .calls
        .iter()
        .map(|(call, times)| format!("{call} {}", times.len() as f64 / 2.0))
        .collect();
    Ok(format!("steady, {nodes} nodes, calls a minute: {}", rates.join(", ")))
}

#[tokio::main]
async fn main() -> Result<()> {
    for with_events in [false, true] {
        explain(tempfile::tempdir()?.path(), with_events).await?;
    }
    let (small, middling, large) = tokio::try_join!(watch(8), watch(NODES), watch(4096))?;
    println!("{small}\n{middling}\n{large}");
    Ok(())
}
