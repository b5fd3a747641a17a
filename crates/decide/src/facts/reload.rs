//! What a controller does to its jobs as it loads another config.
//!
//! The conditions are those of `_sync_jobs_to_conf` and `_sync_nodes_to_active_job` in Slurm's read_config.c.

use std::path::Path;

use headwarden_model::NodeName;
use headwarden_model::slurm::Job;
use headwarden_model::world::World;
use headwarden_slurm_conf::{Config, Records};

pub struct Reload<'a> {
    /// What the controller has, if that is known.
    old: Option<(&'a Config, Records<'a>)>,
    new: &'a Config,
    nodes: Records<'a>,
    partitions: Records<'a>,
    /// From Slurm 25.11, a job outlives the loss of a partition that it can do without.
    spares_partitions: bool,
}

impl<'a> Reload<'a> {
    pub fn new(world: &'a World, new: &'a Config) -> Self {
        Self {
            old: world.history.loaded.as_ref().map(|it| (&it.config, it.config.node_records())),
            new,
            nodes: new.node_records(),
            partitions: new.partition_records(),
            spares_partitions: world.answering().is_ok_and(|it| it.release >= Some((25, 11))),
        }
    }

    /// What the job needs and would lose, if it would end.
    pub fn needs(&self, job: &Job) -> Option<String> {
        if let Some((old, _)) = &self.old
            && Path::new(old.state_dir()) != Path::new(self.new.state_dir())
        {
            return Some(format!("its state, which is in {}", old.state_dir()));
        }
        let lost =
            Vec::from_iter(job.partitions.iter().filter(|it| !self.partitions.contains_key(*it)));
        let has_another = self.spares_partitions && lost.len() < job.partitions.len();
        if let Some(name) = lost.first().filter(|_| !has_another) {
            return Some(format!("partition {name}"));
        }
        let gone = job.nodes.iter().chain(&job.required).find(|name| self.is_gone(name));
        let gone = gone.map(|name| format!("node {name}"));
        gone.or_else(|| job.nodes.iter().find_map(|name| self.needs_of(name)))
    }

    /// A dynamic node is in no file, and comes back from the saved state.
    fn is_gone(&self, name: &NodeName) -> bool {
        let was_in_file =
            self.old.as_ref().is_some_and(|(_, nodes)| nodes.contains_key(name.as_ref()));
        let is_dynamic = !was_in_file && self.new.get("MaxNodeCount").is_some();
        !self.nodes.contains_key(name.as_ref()) && !is_dynamic
    }

    fn needs_of(&self, name: &NodeName) -> Option<String> {
        let new = self.nodes.get(name.as_ref())?;
        if new.is_down() {
            return Some(format!("node {name} not to be set DOWN"));
        }
        let old = self.old.as_ref()?.1.get(name.as_ref())?;
        let counts_cores = !self.new.get("SelectType").is_some_and(|it| it.ends_with("linear"));
        if counts_cores && old.cores() != new.cores() {
            return Some(format!("node {name} to keep its cores"));
        }
        (old.gpus() > 0 && old.gpus() != new.gpus())
            .then(|| format!("node {name} to keep its GPUs"))
    }

    /// Whether a job that is not known could need something that it drops.
    pub fn drops_a_node_or_partition(&self) -> bool {
        let mut nodes = self.old.iter().flat_map(|(_, nodes)| nodes.keys());
        nodes.any(|name| !self.nodes.contains_key(name))
            || self.dropped_partitions().next().is_some()
    }

    fn dropped_partitions(&self) -> impl Iterator<Item = String> {
        let names = self.old.iter().flat_map(|(old, _)| old.partitions()).map(|it| it.name);
        names.filter(|name| !self.partitions.contains_key(name))
    }

    /// The partitions that it drops, if that can end a job which runs in another.
    ///
    /// Such a job was submitted to both, and Slurm shows only the one that it runs in.
    pub fn dropped_in_doubt(&self, jobs: Option<&[Job]>) -> Vec<String> {
        let may_have_one = jobs.is_none_or(|jobs| jobs.iter().any(|job| !job.nodes.is_empty()));
        self.dropped_partitions().filter(|_| may_have_one && !self.spares_partitions).collect()
    }
}

#[cfg(test)]
mod tests {
    use headwarden_slurm_conf::{MAIN, Snapshot};

    use super::*;
    use crate::scene::{CONF, FILLED, Scene, change, healthy};

    fn config(main: &str) -> Config {
        Config::new(&Snapshot::from_iter([(MAIN, main)]))
    }

    #[test]
    fn only_a_later_slurm_spares_a_job_that_has_another_partition() {
        let job = Job { partitions: vec!["dev".into(), "ops".into()], ..Job::default() };
        let (new, running) = (
            config(&CONF.replace("=ops", "=renamed")),
            Job { nodes: vec!["n1".into()], ..job.clone() },
        );
        for (release, is_spared) in
            [((24, 11), false), ((25, 5), false), ((25, 11), true), ((26, 5), true)]
        {
            let world = healthy().with(|world| {
                change(&mut world.controller, |it| {
                    it.answer.as_mut().unwrap().release = Some(release)
                });
            });
            let reload = Reload::new(&world, &new);
            assert_eq!(reload.needs(&job).is_none(), is_spared, "{release:?}");
            assert_eq!(
                reload.dropped_in_doubt(Some(std::slice::from_ref(&running))).is_empty(),
                is_spared
            );
            assert!(reload.dropped_in_doubt(Some(std::slice::from_ref(&job))).is_empty());
        }
    }

    #[test]
    fn a_job_needs_the_number_of_its_gpus_and_not_their_name() {
        let with = |gres: &str| CONF.replace("=10.0.0.1", &format!("=10.0.0.1 Gres={gres}"));
        let world = healthy().saved(&with("gpu:8"), FILLED).reconfigured();
        let job = Job { nodes: vec!["n1".into()], ..Job::default() };
        let needs = |gres| Reload::new(&world, &config(&with(gres))).needs(&job);
        assert_eq!(needs("gpu:h100:8,efa:32"), None);
        assert_eq!(needs("gpu:7").as_deref(), Some("node n1 to keep its GPUs"));
    }
}
