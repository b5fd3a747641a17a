//! `headwarden job`: prints what Slurm said, or else what the daemon recorded.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use headwarden_model::Fault;
use headwarden_model::job::JobRef;
use headwarden_wire as wire;
use jiff::Timestamp;

use crate::client::Client;
use crate::locate::{self, Target};
use crate::{Global, Output, show};

/// `from_slurm` is not awaited if the user has named a daemon, whose cluster may be another.
pub async fn run(
    id: &JobRef,
    global: &Global,
    from_slurm: impl Future<Output = Result<wire::Job, Fault>>,
) -> Result<ExitCode> {
    let recorded = async |target: Target| -> Result<wire::Job> {
        Client::new(target, global)?.get(&["jobs", &id.to_string()], &[]).await
    };
    let daemon = locate::daemon(global, false);
    let job = if global.names_a_daemon() {
        recorded(daemon?).await?
    } else {
        let job = from_slurm.await;
        // Slurm forgets, and files are deleted or written over. The daemon read them in time.
        let has_read = |job: &wire::Job| job.output.iter().any(|file| file.unread.is_none());
        let is_wanting =
            job.as_ref().ok().is_none_or(|job| job.state.is_failure() && !has_read(job));
        let record = match daemon.ok().filter(|daemon| is_wanting && !daemon.is_demo()) {
            Some(daemon) => recorded(daemon).await.ok(),
            None => None,
        };
        let is_better = |record: &wire::Job| {
            job.as_ref().ok().is_none_or(|job| {
                has_read(record) && (&record.id, record.submitted_at) == (&job.id, job.submitted_at)
            })
        };
        match record.filter(is_better) {
            Some(mut record) => {
                record.notes.push(
                    "This is the daemon's record, since Slurm or the output can no longer say."
                        .to_owned(),
                );
                record
            }
            None => job.map_err(|fault| anyhow!("{}", fault.in_full()))?,
        }
    };
    Output::new(global.json).print(&job, |job| show::job(job, Timestamp::now()))?;
    Ok(ExitCode::from(u8::from(job.is_troubled())))
}

/// The caller's own jobs. A daemon that is named gives those of the user of that name.
pub async fn recent(
    global: &Global,
    from_slurm: impl Future<Output = Result<Vec<wire::Job>, Fault>>,
) -> Result<ExitCode> {
    let items = if global.names_a_daemon() {
        let daemon = locate::daemon(global, false)?;
        let user = [("user", std::env::var("USER").ok().filter(|_| !daemon.is_demo()))];
        Client::new(daemon, global)?.list(&["jobs"], &user, Some(10)).await?.items
    } else {
        from_slurm.await.map_err(|fault| anyhow!("{}", fault.in_full()))?
    };
    let page = wire::Page { items, next: None };
    Output::new(global.json)
        .print(&page, |page| show::recent_jobs(&page.items, Timestamp::now()))?;
    Ok(ExitCode::SUCCESS)
}
