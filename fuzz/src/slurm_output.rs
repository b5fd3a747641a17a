use std::sync::Arc;

use async_trait::async_trait;
use headwarden_host::{Command, Exit, Output, Runner};
use headwarden_model::conf::{Origin, Version};
use headwarden_model::job::Scheduler;
use headwarden_model::slurm::{Slurm, Start};
use headwarden_model::{Fault, VersionId};
use headwarden_slurm::{Install, SlurmClient};
use headwarden_slurm_conf::Snapshot;
use jiff::Timestamp;

/// Prints this for every command, with `~` for the word that the command was told to end fields with.
struct Parrot(String);

#[async_trait]
impl Runner for Parrot {
    async fn run(&self, command: Command) -> Result<Output, Fault> {
        let mut words = command.args.iter().chain(command.env.iter().map(|(_, value)| value));
        let end = words.find_map(|word| word.split('~').nth(1)).unwrap_or_default();
        let stdout = self.0.replace('~', &format!("~{end}~"));
        Ok(Output { exit: Exit::Success, stdout, stderr: String::new() })
    }

    async fn memory_files(&self, _: Command, _: &str) -> Result<Vec<(String, Vec<u8>)>, Fault> {
        Ok(Vec::new())
    }
}

pub fn slurm_output(input: &[u8]) {
    let text = String::from_utf8_lossy(input).into_owned();
    let install = Install {
        prefix: None,
        slurm_conf: "slurm.conf".into(),
        hostname: "head".into(),
        scratch_dir: std::env::temp_dir(),
    };
    let slurm = SlurmClient::new(install, Arc::new(Parrot(text.clone())));
    let via = &Version::new(VersionId(1), Origin::Disk, Timestamp::UNIX_EPOCH, Snapshot::default());
    futures::executor::block_on(async {
        // Whatever is printed and is not understood must not pass for nothing.
        let is_blank = text.trim().is_empty();
        assert!(is_blank || !slurm.nodes(via).await.is_ok_and(|it| it.is_empty()));
        assert!(is_blank || !slurm.jobs(via).await.is_ok_and(|it| it.is_empty()));
        assert!(is_blank || !slurm.job_states(Some(via)).await.is_ok_and(|it| it.is_empty()));

        let _ = (slurm.controller(via).await, slurm.reserved(via).await, slurm.backlog(via).await);
        let _ = (slurm.start_times(via, Start::Boot, &[]).await, slurm.queue().await);
        let _ = slurm.node_faults("n1", Timestamp::UNIX_EPOCH).await;
        let details =
            [slurm.job_details(None, &[]).await, slurm.accounted_details(None, &[]).await];
        for job in details.iter().flatten().flatten() {
            let _ = (job.node_names(), job.array_task(), job.family());
        }
    });
}
