use headwarden_model::run::*;
use headwarden_model::*;

use crate::runbooks::{check_site_runbook, plan};
use crate::scene::*;

const TYPED: &str = "params.gpu = { type = 'integer', max = 7, default = 0 }\n\
    params.how = { type = 'choice', values = ['soft', 'hard'], default = 'soft' }\nparams.tag = { type = 'word', default = 'x' }";

fn request(key: &str, value: &str) -> Request {
    Request {
        runbook: "own".into(),
        params: [("node", "10.0.0.2"), (key, value)]
            .map(|(key, value)| (key.into(), value.into()))
            .into(),
    }
}

#[test]
fn a_value_reaches_a_command_only_in_its_checked_form() {
    let planned = |key, value| plan(&healthy().site(TYPED), &request(key, value), Asker::Person);
    let Action::Command { argv, .. } = planned("gpu", "+7").unwrap().steps.remove(0).action else {
        panic!("no command")
    };
    assert_eq!(argv, ["/bin/a", "-wn2"]);
    for (key, value) in [
        ("gpu", "8"),
        ("gpu", "-1"),
        ("how", "Soft"),
        ("tag", "--all"),
        ("tag", "$(id)"),
        ("tag", "../x"),
        ("node", "n2;id"),
    ] {
        assert!(planned(key, value).unwrap_err().0.starts_with(&format!("{key}: ")), "{value}");
    }
}

#[test]
fn a_mistake_in_the_file_is_found_when_it_is_read() {
    for (name, from, to, expected) in [
        ("drain-node", "", "", "a built-in"),
        ("a b", "", "", "its name"),
        ("own", "/bin/a", "a", "step 1: run must start"),
        ("own", "/bin/b", "/bin/{{node}}", "verify: run must start"),
        ("own", "{{node}}", "{{nodes}}", "step 1: there is no parameter"),
        ("own", "verify.run", "verify.bisect = true\nverify.run", "verify: bisect needs"),
        ("own", "about", "params.b.type = 'nodes'\nabout", "params: only one"),
        ("own", "about", "params.b = { type = 'word', default = '-x' }\nabout", "params.b.default"),
        (
            "own",
            "about",
            "causes = ['gpu.hardware']\nparams.b.type = 'word'\nabout",
            "params.b: an incident cannot",
        ),
    ] {
        let runbook = toml::from_str(&SITE.replacen(from, to, 1)).unwrap();
        let error = check_site_runbook(&name.into(), &runbook).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn an_info_incident_proposes_it_only_by_its_rule() {
    let proposals = |lines: &str, reason| {
        let world = healthy()
            .site(&format!("causes = ['slurm.node-down']\n{lines}"))
            .node("n2", "down", reason);
        let problems = crate::checks::run(&world).into_iter().flat_map(|(_, it)| it.problems);
        problems.flat_map(|problem| crate::runbooks::site_fixes(&world, &problem)).count()
    };
    let by_rule = "rules = ['hyperpod-recovery']";
    assert_eq!([proposals("", "Not responding"), proposals("", "Action:Reboot")], [1, 0]);
    assert_eq!([proposals(by_rule, "Not responding"), proposals(by_rule, "Action:Reboot")], [0, 1]);
}
