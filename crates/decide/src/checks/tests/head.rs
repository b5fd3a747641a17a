//! The head's daemons and file systems.

use super::*;
use crate::runbooks::plan;

fn died(world: World, service: Service, finding: Option<Finding>) -> World {
    let fatal = Some(Fatal { line: Captured::new("fatal: no"), finding, conf: None });
    let world = world.unit(service, UnitState::Failed);
    world.with(|world| {
        change(&mut world.units, |units| units.get_mut(&service).unwrap().fatal = fatal)
    })
}

#[test]
fn a_daemon_that_gave_up_shows_its_last_words_and_gets_no_start() {
    let no_slurmdbd = || {
        healthy()
            .with(|world| world.slurmdbd = Observation::of(Err(silence(NoAnswerReason::Other, 1))))
    };
    for known in [None, Some(finding(Cause::SlurmAccounting, "bad-mode", false))] {
        for (world, service, expected) in [
            (no_slurmdbd(), Service::Slurmdbd, "ticket slurm.accounting slurmdbd-down"),
            (no_slurmdbd(), Service::Database, "ticket slurm.accounting database-down"),
            (
                healthy().silent(NoAnswerReason::Munge, 1),
                Service::Munge,
                "page slurm.auth munge-down",
            ),
        ] {
            let blind = "blind: controller standby accounting-include accounting-queue completing";
            let expected =
                if service == Service::Munge { &[expected, blind][..] } else { &[expected] };
            let problem = check(died(world, service, known.clone()), expected).remove(0);
            assert_eq!((problem.evidence[0].reveal(), problem.fix), ("fatal: no", None));
            assert_eq!(problem.summary.contains("bad-mode"), known.is_some());
        }
    }
    let orphan = died(no_slurmdbd().stopped(Service::Database), Service::Slurmdbd, None);
    assert!(check(orphan, &["ticket slurm.accounting slurmdbd-down"])[0].fix.is_some());
}

#[test]
fn a_takeover_is_a_ticket_and_the_primary_can_be_started_if_a_person_agrees() {
    let world = healthy().stopped(Service::Slurmctld).with(|world| {
        change(&mut world.controller, |it| it.answer.as_mut().unwrap().host = "backup".into())
    });
    let problem =
        check(world.clone(), &["ticket slurm.controller-unreachable primary-down"]).remove(0);
    let plan = plan(&world, &problem.fix.unwrap(), Asker::Machine).unwrap();
    assert!(plan.summary.starts_with("Start slurmctld"), "{}", plan.summary);
    assert_eq!((plan.blocker(&[]), plan.is_routine()), (None, false));
}

#[test]
fn state_that_cannot_be_written_pages_before_any_restart_and_blocks_one() {
    let world = healthy().with(|world| change(&mut world.state_dir, |it| it.is_unwritable = true));
    check(world.clone(), &["page slurm.state state-not-saved"]);
    let start =
        plan(&world.controller_dead(), &Runbook::RestartController.into(), Asker::Person).unwrap();
    assert_eq!(start.blocker(&[]).unwrap().name, "state-disk");
}

#[test]
fn a_shared_file_system_that_fills_or_hangs_is_named() {
    let fsx = |reading| {
        healthy()
            .with(|world| world.shared_disks = Observation::of([("/fsx".into(), reading)].into()))
    };
    let free = |gib: u64| {
        Ok(Space { device: 2, total_bytes: 10 << 40, free_bytes: gib << 30, free_inodes: None })
    };
    check(fsx(free(500)), &[]);
    check(fsx(free(90)), &["ticket storage.full shared-disk-filling"]);
    let problems = check(fsx(free(1)), &["page storage.full shared-disk-filling"]);
    assert!(problems[0].summary.starts_with("/fsx has 1.0 GiB free"));

    let hung = |minutes| {
        let since = Timestamp::UNIX_EPOCH - SignedDuration::from_mins(minutes);
        fsx(Err(Stall { fault: Fault::unreachable("no answer"), since }))
    };
    assert_eq!(crate::incidents::health::health(&hung(1), &[], &[]), Health::Unknown);
    check(hung(5), &["ticket storage.mount mount-not-answering"]);
}
