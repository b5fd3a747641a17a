use headwarden_model::conf::*;
use headwarden_model::host::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::slurm::*;
use headwarden_model::world::*;
use headwarden_model::*;

use super::{check, plan};
use crate::scene::*;

#[test]
fn the_running_version_is_put_back_before_slurmd_is_stopped() {
    let world = healthy().deleted().unit(Service::Slurmd, UnitState::Running);
    check(world, RestoreSlurmConf, "create-1 stop-slurmd verify");
}

#[test]
fn slurmd_stays_on_a_head_that_runs_jobs() {
    let world = healthy().saved(&format!("{CONF}\nNodeName=head"), FILLED).reconfigured();
    check(
        world.deleted().unit(Service::Slurmd, UnitState::Running),
        RestoreSlurmConf,
        "create-2 verify",
    );
}

#[test]
fn an_unapplied_edit_is_named_and_not_restored() {
    let world = healthy().saved(&format!("{CONF}\nKillWait=9"), FILLED).deleted();
    let plan = check(world, RestoreSlurmConf, "create-1 verify");
    assert!(plan.notes[0].ends_with("headwarden conf diff 1 2"));
}

#[test]
fn a_frozen_controller_gets_its_file_back_unasked() {
    let frozen = check(
        healthy().deleted().silent(NoAnswerReason::Other, 10),
        RestoreSlurmConf,
        "create-1 verify",
    );
    assert_eq!(
        frozen.digest(),
        plan(&healthy().deleted(), RestoreSlurmConf).digest(),
        "an approval still holds"
    );
}

#[test]
fn a_silent_controller_that_was_never_heard_needs_a_person() {
    let world = healthy().deleted().silent(NoAnswerReason::Munge, 10).never_answered();
    check(world, RestoreSlurmConf, "ask: create-1 verify");
}

#[test]
fn a_dead_controller_gets_a_fitting_file_and_is_not_started() {
    check(
        healthy().deleted().controller_dead().never_answered(),
        RestoreSlurmConf,
        "create-1 verify",
    );
}

#[test]
fn a_controller_that_may_be_restarting_is_not_taken_for_alive_or_dead() {
    let world = healthy().deleted().controller_dead().never_answered().with(|world| {
        let mut units = world.units.last().unwrap().clone();
        units.get_mut(&Service::Slurmctld).unwrap().steady_for = Default::default();
        world.units = Observation::of(units);
    });
    check(world, RestoreSlurmConf, "blocked by controller");
}

#[test]
fn a_fitting_version_that_the_controller_was_seen_not_to_run_needs_a_person() {
    let world = healthy().deleted().controller_dead().unrecognised();
    check(world, RestoreSlurmConf, "ask: create-1 verify then restart-controller");
}

#[test]
fn stale_snapshot_is_not_restored_over_a_running_job() {
    let world = healthy().deleted().controller_dead().grown();
    let plan =
        check(world, RestoreSlurmConf, "ask: regenerate edit verify then restart-controller");
    assert!(plan.diff.unwrap().reveal().contains("+NodeName=ip-10-0-0-4 NodeAddr=10.0.0.4"));
}

#[test]
fn the_agent_never_gets_to_reconfigure_a_live_controller_on_its_bare_template() {
    check(
        healthy().deleted().unrecognised().grown(),
        RestoreSlurmConf,
        "ask: create-1 regenerate edit verify",
    );
    check(healthy().deleted().unrecognised().no_history(), RestoreSlurmConf, "blocked by origin");
}

fn with_job_in(world: World, partition: &str, node: &str) -> World {
    let job = Job {
        id: 8,
        partitions: vec![partition.into()],
        nodes: vec![node.into()],
        ..Job::default()
    };
    world.with(|world| world.jobs = Observation::of(vec![job]))
}

#[test]
fn a_controller_that_may_be_waiting_for_a_file_is_not_given_a_stale_one() {
    let waiting = || healthy().deleted().silent(NoAnswerReason::Other, 30).never_answered().grown();
    check(with_job_in(waiting(), "dev", "ip-10-0-0-4"), RestoreSlurmConf, "blocked by jobs");
    check(
        waiting().with(|world| world.jobs = Observation::default()),
        RestoreSlurmConf,
        "blocked by jobs",
    );
}

