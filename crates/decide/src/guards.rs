//! The conditions that runbooks share.

use headwarden_model::{
    Captured, ClusterStatus, ConfDir, DiskRole, Guard, GuardVerdict, Service, Unit, Version, World,
};
use headwarden_slurm_conf::{ACCOUNTING, Config, MAIN, losses};

use crate::checks::is_full;
use crate::fit::{fits_inventory, jobs_ended};
use crate::words::{count, list_losses};

/// A guard that has its name and waits for its verdict.
#[derive(Clone, Copy)]
pub struct Ask {
    name: &'static str,
    forceable: bool,
}

impl Ask {
    /// Nobody can override it.
    pub const fn strict(name: &'static str) -> Self {
        Self { name, forceable: false }
    }

    /// An operator who has seen the plan can override it with `--force`.
    pub const fn forceable(name: &'static str) -> Self {
        Self { name, forceable: true }
    }

    fn answer(self, verdict: GuardVerdict, blocks: bool, detail: impl Into<String>) -> Guard {
        let Self { name, forceable } = self;
        Guard {
            name: name.to_owned(),
            verdict,
            detail: detail.into(),
            evidence: None,
            blocks,
            forceable,
        }
    }

    pub fn pass(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Pass, false, detail)
    }

    pub fn fail(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Fail, true, detail)
    }

    pub fn fail_quoting(self, detail: impl Into<String>, evidence: Captured) -> Guard {
        Guard { evidence: Some(evidence), ..self.fail(detail) }
    }

    pub fn unknown(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, true, detail)
    }

    /// Unknown, where the runbook can safely go on without knowing.
    pub fn unsure(self, detail: impl Into<String>) -> Guard {
        self.answer(GuardVerdict::Unknown, false, detail)
    }
}

pub const JOBS: Ask = Ask::forceable("jobs");
pub const CONTROLLER: Ask = Ask::strict("controller");
pub const SLURM_CONF: Ask = Ask::strict("slurm-conf");

/// The version on disk, or the guard that says why there is none to work on.
pub fn loadable_conf(world: &World) -> Result<&Version, Guard> {
    match world.slurm_conf.fresh() {
        Ok(ConfDir::Present { version, rejected: None }) => Ok(version),
        Ok(ConfDir::Present { rejected: Some(reason), .. }) => Err(SLURM_CONF
            .fail_quoting("Slurm cannot load slurm.conf; correct it first", reason.clone())),
        Ok(ConfDir::Missing) => {
            Err(SLURM_CONF.fail("slurm.conf is missing; restore-slurm-conf comes first"))
        }
        Err(_) => Err(SLURM_CONF.unknown("the config directory cannot be read")),
    }
}

/// Of several heads that share one config directory, only the acting primary may write to it.
pub fn primary(world: &World) -> Guard {
    let guard = Ask::strict("primary");
    let hosts = world.usable_conf().map(|version| version.config.controllers()).unwrap_or_default();
    let acting =
        world.answering().ok().map(|loaded| loaded.host.as_str()).or(hosts.first().copied());
    let is_us =
        |host: &str| host == "localhost" || host.split('.').next() == Some(&world.site.hostname);
    match acting {
        Some(host) if is_us(host) => guard.pass("this node is the acting controller"),
        Some(_) => guard.fail("another node is the acting controller, and only that one may act"),
        None if world.unit(Service::Slurmctld).is_some() => {
            guard.pass("this node has the slurmctld unit")
        }
        None => guard.unknown("nothing shows that this node is the controller"),
    }
}

/// A controller that loads `config` ends every job whose node or partition it lacks.
pub fn jobs(world: &World, config: &Config) -> Guard {
    let Ok(jobs) = world.jobs.fresh() else {
        let is_same =
            |loaded: &Version| loaded.config.meaning(ACCOUNTING) == config.meaning(ACCOUNTING);
        // The controller may have moved on from the last version that was seen loaded.
        let is_outdated = world
            .controller
            .last()
            .is_some_and(|controller| controller.ran.is_unrecognised())
            || world.inventory.last().is_some_and(|inventory| !fits_inventory(config, inventory));
        return match world.history.loaded.as_deref().is_some_and(is_same) && !is_outdated {
            true => JOBS.unsure(
                "the jobs cannot be listed, but the nodes and partitions are those last loaded",
            ),
            false => JOBS.unknown("the jobs cannot be listed, so some may be lost"),
        };
    };
    match &jobs_ended(config, jobs)[..] {
        [] => JOBS.pass(format!(
            "the file has the nodes and partitions of all {}",
            count(jobs.len(), "job")
        )),
        ended => {
            let detail = format!("loading this slurm.conf would end {}", count(ended.len(), "job"));
            JOBS.fail_quoting(detail, Captured::new(ended.join("\n")))
        }
    }
}

