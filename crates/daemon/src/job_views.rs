//! A job's record as the API gives it.

use headwarden_decide::jobs::{Family, family, summary};
use headwarden_jobs::weigh_node_faults;
use headwarden_model::{JobRecord, JobRef};
use headwarden_wire::{self as wire, Audience};

use crate::{Daemon, Error, Result};

impl Daemon {
    pub async fn job(
        &self,
        id: &JobRef,
        audience: impl Fn(&JobRecord) -> Audience,
    ) -> Result<wire::Job> {
        let unknown = || {
            Error::NotFound(format!(
                "job {id} is not on record: it has not started, or it ran before the daemon did"
            ))
        };
        let Family { mut chosen, earlier, tasks } =
            family(self.store.job(id).await?, |record| &record.job).ok_or_else(unknown)?;
        // A fault can come to light after the job was recorded.
        let faults = self.node_faults([&chosen.job].into_iter()).await?;
        weigh_node_faults(&mut chosen, &faults, &self.rules());
        let show = |record: &JobRecord| self.show_job(record, audience(record));
        Ok(wire::Job { earlier_runs: earlier.iter().map(show).collect(), tasks, ..show(&chosen) })
    }

    pub fn show_job(&self, record: &JobRecord, audience: Audience) -> wire::Job {
        let mut record = record.clone();
        let world = self.world();
        let progress =
            world.job_output.last().and_then(|output| output.get(&record.job.status.attempt));
        if let Some(progress) = progress.filter(|_| !record.job.status.state.has_ended()) {
            record.output.clone_from(&progress.files);
            record.diagnosis.findings.extend(progress.cpu_fallback.clone());
        }
        wire::Job::new(&record, summary(&record), audience)
    }
}
