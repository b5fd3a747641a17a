use std::os::unix::fs::PermissionsExt;

use headwarden_daemon::Caller;
use headwarden_model::RunId;
use headwarden_model::run::Request;
use headwarden_model::run::RunState::*;

use crate::rig::{Rig, until};

pub const FILE: &str = "about = 'Clean up.'\nmode = 'auto'\ncauses = ['slurm.prolog']\nparams.node.type = 'nodes'\n\
    steps = [{ run = ['/bin/clean', '{{node}}'] }]\nverify = { run = ['/bin/check'], timeout = '1s' }";

#[test]
fn its_cause_triggers_it_once() {
    let rig = Rig::new();
    rig.add_runbook("clean", FILE);
    rig.head.hold_node(3, "idle+drain", "Prolog error");
    assert!(rig.until_run(RunId(1), Succeeded).incident.is_some());
    rig.sql("UPDATE runs SET body = json_set(body, '$.finished_at', '2020-01-01T00:00:00Z')");
    rig.let_it_poll();
    assert_eq!((rig.head.count("/bin/clean ip-10-1-1-13"), rig.runs().len()), (1, 1));
}

#[test]
fn one_that_cannot_be_verified_has_failed_and_then_asks() {
    let rig = Rig::new();
    rig.add_runbook("clean", FILE);
    rig.head.fail(&["/bin/check"]);
    rig.head.hold_node(3, "idle+drain", "Prolog error");
    assert_eq!(
        rig.until_run(RunId(1), Failed).result.unwrap(),
        "step 2: out of time: the command failed"
    );
    rig.waiting("/bin/clean");
    assert_eq!(rig.head.count("/bin/clean"), 1);
}

#[test]
fn a_file_that_is_broken_or_that_others_can_write_is_refused_alone() {
    let rig = Rig::new();
    for (name, text) in [
        ("good", &*format!("\u{feff}{}", FILE.replace('\n', "\r\n"))),
        ("open", FILE),
        ("broken", "about = "),
    ] {
        rig.add_runbook(name, text);
    }
    std::fs::set_permissions(
        rig.config.paths.runbooks_dir.join("open.toml"),
        PermissionsExt::from_mode(0o646),
    )
    .unwrap();
    let ask = |name: &str| {
        let request = Request {
            runbook: name.into(),
            params: [("node".into(), "ip-10-1-1-13".into())].into(),
        };
        rig.ask(&Caller::person("ann"), request).map_err(|error| error.to_string())
    };
    assert!(
        ask("open")
            .unwrap_err()
            .starts_with("open.toml is refused: someone other than root can write")
    );
    assert!(ask("broken").unwrap_err().starts_with("broken.toml is refused"));
    assert_eq!(rig.finish(ask("good").unwrap().id).state, Succeeded);
    until("the notes", || (rig.status().notes.len() == 2).then_some(()));
}

#[test]
fn one_that_is_switched_off_while_the_daemon_is_down_is_not_resumed() {
    let mut rig = Rig::new();
    rig.add_runbook("clean", &FILE.replace("1s", "1m"));
    rig.hold_at("/bin/check", || rig.head.hold_node(3, "idle+drain", "Prolog error"));
    rig.crash();
    rig.head.hang(&[]);
    std::fs::write(
        rig.config.paths.runbooks_dir.join("clean.toml"),
        FILE.replace("'auto'", "'off'"),
    )
    .unwrap();
    rig.start();
    assert_eq!(rig.finish(RunId(1)).state, NeedsOperator);
}

#[test]
fn a_check_that_bisects_names_the_node_that_fails_and_a_crash_repeats_no_choice() {
    let mut rig = Rig::new();
    let file = "about = ''\nsafe_with_jobs = true\nparams.node.type = 'nodes'\nsteps = [{ run = ['/bin/clean'] }]\n\
        verify = { run = ['/bin/check', '--on={{node}}'], timeout = '1s', bisect = true }";
    rig.add_runbook("clean", file);
    rig.head.fail(&["/bin/check --on=ip-10-1-1-[", "/bin/check --on=ip-10-1-1-13"]);
    let request = Request {
        runbook: "clean".into(),
        params: [("node".into(), "ip-10-1-1-[11-13]".into())].into(),
    };
    let mut digest = String::new();
    rig.hold_at("/bin/check --on=ip-10-1-1-[12-13]", || digest = rig.run(request).plan.digest());
    rig.crash();
    rig.head.hang(&[]);
    rig.start();

    let run = rig.finish(RunId(1));
    let found = run
        .plan
        .steps
        .iter()
        .zip(&run.journal)
        .map(|(step, record)| format!("{}: {}", step.title, record.result.unwrap()));
    assert_eq!(
        Vec::from_iter(found),
        [
            "Run /bin/clean: done",
            "Check with /bin/check: failed",
            "Check ip-10-1-1-11: passed",
            "Check ip-10-1-1-[12-13]: failed",
            "Check ip-10-1-1-12: passed",
            "Check ip-10-1-1-13: failed",
        ]
    );
    let result = "every step is done, but ip-10-1-1-13 is not cleared, since it fails by itself";
    assert_eq!(
        (run.state, run.result.as_deref(), run.plan.digest()),
        (Failed, Some(result), digest)
    );
    assert_eq!(["/bin/clean", "/bin/check --on=ip-10-1-1-11"].map(|it| rig.head.count(it)), [1, 1]);
}
