use std::fs;

use sqlx::{Connection, SqliteConnection};

use crate::capacity::assert_error;
use crate::rig::{Rig, headwarden, words};

impl Rig {
    async fn assert_refuses_to_start(&self, expected: &[&str]) {
        let output = self.serve().output().await.expect("the daemon");
        expected.iter().for_each(|text| assert_error(&output, text));
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).expect(name)
    }
}

#[tokio::test]
async fn a_broken_config_names_the_file_and_the_line() {
    let rig = Rig::new().await;
    fs::write(rig.path("config.toml"), "[http]\n\nlisten_on = 1\n").unwrap();
    rig.assert_refuses_to_start(&["config.toml is not valid", "line 3", "listen_on"]).await;
    fs::remove_file(rig.path("config.toml")).unwrap();
    rig.assert_refuses_to_start(&["cannot read", "config.toml"]).await;
}

#[tokio::test]
async fn files_work_however_they_were_saved() {
    let mut rig = Rig::new().await;
    let originals = ["config.toml", "resource_config.json"]
        .map(|name| (name, String::from_utf8(rig.read(name)).unwrap()));
    let savers: [fn(&str) -> Vec<u8>; 2] = [
        |text| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for save in savers {
        originals.iter().for_each(|(name, text)| fs::write(rig.path(name), save(text)).unwrap());
        rig.start().await;
        rig.until_source("sagemaker", "ok").await;
        rig.stop().await;
    }
}

#[tokio::test]
async fn a_broken_inventory_is_named_and_the_daemon_waits_for_a_good_one() {
    let mut rig = Rig::new().await;
    let good = String::from_utf8(rig.read("resource_config.json")).unwrap();
    fs::write(rig.path("resource_config.json"), good.replace("\"10.1.1.11\"", "[]")).unwrap();
    rig.start().await;

    let said = words(&rig.until_source("inventory", "unreachable").await, ["detail", "evidence"]);
    assert!(
        said.contains(
            "resource_config.json is broken InstanceGroups[1].Instances[0].CustomerIpAddress"
        ),
        "{said}"
    );
    rig.until_source("slurm-conf", "ok").await;
    fs::write(rig.path("resource_config.json"), good).unwrap();
    rig.until_source("sagemaker", "ok").await;
}

#[tokio::test]
async fn a_database_that_is_newer_is_refused_and_left_as_it_is() {
    let mut rig = Rig::started().await;
    rig.stop().await;
    let mut database =
        SqliteConnection::connect(rig.path("state/headwarden.db").to_str().unwrap()).await.unwrap();
    let later =
        "INSERT INTO _sqlx_migrations VALUES (9999, 'later', CURRENT_TIMESTAMP, 1, x'00', 0)";
    sqlx::query(later).execute(&mut database).await.unwrap();
    database.close().await.unwrap();

    let bytes = rig.read("state/headwarden.db");
    rig.assert_refuses_to_start(&["state/headwarden.db", "newer headwarden"]).await;
    assert!(rig.read("state/headwarden.db") == bytes);
}

#[tokio::test]
async fn a_second_daemon_refuses_to_start_and_the_first_goes_on() {
    let rig = Rig::started().await;
    rig.assert_refuses_to_start(&["already running"]).await;
    assert_eq!(rig.json("status").await["cluster"], "ml-cluster");
}

#[tokio::test]
async fn a_daemon_that_sees_no_slurm_does_not_call_it_healthy() {
    let rig = Rig::started().await;
    rig.until_source("controller", "unreachable").await;
    assert_ne!(rig.json("status").await["health"], "ok");
    assert_error(&rig.run("nodes").await, "the nodes are unknown");
}

#[tokio::test]
async fn with_no_daemon_a_command_says_so() {
    let rig = Rig::new().await;
    assert_error(&rig.run("status").await, "cannot reach the daemon at");
    assert_error(
        &headwarden(rig.dir.path(), &rig.endpoint)
            .args(["--demo", "status"])
            .output()
            .await
            .unwrap(),
        "no demo is running",
    );
}
