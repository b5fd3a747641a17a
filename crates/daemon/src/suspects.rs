//! Stores the claims that jobs' output makes against nodes.

use headwarden_decide::suspects::accuse;
use headwarden_jobs::faulty_nodes;
use headwarden_model::{JobDetails, JobRecord, Readout, Suspect, World};
use headwarden_store::Batch;

use crate::Daemon;

pub(crate) const CURSOR: &str = "suspects";

impl Daemon {
    /// For a job that has printed a GPU hardware error and is still running.
    pub(crate) async fn accuse_nodes_of(
        &self,
        job: &JobDetails,
        readout: &Readout,
    ) -> headwarden_store::Result<()> {
        let conf = self.world().usable_conf().cloned();
        let faulty_nodes =
            faulty_nodes(job, Some(readout), &*self.edges.slurm, conf.as_deref()).await;
        let record =
            JobRecord { faulty_nodes, diagnosis: readout.diagnosis.clone(), ..job.clone().into() };
        self.keep_with_suspects(Batch::default(), |all, _, world| accuse(all, &record, world)).await
    }

    /// Keeps `batch`, together with the claims if `change` alters them.
    pub(crate) async fn keep_with_suspects(
        &self,
        batch: Batch,
        change: impl FnOnce(&mut Vec<Suspect>, &Batch, &World),
    ) -> headwarden_store::Result<()> {
        let _alone = self.suspecting.lock().await;
        let world = self.world();
        let mut suspects = world.suspects.to_vec();
        change(&mut suspects, &batch, &world);
        if suspects == *world.suspects {
            return self.keep(batch).await;
        }
        self.keep(batch.with_cursor(CURSOR, &suspects)?).await?;
        self.world.send_modify(|world| world.suspects = suspects.into());
        Ok(())
    }
}
