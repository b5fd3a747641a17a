use headwarden_model::Runbook::*;
use headwarden_model::*;

use crate::scene::*;

fn plan(world: &World, runbook: Runbook) -> Plan {
    super::plan(world, &runbook.into(), Mode::Auto).unwrap()
}

/// A plan in one line: who may start it and its actions, or the guard that blocks it.
#[track_caller]
fn check(world: World, runbook: Runbook, expected: &str) -> Plan {
    let plan = plan(&world, runbook);
    let action = |step: &Step| match &step.action {
        Action::CreateConf { version } => format!("create-{version}"),
        Action::StopUnit { unit } => format!("stop-{unit}"),
        other => format!("{other:?}").split(' ').next().unwrap().to_lowercase(),
    };
    let words = (plan.needs_approval.then(|| "ask:".to_owned()).into_iter())
        .chain(plan.steps.iter().map(action))
        .chain(plan.then.map(|next| format!("then {next}")));
    let line = match plan.blocker(&[]) {
        Some(guard) => format!("blocked by {}", guard.name),
        None => words.collect::<Vec<_>>().join(" "),
    };
    assert_eq!(line, expected);
    plan
}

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
    let job = Job { id: 8, partitions: vec![partition.into()], nodes: vec![node.into()] };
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
    check(healthy().silent(NoAnswerReason::Other, 60), RestartController, "blocked by controller");
    check(dead().deleted(), RestartController, "blocked by slurm-conf");
    check(dead().stopped(Service::Munge), RestartController, "blocked by munge");
    check(dead().fatal(Cause::SlurmState), RestartController, "blocked by last-fatal");
    check(dead().with(|world| world.disks = disk(1)), RestartController, "blocked by state-disk");
}

#[test]
fn a_bad_parameter_is_named() {
    let error = |key: &str, value: &str| {
        let request =
            Request { runbook: SuggestZones, params: [(key.into(), value.into())].into() };
        super::plan(&healthy(), &request, Mode::Auto).unwrap_err().0
    };
    assert_eq!(error("typ", "g5.xlarge"), "suggest-zones has no parameter \"typ\"; it takes type");
    assert!(error("type", "big").starts_with("type: \"big\" is not an instance type"));
}
