//! The commands that plan, start and approve runs.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use headwarden_model::run::{Params, RunState, StepState};
use headwarden_wire::{Approval, Run, RunRequest};

use crate::args::{Call, Decision, Start};
use crate::client::Client;
use crate::{Output, show};

const WAIT_PAUSE: Duration = Duration::from_millis(200);

impl Call {
    async fn send(
        &self,
        client: &Client,
        dry_run: bool,
        plan_digest: Option<String>,
    ) -> Result<Run> {
        let mut params = Params::new();
        for (key, value) in &self.params {
            if params.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != *value) {
                bail!("{key} is given twice; several nodes go in one list, as in node=a,b");
            }
        }
        let request = RunRequest { params, dry_run, force: self.force.clone(), plan_digest };
        client.post(&["runbooks", &self.name, "runs"], &request).await
    }
}

pub async fn plan(client: &Client, out: Output, call: Call) -> Result<ExitCode> {
    let run = call.send(client, true, None).await?;
    out.print(&run, show::plan)?;
    Ok(exit_code(run.state))
}

pub async fn start(
    client: &Client,
    out: Output,
    Start { call, yes, no_wait }: Start,
) -> Result<ExitCode> {
    if yes {
        return follow(client, out, call.send(client, false, None).await?, false, no_wait).await;
    }
    if !std::io::stdin().is_terminal() {
        bail!(
            "there is no terminal to ask on; see \"headwarden runbook plan {}\", then pass --yes",
            call.name
        );
    }
    let shown = call.send(client, true, None).await?;
    write!(anstream::stderr(), "{}", show::plan(&shown))?;
    // Asked again, a plan that was refused might start, and nobody has agreed to it.
    if shown.state.is_final() {
        out.print(&shown, |run| show::run_ending(run).trim_start().to_owned())?;
        return Ok(exit_code(shown.state));
    }
    if !confirmed()? {
        bail!("nothing was done");
    }
    follow(client, out, call.send(client, false, Some(shown.plan_digest)).await?, true, no_wait)
        .await
}

fn confirmed() -> Result<bool> {
    write!(anstream::stderr(), "\nRun it? [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub async fn approve(
    client: &Client,
    out: Output,
    decision: Decision,
    no_wait: bool,
) -> Result<ExitCode> {
    let approval = Approval { reason: decision.why.reason, plan_digest: None };
    follow(
        client,
        out,
        client.post(&["runs", &decision.id, "approve"], &approval).await?,
        false,
        no_wait,
    )
    .await
}

/// Ctrl-C leaves the run running.
async fn follow(
    client: &Client,
    out: Output,
    run: Run,
    plan_is_shown: bool,
    no_wait: bool,
) -> Result<ExitCode> {
    let id = run.id.clone().unwrap_or_default();
    tokio::select! {
        code = narrate(client, out, run, plan_is_shown, no_wait) => code,
        _ = tokio::signal::ctrl_c() => bail!("detached; {id} goes on, see \"headwarden runs {id}\""),
    }
}

/// Shows a run as it goes, and then the run that follows it.
async fn narrate(
    client: &Client,
    out: Output,
    mut run: Run,
    mut plan_is_shown: bool,
    no_wait: bool,
) -> Result<ExitCode> {
    let say = |text: String| if out.json { Ok(true) } else { out.write(&text) };
    let mut first = None;
    loop {
        let id = run.id.clone().context("the daemon gave the run no id")?;
        if !std::mem::take(&mut plan_is_shown) {
            say(show::plan(&run) + "\n")?;
        }
        let (mut steps_shown, mut wait_shown) = (0, None);
        loop {
            let done = run
                .steps
                .iter()
                .take_while(|step| matches!(step.state, StepState::Succeeded | StepState::Failed));
            for (index, step) in done.enumerate().skip(steps_shown) {
                say(show::step(index, step))?;
                steps_shown += 1;
            }
            if let Some(step) = run
                .steps
                .get(steps_shown)
                .filter(|step| step.output.is_some() && step.output != wait_shown)
            {
                say(show::step(steps_shown, step))?;
                wait_shown = step.output.clone();
            }
            // Only a trigger token's run can wait, and it is not for its holder to approve.
            if run.state != RunState::Running || no_wait {
                break;
            }
            tokio::time::sleep(if wait_shown.is_some() { WAIT_PAUSE * 5 } else { WAIT_PAUSE })
                .await;
            run = client
                .get(&["runs", &id], &[])
                .await
                .with_context(|| format!("lost sight of {id}, which may still be running"))?;
        }
        say(show::run_ending(&run))?;

        let (state, next) = (run.state, run.followed_by.clone());
        let first = first.get_or_insert(run);
        match next.filter(|_| !no_wait) {
            Some(next) => run = client.get(&["runs", &next], &[]).await?,
            None => return out.print(first, |_| String::new()).map(|()| exit_code(state)),
        }
        say("\n".to_owned())?;
    }
}

fn exit_code(state: RunState) -> ExitCode {
    ExitCode::from(match state {
        RunState::Succeeded | RunState::Running | RunState::WaitingApproval => 0,
        RunState::Failed | RunState::Cancelled | RunState::Expired => 1,
        RunState::Refused => 3,
        RunState::NeedsOperator => 4,
    })
}
