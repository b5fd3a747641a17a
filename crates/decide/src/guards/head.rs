//! What must hold before the head node's config or services are changed.

use headwarden_model::Captured;
use headwarden_model::conf::{ConfDir, Version};
use headwarden_model::host::{DiskRole, Service, Unit};
use headwarden_model::hyperpod::ClusterStatus;
use headwarden_model::run::{Guard, Route};
use headwarden_model::slurm::NoAnswerReason;
use headwarden_model::world::World;
use headwarden_slurm_conf::{
    ACCOUNTING, Config, Lookups, MAIN, Snapshot, losses, topology_fault, untested,
};

use super::{GuardSpec, HYPERPOD, JOBS, SLURM_CONF};
use crate::facts::controller::is_full;
use crate::facts::inventory::fits_inventory;
use crate::facts::recoveries::in_flight;
use crate::facts::reload::Reload;
use crate::words::{count, list, list_losses};

/// The version on disk, or the guard that says why there is none to work on.
pub fn loadable_conf(world: &World) -> Result<&Version, Guard> {
    match world.slurm_conf.fresh() {
        Ok(ConfDir::Present { version, rejected: None }) => Ok(version),
        Ok(ConfDir::Present { rejected: Some(reason), .. }) => Err(SLURM_CONF.fail_quoting(
            "Slurm cannot load slurm.conf; correct it first, or see rollback-slurm-conf",
            reason.clone(),
        )),
        Ok(ConfDir::Missing) => {
            Err(SLURM_CONF.fail("slurm.conf is missing; restore-slurm-conf comes first"))
        }
        Err(_) => Err(SLURM_CONF.unknown_blocking("the config directory cannot be read")),
    }
}

/// Of several heads that share one config directory, only the acting primary may write to it.
pub fn primary(world: &World) -> Guard {
    let guard = GuardSpec::strict("primary");
    let hosts = world.usable_conf().map(|version| version.config.controllers()).unwrap_or_default();
    let acting =
        world.answering().ok().map(|loaded| loaded.host.as_str()).or(hosts.first().copied());
    match acting {
        Some(host) if world.is_us(host) => guard.pass("this node is the acting controller"),
        Some(_) => guard.fail("another node is the acting controller, and only that one may act"),
        None if world.unit(Service::Slurmctld).is_some() => {
            guard.pass("this node has the slurmctld unit")
        }
        None => guard.unknown_blocking("nothing shows that this node is the controller"),
    }
}