#[test]
fn a_restart_loop_cannot_pick_up_a_file_that_would_end_a_job() {
    let looping = || {
        healthy()
            .deleted()
            .controller_dead()
            .unit(Service::Slurmctld, UnitState::Failed)
            .never_answered()
    };
    check(
        looping().grown(),
        RestoreSlurmConf,
        "ask: stop-slurmctld regenerate edit verify then restart-controller",
    );
    check(with_job_in(looping(), "added-later", "n1"), RestoreSlurmConf, "blocked by jobs");
}

#[test]
fn with_nothing_to_go_on_the_agent_writes_the_file_after_a_warning() {
    let world = healthy().deleted().controller_dead().never_answered().no_history();
    let plan =
        check(world, RestoreSlurmConf, "ask: regenerate edit verify then restart-controller");
    assert!(plan.notes[0].contains("may be lost"));
}

#[test]
fn a_standby_head_does_not_act_even_when_forced() {
    let world = healthy()
        .deleted()
        .with(|world| world.site = Site { hostname: "standby".into(), ..Site::default() }.into());
    let plan = check(world, RestoreSlurmConf, "blocked by primary");
    assert!(plan.blocker(&["primary".into()]).is_some());
}

fn without_include() -> World {
    healthy().saved(&CONF.replace(INCLUDE, ""), FILLED)
}

#[test]
fn the_controller_is_reconfigured_only_if_it_lost_accounting() {
    check(without_include(), RestoreAccounting, "edit verify");
    check(without_include().reconfigured(), RestoreAccounting, "edit reconfigure verify");
    check(
        without_include().reconfigured().saved(CONF, FILLED),
        RestoreAccounting,
        "validate reconfigure verify",
    );
    check(healthy(), RestoreAccounting, "");
}

#[test]
fn accounting_is_not_restored_where_that_is_useless_or_unwanted() {
    check(healthy().saved(&CONF.replace("Include", "# Include"), FILLED), RestoreAccounting, "");
    check(
        healthy().saved(&CONF.replace(INCLUDE, ""), ""),
        RestoreAccounting,
        "blocked by accounting-conf",
    );
}

#[test]
fn nobody_can_force_a_reconfigure_without_slurmdbd() {
    let dead = Observation::of(Err(silence(NoAnswerReason::Other, 1)));
    let plan = check(
        without_include().reconfigured().with(|w| w.slurmdbd = dead),
        RestoreAccounting,
        "blocked by slurmdbd",
    );
    assert!(plan.blocker(&["slurmdbd".into()]).is_some());
}

#[test]
fn a_reconfigure_waits_for_other_peoples_work() {
    let lost = || without_include().reconfigured();
    let edited = lost().saved(&CONF.replace(INCLUDE, "KillWait=9\n"), FILLED);
    let plan = check(edited, RestoreAccounting, "blocked by unapplied-edit");
    assert!(plan.blocker(&["unapplied-edit".into()]).is_none());
    check(lost().node("n1", "fail", "Action:Replace"), RestoreAccounting, "blocked by hyperpod");
}

#[test]
fn a_controller_is_not_started_on_a_file_that_would_end_a_job() {
    let lacking = |line| healthy().saved(&CONF.replace(line, ""), FILLED).controller_dead();
    let plan =
        check(lacking("NodeName=n1 NodeAddr=10.0.0.1\n"), RestartController, "blocked by jobs");
    assert_eq!(plan.blocker(&[]).unwrap().evidence, Some(Captured::new("job 7 needs node n1")));
    check(lacking("Prolog=/p\n"), RestartController, "blocked by settings");
}

#[test]
fn a_controller_is_started_only_where_that_can_help() {
    let dead = || healthy().controller_dead();
    check(dead(), RestartController, "validate startcontroller verify verify");
    check(healthy(), RestartController, "");
    check(
        healthy().silent(NoAnswerReason::Other, 60),
        RestartController,
        "validate restartcontroller verify verify",
    );
    check(dead().deleted(), RestartController, "blocked by slurm-conf");
    check(dead().stopped(Service::Munge), RestartController, "blocked by munge");
    check(dead().fatal(Cause::SlurmState), RestartController, "blocked by last-fatal");
    check(dead().with(|world| world.disks = disk(1)), RestartController, "blocked by state-disk");
}

