//! What must hold with no setting: approvals, maintenance, a site's steps and the reconfigure.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use headwarden_daemon::{Caller, Error};
use headwarden_model::RunId;
use headwarden_model::run::RunState::*;
use headwarden_model::run::{Request, Runbook};
use headwarden_wire::MaintenanceStart;

use crate::rig::{Rig, on, until};

#[test]
fn a_triggers_drain_is_approved_although_slurm_has_drained_one_of_its_nodes() {
    for slurm_comes_first in [true, false] {
        // With one node allowed, a plan for both would not pass its guards.
        let rig =
            Rig::configured(3, if slurm_comes_first { "" } else { "budgets.held_percent = 100" });
        let drain = || rig.head.hold_node(3, "idle+drain", "Prolog error");
        slurm_comes_first.then(drain);
        let asked = rig.ask(&Caller::machine("token ci"), on(Runbook::DrainNode, &[2, 3])).unwrap();
        drain();
        rig.approve(asked.id).unwrap();
        rig.until_run(asked.id, Succeeded);
        assert!(rig.head.reason(2).unwrap().starts_with("headwarden: "));
        assert_eq!(rig.head.reason(3).unwrap(), "Prolog error");
    }
}

impl Rig {
    fn pause(&self, who: &str, length: &str, reason: &str, nodes: Option<&str>) {
        let (length, reason, nodes) = (length.into(), reason.into(), nodes.map(Into::into));
        let asked = MaintenanceStart { length, reason, nodes };
        self.call(async |daemon| daemon.controls.start_maintenance(asked, who).await)
            .expect("a maintenance");
    }

    /// Each maintenance, as its person and its length in minutes.
    fn pauses(&self) -> Vec<String> {
        let all = self.status().maintenance.into_iter();
        all.map(|it| format!("{} {}", it.by, it.until.duration_since(it.since).as_mins())).collect()
    }
}

#[test]
fn a_maintenance_is_neither_shortened_nor_ended_by_way_of_someone_elses() {
    let rig = Rig::new();
    for nodes in [None, Some("ip-10-1-1-13")] {
        let end = |who| {
            rig.call(async |daemon| daemon.controls.end_maintenance(nodes, who).await).unwrap()
        };
        rig.pause("ann", "8h", "upgrade", nodes);
        rig.pause("bob", "5m", "upgrade", nodes);
        assert_eq!(rig.pauses(), ["ann 480", "bob 5"]);
        rig.pause("bob", "9h", "it takes longer", nodes);
        assert_eq!(rig.pauses(), ["ann 480", "bob 540"]);
        end("bob");
        assert_eq!(rig.pauses(), ["ann 480"]);
        end("bob");
        assert_eq!(rig.pauses(), [""; 0], "with none of his own, it is hers that he means");
    }
}

#[test]
fn under_one_name_only_the_same_reason_shortens_a_maintenance() {
    let rig = Rig::new();
    rig.pause("root", "8h", "upgrade", None);
    rig.pause("root", "1h", "upgrade", None);
    assert_eq!(rig.pauses(), ["root 60"]);
    rig.pause("root", "5m", "a cable", None);
    assert_eq!(rig.pauses(), ["root 60", "root 5"]);
    rig.call(async |daemon| daemon.controls.end_maintenance(None, "root").await).unwrap();
    assert_eq!(rig.pauses(), ["root 60"]);
}

fn site(name: &str) -> Request {
    Request { runbook: name.into(), params: Default::default() }
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).expect("the mode");
}