/// A controller that loads `config` must keep every job.
pub fn jobs(world: &World, config: &Config) -> Guard {
    let Ok(jobs) = world.jobs.fresh() else {
        let is_same =
            |loaded: &Version| loaded.config.meaning(ACCOUNTING) == config.meaning(ACCOUNTING);
        // The controller may have moved on from the last version that was seen loaded.
        let is_outdated = world.runs_unrecognised_conf()
            || world.inventory.last().is_some_and(|inventory| !fits_inventory(config, inventory));
        return match world.history.loaded.as_deref().is_some_and(is_same) && !is_outdated {
            true => JOBS.unknown_advisory(
                "the jobs cannot be listed, but the nodes and partitions are those last loaded",
            ),
            false => JOBS.unknown_blocking("the jobs cannot be listed, so some may be lost"),
        };
    };
    let reload = Reload::new(world, config);
    let ended =
        jobs.iter().filter_map(|job| Some(format!("job {} needs {}", job.id, reload.needs(job)?)));
    match &Vec::from_iter(ended)[..] {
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

/// Nobody vouches for a change that the validation does not test, so a person must have seen it named.
pub fn tested(world: &World, new: (&Config, &Snapshot), lookups: &Lookups) -> Guard {
    let loaded = world.history.loaded.as_deref().filter(|_| !world.runs_unrecognised_conf());
    tested_since(world, loaded.map(|it| (&it.config, &it.snapshot)), new, lookups)
}

/// The same, where `old` is what a controller is known to have run on.
pub fn tested_since(
    world: &World,
    old: Option<(&Config, &Snapshot)>,
    new: (&Config, &Snapshot),
    lookups: &Lookups,
) -> Guard {
    let (guard, (config, _)) = (GuardSpec::forceable("tested"), new);
    let Some(old @ (loaded, _)) = old else {
        return guard.ask("the config that the controller last loaded was never seen here, so what differs from it is not known");
    };
    let name = |config: &Config| config.get("ClusterName").unwrap_or_default().to_lowercase();
    if name(loaded) != name(config) && loaded.state_dir() == config.state_dir() {
        return guard.fail(
            "ClusterName is not the one in the saved state, so the controller would not start",
        );
    }
    let mut untested = untested(old, new, lookups);
    let jobs = world.jobs.fresh().ok().map(Vec::as_slice);
    let reload = Reload::new(world, config);
    if world.answering().is_err() && reload.drops_a_node_or_partition() {
        let why = "the controller is down, and accounting shows neither held jobs nor the nodes that jobs ask for";
        untested.insert("a node or partition that is dropped".to_owned(), why);
    }
    for name in reload.dropped_in_doubt(jobs) {
        let why = "before Slurm 25.11, dropping it ends a job that runs elsewhere and was also submitted to it";
        untested.insert(format!("PartitionName={name}"), why);
    }
    if untested.is_empty() {
        return guard
            .pass("the validation covers all that differs from what the controller has loaded");
    }
    let lines = Vec::from_iter(untested.iter().map(|(key, why)| format!("{key}: {why}")));
    let detail =
        format!("{} cannot be tested without loading the file", count(lines.len(), "change"));
    Guard { evidence: Some(Captured::new(lines.join("\n"))), ..guard.ask(detail) }
}

/// Starting on `config` must not drop what an operator set.
pub fn settings(world: &World, config: &Config) -> Guard {
    let guard = GuardSpec::forceable("settings");
    let Some(baseline) = &world.history.baseline else {
        return guard.unknown_advisory("there is no baseline to compare with");
    };
    let lost = losses(&baseline.config, config);
    match lost.len() {
        0 => guard.pass(format!("nothing in version {}, the baseline, is lost", baseline.id)),
        n => guard.fail_quoting(
            format!(
                "slurm.conf lacks {} of the baseline; see \"conf diff {}\" and \"conf accept\"",
                count(n, "setting"),
                baseline.id
            ),
            list_losses(&lost),
        ),
    }
}

/// A reconfigure loads everything on disk, including what someone has not finished editing.
pub fn no_unapplied_edit(world: &World, current: &Version) -> Guard {
    let guard = GuardSpec::forceable("unapplied-edit");
    let Some(running) = world.history.loaded.as_deref().filter(|_| !world.runs_unrecognised_conf())
    else {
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

/// Before Slurm 24.11.1, reconfiguring a backup that has taken over can crash it or split the cluster.
pub fn no_takeover(world: &World) -> Guard {
    let guard = GuardSpec::strict("takeover");
    let primary = world.usable_conf().and_then(|it| it.config.controllers().first().copied());
    match primary.is_none_or(|host| world.is_us(host)) {
        true => guard.pass("this node is the primary controller"),
        false => {
            guard.fail("a backup must not be reconfigured while it acts; start the primary first")
        }
    }
}

/// A reconfigure that fails while the controller has no accounting gives the cluster a new id.
pub fn slurmdbd(world: &World) -> Guard {
    let guard = GuardSpec::strict("slurmdbd");
    match world.slurmdbd.fresh() {
        Ok(Ok(())) => guard.pass("slurmdbd answers"),
        Ok(Err(silence)) => guard.fail_quoting(
            "slurmdbd does not answer, and a reconfigure now could change the cluster's id; start it first",
            silence.answer.detail.clone(),
        ),
        Err(_) => guard.unknown_blocking("slurmdbd could not be asked"),
    }
}

/// What HyperPod is in the middle of, or else how we know that it is idle.
fn hyperpod_work(world: &World) -> Result<String, &'static str> {
    let nodes = world.nodes.last().into_iter().flat_map(|nodes| nodes.values());
    let through_api =
        world.running_runs().filter(|run| matches!(run.handover(), Some((Route::Api, _))));
    let marked = nodes.filter(|node| node.belongs_to_hyperpod()).count()
        + through_api.flat_map(|run| run.targets()).count();
    let cluster = world.sagemaker.fresh().map(|watch| &watch.cluster);
    match (marked.max(cluster.map_or(0, |_| in_flight(world).len())), cluster) {
        (n @ 1.., _) => Ok(format!("HyperPod is recovering {}", count(n, "node"))),
        (0, Ok(it)) if it.status != ClusterStatus::InService => {
            Ok(format!("the cluster is {}", it.status))
        }
        (0, Ok(it)) if it.is_being_patched() => Ok("HyperPod is patching the cluster".to_owned()),
        (0, Ok(it)) => match list(it.scaling_groups().map(|group| &group.name)) {
            names if names.is_empty() => Err("HyperPod is not changing the cluster"),
            names => Ok(format!("HyperPod is scaling {names}")),
        },
        (0, Err(_)) => {
            Err("no node has an Action: reason, which stands in for SageMaker while it is not read")
        }
    }
}

/// Reconfiguring or restarting the controller during a reboot or replacement can make it stick.
pub fn hyperpod_idle(world: &World) -> Guard {
    match hyperpod_work(world) {
        _ if world.nodes.fresh().is_err() => HYPERPOD.unknown_blocking("the nodes cannot be read"),
        Ok(work) => HYPERPOD.fail(work),
        Err(idle) => HYPERPOD.pass(idle),
    }
}

/// The same question, for a plan that need not wait for HyperPod.
pub fn hyperpod_undisturbed(world: &World) -> Guard {
    match hyperpod_work(world) {
        Ok(work) => HYPERPOD.pass(format!("{work}, and this need not wait for that")),
        Err(_) if world.nodes.fresh().is_err() => HYPERPOD
            .unknown_advisory("the nodes cannot be read, and this need not wait for a recovery"),
        Err(idle) => HYPERPOD.pass(idle),
    }
}

pub fn topology(config: &Config, snapshot: &Snapshot) -> Guard {
    let guard = GuardSpec::forceable("topology");
    match topology_fault(config, snapshot) {
        Some(fault) => {
            guard.fail(format!("{fault}, so the controller would hang, die or refuse jobs"))
        }
        None => guard.pass("no topology is asked for and missing"),
    }
}

pub fn inventory(world: &World, config: &Config) -> Guard {
    let guard = GuardSpec::forceable("inventory");
    match world.inventory.fresh() {
        Ok(inventory) if fits_inventory(config, inventory) => {
            guard.pass("the file has the nodes that the cluster has")
        }
        Ok(_) => guard.fail("the file's nodes are not those in HyperPod's inventory"),
        Err(_) => guard.unknown_advisory("there is no inventory to compare the file's nodes with"),
    }
}

pub fn munge(world: &World) -> Guard {
    let guard = GuardSpec::strict("munge");
    let silence = world.silence();
    match world.munge().map(Unit::is_down) {
        Some(true) => guard.fail("munge is stopped, and slurmctld cannot work without it; start-service unit=munge comes first"),
        _ if silence.is_some_and(|it| it.answer.reason == NoAnswerReason::Munge) => {
            guard.fail("munge gives no credentials, so the controller only looks dead; restart munge")
        }
        Some(false) => guard.pass("munge is running"),
        None => guard.unknown_advisory("no munge unit is in use"),
    }
}

pub fn state_disk(world: &World) -> Guard {
    let guard = GuardSpec::forceable("state-disk");
    let mut disks = world.disks.fresh().into_iter().flatten();
    match disks.find(|disk| disk.role == DiskRole::SlurmState) {
        Some(disk) if is_full(disk.space) => {
            guard.fail("StateSaveLocation is full; make room first")
        }
        Some(_) if world.state_dir.fresh().is_ok_and(|dir| dir.is_unwritable) => {
            guard.fail("Slurm's user cannot write to StateSaveLocation; mend that first")
        }
        Some(_) => guard.pass("StateSaveLocation has room"),
        None => guard.unknown_blocking(
            "StateSaveLocation cannot be read, and a start without its state loses every job",
        ),
    }
}