#[test]
fn a_bad_parameter_is_named() {
    let error = |key: &str, value: &str| {
        let request = SuggestZones.with(key, value);
        crate::runbooks::plan(&healthy(), &request, Asker::Person).unwrap_err().0
    };
    assert_eq!(error("typ", "g5.xlarge"), "suggest-zones has no parameter \"typ\"; it takes type");
    assert!(error("type", "big").starts_with("type: \"big\" is not an instance type"));
}

#[test]
fn a_fatal_line_about_the_config_blocks_only_until_the_config_changes() {
    let died = || healthy().controller_dead().died_on_conf();
    let plan = check(died(), RestartController, "blocked by last-fatal");
    assert!(plan.blocker(&[]).unwrap().detail.ends_with("see rollback-slurm-conf"));
    check(
        died().saved(&format!("{CONF}\nKillWait=9"), FILLED),
        RestartController,
        "validate startcontroller verify verify",
    );
}

#[test]
fn a_controller_that_answers_is_restarted_only_for_jobs_that_are_stuck() {
    check(healthy().completing_for(9), RestartController, "");
    check(
        healthy().completing_for(10),
        RestartController,
        "validate restartcontroller verify verify awaitcompletion",
    );
    check(
        healthy().completing_for(10).node("n1", "idle+not_responding", ""),
        RestartController,
        "blocked by completing",
    );
}

#[test]
fn services_start_after_those_that_they_need() {
    let world =
        healthy().stopped(Service::Slurmdbd).stopped(Service::Database).stopped(Service::Munge);
    assert_eq!(
        plan(&world, StartService.with("unit", "slurmdbd.service")).summary,
        "Start munge, database, slurmdbd."
    );
    check(healthy(), StartService.with("unit", "agent"), "");
}

#[test]
fn nobody_can_start_slurmd_on_the_head() {
    let plan = check(healthy(), StartService.with("unit", "slurmd"), "blocked by unit");
    assert!(plan.steps.is_empty() && plan.blocker(&["unit".into()]).is_some());
}

#[test]
fn a_rollback_reconfigures_only_a_controller_that_loaded_the_edit() {
    let edited = || healthy().saved(&CONF.replace("Prolog=/p\n", ""), FILLED);
    check(edited(), RollbackSlurmConf, "rollback verify");
    check(edited().reconfigured(), RollbackSlurmConf, "ask: rollback reconfigure verify");
    check(edited().controller_dead(), RollbackSlurmConf, "rollback verify then restart-controller");
    check(healthy(), RollbackSlurmConf, "");
}

#[test]
fn settings_that_the_agent_lost_come_back_beside_its_new_nodes() {
    let regenerated = format!("{}\nNodeName=n4 NodeAddr=10.0.0.4", CONF.replace("Prolog=/p\n", ""));
    let plan = check(
        healthy().grown().saved(&regenerated, FILLED).reconfigured(),
        RollbackSlurmConf,
        "ask: rollback reconfigure verify",
    );
    let diff = plan.diff.unwrap();
    let lost: Vec<_> = diff
        .reveal()
        .lines()
        .filter(|line| {
            line.starts_with("-N") && !diff.reveal().contains(&line.replacen('-', "+", 1))
        })
        .collect();
    assert!(diff.reveal().contains("+Prolog=/p") && lost.is_empty(), "{}", diff.reveal());
}

#[test]
fn a_rollback_that_keeps_the_nodes_keeps_only_the_files_that_list_them() {
    let names = ["cgroup.conf", "gres.conf", "topology.conf", "topology.yaml"];
    let version = |text| {
        let files = names.into_iter().map(|name| (name, text)).chain([("slurm.conf", CONF)]);
        Version::new(VersionId(1), Origin::Disk, Default::default(), files.collect())
    };
    let result = crate::runbooks::rolled_back(&version("new"), &version("old"), true);
    assert_eq!(names.map(|name| result.bytes(name)), [b"old", b"new", b"new", b"new"]);
}
