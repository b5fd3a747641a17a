use headwarden_model::hyperpod::*;
use headwarden_model::run::Runbook::*;
use headwarden_model::run::*;
use headwarden_model::world::*;
use headwarden_model::*;

use super::{check, plan};
use crate::scene::*;

#[test]
fn a_replacement_shows_the_jobs_in_its_way_its_route_and_what_it_erases() {
    let world = healthy().with(|world| {
        change(&mut world.jobs, |jobs| jobs[0].end = "2026-01-02T03:04:05Z".parse().ok())
    });
    let plan =
        check(world, ReplaceNode.with("node", "n1"), "hold awaitturn recover awaitreturn release");
    let guard = |name| plan.guards.iter().find(|guard| guard.name == name).unwrap();
    assert_eq!(
        guard("jobs").evidence,
        Some(Captured::new("job 7 of ann on n1 ends by 2026-01-02T03:04:05Z"))
    );
    assert!(guard("route").detail.contains("Action:Replace") && plan.notes[0].contains("erases"));
}

#[test]
fn a_drain_lists_the_jobs_and_does_not_need_to() {
    let jobs = |world| {
        plan(&world, DrainNode.with("node", "n1"))
            .guards
            .into_iter()
            .find(|guard| guard.name == "jobs")
            .unwrap()
    };
    assert_eq!(jobs(healthy()).detail, "1 job will run on undisturbed");
    assert!(!jobs(healthy().with(|world| world.jobs = Observation::default())).blocks);
}

#[test]
fn the_api_is_the_route_where_hyperpod_ignores_reasons() {
    let plan = plan(&healthy().faulty(), RebootNode.with("node", "n2"));
    assert_eq!(plan.steps[2].action, Action::Recover { remedy: Remedy::Reboot, route: Route::Api });
}

#[test]
fn a_persons_hold_can_be_forced_and_hyperpods_cannot() {
    let forced = ["held".to_owned(), "hyperpod".to_owned()];
    let is_stopped = |reason| {
        plan(&healthy().node("n2", "idle+drain", reason), ResumeNode.with("node", "n2"))
            .blocker(&forced)
            .is_some()
    };
    assert_eq!(
        [is_stopped("a fan"), is_stopped(""), is_stopped("Action:Reboot")],
        [false, false, true]
    );
}

#[test]
fn an_approval_does_not_cover_another_instance_or_another_hold() {
    let digest = |world: World| plan(&world, ReplaceNode.with("node", "n2")).digest();
    let replaced = healthy()
        .with(|world| change(&mut world.inventory, |it| it.members[1].instance = "i-new".into()));
    assert_ne!(digest(healthy()), digest(replaced));
    assert_ne!(
        digest(healthy().node("n2", "drain", "a")),
        digest(healthy().node("n2", "drain", "b"))
    );
}

#[test]
fn a_controller_is_never_rebooted() {
    check(healthy().node("head", "idle", ""), RebootNode.with("node", "head"), "blocked by route");
}

#[test]
fn a_node_is_found_by_any_name_that_an_alert_may_use() {
    for given in ["n2", " n2,n2 ", "n[2]", "10.0.0.2:9100", "n2.ec2.internal", "i-2"] {
        assert_eq!(
            plan(&healthy(), DrainNode.with("node", given)).request,
            DrainNode.with("node", "n2"),
            "{given}"
        );
    }
}

#[test]
fn a_bad_value_is_refused_by_its_field() {
    for (key, value) in [
        ("node", "a;reboot"),
        ("node", ""),
        ("node", "ALL"),
        ("node", "n[1-"),
        ("node", "-n1"),
        ("node", "10.9.9.9"),
        ("reason", "Action:Replace"),
        ("reason", "a\nb"),
        ("via", "ssh"),
        ("wait", "soon"),
    ] {
        let mut request = RebootNode.with("node", "n2");
        request.params.insert(key.into(), value.into());
        let error = crate::runbooks::plan(&healthy(), &request, Asker::Person).unwrap_err().0;
        assert!(error.starts_with(&format!("{key}: ")), "{value:?}: {error}");
    }
}

#[test]
fn a_persons_drain_takes_over_from_slurm_and_from_machines_and_a_machines_erases_no_reason() {
    for reason in ["Kill task failed", "headwarden: run-1: drained"] {
        let world = healthy().node("n2", "idle+drain", reason);
        let steps = |asker| {
            crate::runbooks::plan(&world, &DrainNode.with("node", "n2"), asker).unwrap().steps.len()
        };
        assert_eq!([steps(Asker::Person), steps(Asker::Machine)], [1, 0], "{reason}");
    }
}
