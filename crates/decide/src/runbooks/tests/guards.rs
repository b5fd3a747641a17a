//! For each guard of each runbook, a world in which it alone objects. Removing any guard fails its row.

use std::collections::BTreeSet;

use headwarden_model::Asker::{Machine, Person};
use headwarden_model::conf::*;
use headwarden_model::host::*;
use headwarden_model::hyperpod::*;
use headwarden_model::node::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::run::*;
use headwarden_model::slurm::*;
use headwarden_model::world::*;
use headwarden_model::*;
use headwarden_slurm_conf::{ACCOUNTING, MAIN, Snapshot};
use jiff::Timestamp;

use crate::runbooks::plan;
use crate::scene::*;

/// Those that one piece of code adds to every plan, so that one row covers them all.
const SHARED: [&str; 9] = [
    "hyperpod",
    "primary",
    "one-at-a-time",
    "maintenance",
    "patching",
    "breaker",
    "budget",
    "repeat",
    "node-budget",
];

type Row = (Request, Asker, &'static str, World);

fn edited(from: &str, to: &str) -> World {
    healthy().saved(&CONF.replace(from, to), FILLED)
}

fn no_slurmdbd(world: &mut World) {
    world.slurmdbd = Observation::of(Err(silence(NoAnswerReason::Other, 1)));
}

/// The source worked before the daemon was restarted, and has not answered since.
fn awaited(source: Source) -> impl FnOnce(&mut World) {
    move |world| {
        *world.status_mut(source) = SourceStatus { has_worked: true, ..SourceStatus::default() }
    }
}

fn job_on_n4(world: &mut World) {
    change(&mut world.jobs, |jobs| jobs[0].nodes = vec!["n4".into()]);
}

fn name(version: World) -> impl FnOnce(&mut World) {
    move |world| {
        world.history.named = version
            .history
            .latest
            .map(|it| Version::new(VersionId(9), it.origin, it.seen_at, it.snapshot.clone()).into())
    }
}

/// The baseline has more at its top, and the controller has loaded it without one line.
fn having_lost(top: &str, line: &str) -> World {
    let whole = format!("{top}{CONF}");
    let baseline = Snapshot::from_iter([(MAIN, whole.as_str()), (ACCOUNTING, FILLED)]);
    let baseline = Version::new(VersionId(1), Origin::Disk, Timestamp::UNIX_EPOCH, baseline);
    let world = healthy().with(|world| world.history.baseline = Some(baseline.into()));
    world.saved(&whole.replace(line, ""), FILLED).reconfigured()
}

fn on_the_head() -> Vec<Row> {
    const TREE: &str = "TopologyPlugin=topology/tree\nProlog";
    let (restore, accounting, restart, rollback) =
        (RestoreSlurmConf, RestoreAccounting, RestartController, RollbackSlurmConf);
    let (dead, stuck) = (|| healthy().controller_dead(), || healthy().completing_for(60));
    let (no_include, no_prolog) =
        (|| edited(INCLUDE, "").reconfigured(), || edited("Prolog=/p\n", "").reconfigured());
    let kill_wait = || edited("Prolog", "KillWait=9\nProlog");
    let lost_key = || having_lost("KillWait=9\n", "KillWait=9\n");
    let as_backup = |line| having_lost("SlurmctldHost=other\nKillWait=9\n", line);
    let recovering = |world: World| world.node("n3", "fail", "Action:Replace");
    let no_units = || healthy().with(|world| world.units = Observation::default());
    let stale = || healthy().deleted().unrecognised().grown();
    let (agent, ninth) = (|| StartService.with("unit", "agent"), || rollback.with("version", 9));
    vec![
        (restore.into(), Person, "mode", healthy().deleted().mode(restore, Mode::Off)),
        (
            restore.into(),
            Person,
            "one-at-a-time",
            healthy().deleted().with(|world| world.repairing = true),
        ),
        (
            restore.into(),
            Person,
            "primary",
            healthy().deleted().with(|world| world.site = Site::default().into()),
        ),
        (
            restore.into(),
            Person,
            "slurm-conf",
            healthy().with(|world| world.slurm_conf = Observation::default()),
        ),
        (
            restore.into(),
            Person,
            "controller",
            healthy().deleted().with(|world| world.controller = Observation::default()),
        ),
        (restore.into(), Person, "origin", healthy().deleted().unrecognised().no_history()),
        (restore.into(), Person, "jobs", dead().deleted().with(job_on_n4)),
        (restore.into(), Person, "jobs", dead().deleted().unrecognised().with(job_on_n4)),
        (restore.into(), Person, "jobs", stale().with(job_on_n4)),
        (restore.into(), Person, "hyperpod", recovering(stale())),
        (restore.into(), Machine, "maintenance", healthy().deleted().maintenance(&[])),
        (
            restore.into(),
            Machine,
            "patching",
            healthy().deleted().sagemaker(ClusterStatus::SystemUpdating),
        ),
        (
            restore.into(),
            Machine,
            "budget",
            (0..5).fold(healthy().deleted(), |world, _| world.after(restore, RunState::Succeeded)),
        ),
        (accounting.into(), Person, "slurm-conf", healthy().deleted()),
        (
            accounting.into(),
            Person,
            "accounting-conf",
            healthy().saved(&CONF.replace(INCLUDE, ""), ""),
        ),
        (accounting.into(), Person, "controller", no_include().silent(NoAnswerReason::Other, 60)),
        (accounting.into(), Person, "slurmdbd", no_include().with(no_slurmdbd)),
        (
            accounting.into(),
            Person,
            "unapplied-edit",
            no_include().saved(&CONF.replace(INCLUDE, "KillWait=9\n"), FILLED),
        ),
        (accounting.into(), Person, "jobs", no_include().with(job_on_n4)),
        (accounting.into(), Person, "hyperpod", recovering(no_include())),
        (accounting.into(), Machine, "repeat", no_include().after(accounting, RunState::Succeeded)),
        (accounting.into(), Machine, "breaker", no_include().tripped()),
        (restart.into(), Person, "slurm-conf", dead().deleted()),
        (restart.into(), Person, "munge", dead().stopped(Service::Munge)),
        (restart.into(), Person, "munge", healthy().silent(NoAnswerReason::Munge, 60)),
        (restart.into(), Person, "last-fatal", dead().fatal(Cause::SlurmState)),
        (restart.into(), Person, "controller", healthy().silent(NoAnswerReason::Other, 10)),
        (restart.into(), Machine, "controller", healthy().silent(NoAnswerReason::Other, 60)),
        (restart.into(), Person, "completing", stuck().after(restart, RunState::Failed)),
        (
            restart.into(),
            Person,
            "unapplied-edit",
            stuck().saved(&format!("{CONF}\nKillWait=9"), FILLED),
        ),
        (restart.into(), Machine, "unapplied-edit", kill_wait().controller_dead()),
        (restart.into(), Person, "tested", edited("/p", "/q").controller_dead()),
        (rollback.into(), Person, "tested", no_prolog()),
        (accounting.into(), Person, "tested", no_include().with(|it| it.history.baseline = None)),
        (rollback.into(), Person, "takeover", as_backup("KillWait=9\n")),
        (accounting.into(), Person, "takeover", as_backup(INCLUDE)),
        (restart.into(), Person, "hyperpod", recovering(stuck())),
        (restart.into(), Person, "state-disk", dead().with(|world| world.disks = disk(1))),
        (restart.into(), Person, "topology", edited("Prolog", TREE).controller_dead()),
        (restart.into(), Person, "settings", no_prolog().controller_dead()),
        (
            restart.into(),
            Person,
            "jobs",
            edited("=10.0.0.1", "=10.0.0.1 State=DOWN").controller_dead(),
        ),
        (restart.into(), Machine, "repeat", dead().after(restart, RunState::Succeeded)),
        (rollback.into(), Person, "slurm-conf", healthy().deleted()),
        (rollback.into(), Machine, "slurm-conf", lost_key().mode(rollback, Mode::Auto)),
        (rollback.into(), Person, "version", no_prolog().no_history()),
        (rollback.into(), Person, "inventory", lost_key().grown()),
        (ninth(), Person, "topology", healthy().with(name(edited("Prolog", TREE)))),
        (ninth(), Person, "settings", healthy().with(name(no_prolog()))),
        (rollback.into(), Person, "jobs", lost_key().with(job_on_n4)),
        (rollback.into(), Person, "slurmdbd", lost_key().with(no_slurmdbd)),
        (rollback.into(), Person, "hyperpod", recovering(lost_key())),
        (StartService.with("unit", "slurmd"), Person, "unit", healthy()),
        (StartService.with("unit", "slurmctld"), Person, "unit", dead()),
        (agent(), Person, "unit", no_units()),
        (restart.into(), Person, "controller", no_units().silent(NoAnswerReason::Other, 60)),
        (
            ProtectHead.into(),
            Person,
            "units",
            healthy().with(|world| world.unit_files = Observation::default()),
        ),
        (agent(), Person, "slurm-conf", healthy().stopped(Service::Agent).deleted()),
        (agent(), Person, "unapplied-edit", edited("/p", "/q").stopped(Service::Agent)),
        (ProtectHead.into(), Person, "units", edited("Prolog=/p", "NodeName=head").hazard()),
        (
            ProtectHead.into(),
            Person,
            "units",
            edited("Prolog=/p", "NodeName=h NodeHostname=head.example.com").hazard(),
        ),
    ]
}

fn on_nodes() -> Vec<Row> {
    let own = || Request { runbook: "own".into(), ..DrainNode.with("node", "n2") };
    let [drain, resume, reboot, replace] = [DrainNode, ResumeNode, RebootNode, ReplaceNode]
        .map(|runbook| move || runbook.with("node", "n2"));
    let rebooted = || healthy().node("n2", "down", UNEXPECTED_REBOOT);
    let failing = healthy().sagemaker(ClusterStatus::InService).with(|world| {
        change(&mut world.sagemaker_nodes, |fleet| {
            *fleet = Fleet::of([instance(9, InstanceStatus::Failure, None)]);
            fleet.failures.insert("i-9".into(), finding(Cause::AwsCapacity, "no-capacity", false));
        });
        change(&mut world.sagemaker, |watch| watch.cluster.groups[0].target = 4);
    });

    let of_the_head = Request { params: Params::new(), ..own() };
    let without_nodes = healthy().with(|world| {
        let runbook =
            toml::from_str("about = ''\nsteps = [{ run = ['/bin/a'] }]\nverify.run = ['/bin/b']")
                .unwrap();
        world.runbooks = Observation::of([("own".into(), Ok(runbook))].into());
    });

    let mut rows = vec![
        (drain(), Person, "nodes", healthy().with(|world| world.nodes = Observation::default())),
        (drain(), Person, "one-at-a-time", healthy().after(reboot(), RunState::Running)),
        (
            of_the_head.clone(),
            Person,
            "one-at-a-time",
            without_nodes.after(of_the_head, RunState::Running),
        ),
        (drain(), Person, "breaker", healthy().tripped()),
        (drain(), Machine, "maintenance", healthy().maintenance(&["n2"])),
        (drain(), Machine, "repeat", healthy().after(drain(), RunState::Succeeded)),
        (
            resume(),
            Machine,
            "held",
            healthy().node("n2", "idle+drain", "headwarden: run-1 by ann: fan"),
        ),
        (
            resume(),
            Person,
            "healthy",
            healthy().node("n2", "down+not_responding", "Not responding"),
        ),
        (resume(), Person, "healthy", rebooted().faulty()),
        (resume(), Machine, "healthy", rebooted().with(awaited(Source::HealthLogs))),
        (
            reboot(),
            Person,
            "node-budget",
            healthy().after(reboot(), RunState::Succeeded).after(reboot(), RunState::Failed),
        ),
        (
            replace(),
            Person,
            "replacements",
            healthy().node("n1", "fail", "Action:Replace").node("n3", "fail", "Action:Replace"),
        ),
        (replace(), Person, "provisioning", failing),
        (
            replace(),
            Person,
            "provisioning",
            healthy().sagemaker(ClusterStatus::InService).with(awaited(Source::LifecycleLogs)),
        ),
        (
            own(),
            Person,
            "jobs",
            healthy()
                .site("")
                .with(|world| change(&mut world.jobs, |jobs| jobs[0].nodes = vec!["n2".into()])),
        ),
    ];
    let test = |nodes| TestNodes.with("node", nodes);
    let mut all_at_once = test("n[2-9]");
    all_at_once.params.insert("batch".into(), "all".into());
    rows.extend([
        (resume(), Person, "probe", rebooted().probed("n2", Occasion::Request, lost_gpu())),
        (test("n1"), Person, "jobs", healthy()),
        (all_at_once, Person, "fleet", healthy().fleet_of(9)),
        (test("n2"), Machine, "held", healthy().node("n2", "idle+drain", "a fan")),
        (test("n2"), Person, "hyperpod", healthy().node("n2", "idle+fail", "Action:Reboot")),
    ]);
    for request in [drain(), resume(), reboot(), replace(), own()] {
        rows.push((
            request.clone(),
            Person,
            "held",
            healthy().site("").node("n2", "idle+drain", "a fan"),
        ));
        rows.push((
            request,
            Person,
            "hyperpod",
            healthy().site("").node("n2", "idle+fail", "Action:Reboot"),
        ));
    }
    for request in [drain(), reboot(), replace()] {
        rows.push((
            request,
            Person,
            "fleet",
            healthy().node("n3", "idle+drain", "headwarden: run-1: drained"),
        ));
    }
    for request in [reboot(), replace()] {
        rows.push((
            request.clone(),
            Person,
            "jobs",
            healthy().with(|world| world.jobs = Observation::default()),
        ));
        rows.push((request.clone(), Person, "route", healthy().stopped(Service::Agent)));
        rows.push((request, Person, "route", healthy().sagemaker(ClusterStatus::Updating)));
    }
    rows
}

#[test]
fn each_guard_alone_holds_back_its_runbook() {
    let (mut shown, mut covered, mut wrong) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for (request, asker, guard, world) in on_the_head().into_iter().chain(on_nodes()) {
        let plan = plan(&world, &request, asker).unwrap();
        let objecting: Vec<_> = plan
            .guards
            .iter()
            .filter(|it| it.blocks || it.verdict == GuardVerdict::Fail)
            .map(|it| &it.name)
            .collect();
        wrong.extend(
            (objecting != [guard])
                .then(|| format!("{} by {guard}: {objecting:?}", request.runbook)),
        );
        let key = |name: &str| {
            if SHARED.contains(&name) {
                name.to_owned()
            } else {
                format!("{} {name}", request.runbook)
            }
        };
        shown.extend(plan.guards.iter().map(|guard| key(&guard.name)));
        covered.insert(key(guard));
    }
    assert_eq!(wrong, [""; 0]);
    // A drain ends no job, and a probe never stands in the way of a recovery. These only inform.
    assert_eq!(
        Vec::from_iter(shown.difference(&covered)),
        ["drain-node jobs", "reboot-node probe", "replace-node probe"]
    );
}

#[test]
fn every_plan_that_changes_something_answers_the_shared_questions() {
    for (request, _, _, world) in on_the_head().into_iter().chain(on_nodes()) {
        let plan = plan(&world, &request, Machine).unwrap();
        for name in SHARED.iter().filter(|name| {
            plan.changes_something() && (**name != "node-budget" || !plan.targets.is_empty())
        }) {
            assert_eq!(
                plan.guards.iter().filter(|guard| guard.name == *name).count(),
                1,
                "{} {name}",
                request.runbook
            );
        }
    }
}

#[test]
fn a_person_is_not_held_back_by_maintenance_patching_or_the_budget() {
    let world =
        healthy().deleted().maintenance(&[]).sagemaker(ClusterStatus::SystemUpdating).tripped();
    let plan = plan(&world, &RestoreSlurmConf.into(), Person).unwrap();
    assert!(plan.is_routine() && plan.blocker(&[]).is_none());
}

#[test]
fn a_controller_that_crashes_again_is_started_again() {
    let crashed = healthy().controller_dead().unit(Service::Slurmctld, UnitState::Failed);
    assert!(
        plan(
            &crashed.after(RestartController, RunState::Succeeded),
            &RestartController.into(),
            Machine
        )
        .unwrap()
        .is_routine()
    );
}

#[test]
fn a_plan_that_need_not_wait_for_hyperpod_still_says_what_it_is_doing() {
    let plan =
        plan(&healthy().node("n3", "fail", "Action:Replace").hazard(), &ProtectHead.into(), Person)
            .unwrap();
    let guard = plan.guards.iter().find(|guard| guard.name == "hyperpod").unwrap();
    assert!(!guard.blocks && guard.detail.starts_with("HyperPod is recovering 1 node"));
}