#[test]
fn a_program_that_others_can_write_is_refused_with_its_file_and_again_just_before_it_runs() {
    let rig = Rig::new();
    let program = rig.state_dir().with_file_name("program");
    fs::write(&program, "").unwrap();
    chmod(&program, 0o777);
    let forms = [("alone", ""), ("script", "'/bin/sh', "), ("remote", "'/bin/srun', '-N1', ")];
    for (name, before) in forms {
        let steps =
            format!("steps = [{{ run = ['/bin/first'] }}, {{ run = [{before}{program:?}] }}]");
        rig.add_runbook(name, &format!("about = ''\n{steps}\nverify.run = ['/bin/check']"));
        let why = rig.ask(&Caller::person("ann"), site(name)).unwrap_err().to_string();
        assert!(why.starts_with(&format!("{name}.toml is refused: ")), "{why}");
        assert!(why.contains(&format!("can write {}", program.display())), "{why}");
    }
    assert_eq!(rig.status().notes.len(), forms.len());

    chmod(&program, 0o755);
    rig.hold_at("/bin/first", || drop(rig.run(site("alone"))));
    chmod(&program, 0o777);
    rig.head.hang(&[]);
    assert!(rig.until_run(RunId(1), Failed).result.unwrap().starts_with("step 2: cannot trust"));
    assert_eq!(rig.head.count(&program.to_string_lossy()), 0);
}

#[test]
fn a_check_that_is_out_of_time_is_ended_with_its_run() {
    let rig = Rig::new();
    let text = "about = ''\nsteps = [{ run = ['/bin/a'] }]\nverify = { run = ['/bin/check'], timeout = '2s' }";
    rig.add_runbook("own", text);
    rig.hold_at("/bin/check", || drop(rig.run(site("own"))));
    rig.until_run(RunId(1), Failed);
    assert_eq!(rig.head.count("systemctl stop headwarden-run-1-step-2"), 2, "before it, and after");
}

#[test]
fn past_the_limit_a_sites_run_is_told_to_try_again_and_a_repair_still_starts() {
    const LIMIT: usize = 64;
    let rig = Rig::new();
    let text = "about = ''\nsteps = [{ run = ['/bin/slow'], timeout = '1h' }]\nverify.run = ['/bin/check']";
    (0..=LIMIT).for_each(|n| rig.add_runbook(&format!("slow-{n}"), text));
    rig.head.hang(&["/bin/slow"]);
    let ann = Caller::person("ann");
    rig.call(async |daemon| {
        let ask = |n| daemon.runs.request(format!("slow-{n}"), Default::default(), &ann, None);
        futures::future::try_join_all((0..LIMIT).map(ask)).await.unwrap()
    });
    until("every step", || (rig.head.count("/bin/slow") == LIMIT).then_some(()));
    let one_more = rig.ask(&ann, site(&format!("slow-{LIMIT}")));
    assert!(matches!(one_more, Err(Error::Unavailable(_))));

    rig.head.start("slurmd").unwrap();
    until("the restore", || rig.conf());
}

/// A run whose reconfigure has reached the controller, and gets no answer.
fn reconfiguring() -> (Rig, RunId) {
    let rig = Rig::new();
    rig.head.lose_accounting().expect("the edit");
    let id = rig.waiting("Reconfigure");
    rig.head.hang_after(&["scontrol reconfigure"]);
    rig.approve(id).expect("the approval");
    until("the request", || (rig.head.count("scontrol reconfigure") == 1).then_some(()));
    (rig, id)
}

#[test]
fn a_controller_that_a_reconfigure_leaves_stopped_is_started_and_not_asked_again() {
    let (rig, id) = reconfiguring();
    rig.head.stop("slurmctld");
    let output = rig.until_run(id, Succeeded).journal.remove(1).output.unwrap();
    assert_eq!(output.reveal(), "slurmctld stopped as it reloaded, and has been started again");
    assert!(rig.head.is_active("slurmctld"));
    assert_eq!((rig.head.count("scontrol reconfigure"), rig.head.jobs()), (1, vec![1, 2]));
}

#[test]
fn it_is_not_started_on_files_that_were_edited_meanwhile() {
    let (rig, id) = reconfiguring();
    rig.head.edit_conf(|text| format!("KillWait=9\n{text}")).unwrap();
    rig.head.stop("slurmctld");
    assert!(rig.until_run(id, Failed).result.unwrap().contains("files that have changed since"));
    assert!(!rig.head.is_active("slurmctld"));
}
