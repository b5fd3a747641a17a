//! `reload`, SIGHUP and `serve --check`.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::capacity::assert_error;
use crate::rig::{Rig, items, text, until};

impl Rig {
    fn hang_up(&self) {
        let pid = Pid::from_raw(self.pid().cast_signed()).expect("a pid");
        kill_process(pid, Signal::HUP).expect("the signal");
    }

    async fn mode_of(&self, runbook: &str) -> String {
        let all = self.json("runbook list").await;
        let entry = items(&all["items"]).find(|it| it["name"] == runbook).expect("the runbook");
        entry["mode"].as_str().unwrap_or_default().to_owned()
    }

    async fn until_mode(&self, runbook: &str, mode: &str) {
        until(mode, async || (self.mode_of(runbook).await == mode).then_some(())).await;
    }
}

#[tokio::test]
async fn a_reload_applies_a_good_file_and_a_bad_one_is_a_ticket_until_it_is_mended() {
    let rig = Rig::started().await;
    rig.configure("runbooks.drain-node.mode = 'off'");
    rig.hang_up();
    rig.until_mode("drain-node", "off").await;

    rig.edit_config("'off'", "'of'");
    rig.hang_up();
    let incident = rig.until_incident("headwarden.config", "config.toml is not valid").await;
    assert!(incident["evidence"].to_string().contains("`off`, `ask`, `auto`"), "{incident}");
    assert_eq!(rig.mode_of("drain-node").await, "off");

    assert_error(&rig.run("reload").await, "the old settings still hold");

    rig.edit_config("'of'", "'auto'");
    assert!(rig.run("reload").await.status.success());
    rig.until_incidents(&["headwarden.config reload-refused repaired"]).await;
    assert_eq!(rig.mode_of("drain-node").await, "auto");
}

#[tokio::test]
async fn a_key_that_needs_a_restart_says_so_for_as_long_as_it_differs() {
    let rig = Rig::started().await;
    let is_noted = async || {
        let notes = rig.json("status").await["notes"].to_string();
        notes.contains("Only a restart of headwarden applies the change to paths.state_dir.")
    };
    rig.edit_config("/state'", "/elsewhere'");
    rig.configure("runbooks.drain-node.mode = 'off'");
    assert_eq!(rig.json("reload").await["awaiting_restart"].to_string(), r#"["paths.state_dir"]"#);
    assert_eq!(rig.mode_of("drain-node").await, "off");
    assert!(is_noted().await && !rig.path("elsewhere").exists());

    rig.edit_config("/elsewhere'", "/state'");
    rig.hang_up();
    until("no note", async || (!is_noted().await).then_some(())).await;
}

#[tokio::test]
async fn observe_only_outlasts_a_reload() {
    let mut rig = Rig::new().await;
    let mut serve = rig.serve();
    serve.arg("--observe-only");
    rig.start_with(serve).await;
    rig.configure("runbooks.drain-node.mode = 'auto'\nrunbooks.suggest-zones.mode = 'ask'");
    rig.hang_up();
    rig.until_mode("suggest-zones", "ask").await;
    assert_eq!(rig.mode_of("drain-node").await, "off");
}

#[tokio::test]
async fn serve_check_names_every_mistake_and_starts_nothing() {
    let rig = Rig::new().await;
    let check = async || rig.serve().arg("--check").output().await.unwrap();
    rig.edit_config("[paths]", &format!("[paths]\nrules_dir = {:?}", rig.path("rules.d")));
    assert!(text(&check().await.stdout).starts_with("No mistake"));

    for (dir, name, text) in
        [("rules.d", "a.toml", "disable = ['nosuch']"), ("runbooks.d", "b.toml", "about = 1")]
    {
        fs::create_dir(rig.path(dir)).unwrap();
        fs::write(rig.path(dir).join(name), text).unwrap();
    }
    rig.configure("alerts = [{ match.alertname = 'A', runbook = 'reboot' }]\nheartbeat.url.file = '/nonexistent/url'");
    let output = check().await;
    for words in [
        "no rule \"nosuch\"",
        "b.toml is refused",
        "there is no runbook reboot",
        "/nonexistent/url",
    ] {
        assert_error(&output, words);
    }
    rig.configure("slrum.poll = '1s'");
    assert_error(&check().await, "unknown field `slrum`");
    assert!(!rig.path("state").exists() && !rig.path("run").exists());
}