/// Starting on `config` must not drop what an operator set.
pub fn settings(world: &World, config: &Config) -> Guard {
    let guard = Ask::forceable("settings");
    let Some(baseline) = &world.history.baseline else {
        return guard.unsure("there is no baseline to compare with");
    };
    let lost = losses(&baseline.config, config);
    match lost.len() {
        0 => guard.pass(format!("nothing in version {}, the baseline, is lost", baseline.id)),
        n => guard.fail_quoting(
            format!(
                "slurm.conf lacks {} of the baseline; see \"conf diff\" and \"conf accept\"",
                count(n, "setting")
            ),
            list_losses(&lost),
        ),
    }
}

/// A reconfigure loads everything on disk, including what someone has not finished editing.
pub fn no_unapplied_edit(world: &World, current: &Version) -> Guard {
    let guard = Ask::forceable("unapplied-edit");
    let Some(running) = world.running_conf() else {
        return guard.fail("the controller runs a config that was never seen here, so the file may hold other changes");
    };
    let is_apart = |name: &&String| {
        *name != MAIN && *name != ACCOUNTING && !current.config.includes().contains(name)
    };
    let mut other_files =
        current.snapshot.files.keys().chain(running.snapshot.files.keys()).filter(is_apart);
    if running.config.meaning(ACCOUNTING) == current.config.meaning(ACCOUNTING)
        && other_files.all(|name| running.snapshot.bytes(name) == current.snapshot.bytes(name))
    {
        return guard.pass("apart from accounting, the files are what the controller runs");
    }
    guard.fail(format!(
        "it would also load someone's other edit; see \"conf diff {} {}\"",
        running.id, current.id
    ))
}

/// A reconfigure that fails while the controller has no accounting gives the cluster a new id.
pub fn slurmdbd(world: &World) -> Guard {
    let guard = Ask::strict("slurmdbd");
    match world.slurmdbd.fresh() {
        Ok(Ok(())) => guard.pass("slurmdbd answers"),
        Ok(Err(silence)) => guard.fail_quoting(
            "slurmdbd does not answer, and a reconfigure now could change the cluster's id; start it first",
            silence.answer.detail.clone(),
        ),
        Err(_) => guard.unknown("slurmdbd could not be asked"),
    }
}

/// Reconfiguring during a reboot or replacement can make it stick.
pub fn hyperpod_idle(world: &World) -> Guard {
    let guard = Ask::forceable("hyperpod");
    let Ok(nodes) = world.nodes.fresh() else { return guard.unknown("the nodes cannot be read") };
    let status = world.cluster.fresh().map(|watch| &watch.cluster.status);
    match (nodes.values().filter(|node| node.belongs_to_hyperpod()).count(), status) {
        (n @ 1.., _) => guard.fail(format!("HyperPod is recovering {}", count(n, "node"))),
        (0, Ok(ClusterStatus::InService)) => guard.pass("HyperPod is not changing the cluster"),
        (0, Ok(status)) => guard.fail(format!("the cluster is {status}")),
        (0, Err(_)) => guard.pass(
            "no node has an Action: reason, which stands in for SageMaker while it is not read",
        ),
    }
}

pub fn munge(world: &World) -> Guard {
    let guard = Ask::strict("munge");
    match world.munge().map(Unit::is_down) {
        Some(true) => {
            guard.fail("munge is stopped, and slurmctld cannot work without it; start it first")
        }
        Some(false) => guard.pass("munge is running"),
        None => guard.unsure("no munge unit is in use"),
    }
}

pub fn state_disk(world: &World) -> Guard {
    let guard = Ask::forceable("state-disk");
    let mut disks = world.disks.fresh().into_iter().flatten();
    match disks.find(|disk| disk.role == DiskRole::SlurmState) {
        Some(disk) if is_full(disk.space) => {
            guard.fail("StateSaveLocation is full; make room first")
        }
        Some(_) => guard.pass("StateSaveLocation has room"),
        None => guard.unknown(
            "StateSaveLocation cannot be read, and a start without its state loses every job",
        ),
    }
}
