//! What must hold with no setting: the port, and who can read a secret.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::capacity::assert_error;
use crate::rig::{Rig, headwarden, text, until};

#[tokio::test]
async fn a_port_that_someone_else_has_is_a_ticket_and_is_taken_once_it_is_free() {
    let (mut rig, other) = (Rig::new().await, TcpListener::bind("127.0.0.1:0").unwrap());
    let address = other.local_addr().unwrap().to_string();
    rig.edit_config("127.0.0.1:0", &address);
    rig.spawn();
    until("the socket", async || rig.run("events").await.status.success().then_some(())).await;
    rig.until_incident("headwarden.api", &format!("cannot listen on {address}")).await;
    rig.until_source("slurm-conf", "ok").await;

    let mut demo = headwarden(rig.dir.path(), &rig.endpoint);
    let refusal = demo.args(["demo", "--listen", &address]).output().await.unwrap();
    assert_error(&refusal, "cannot listen on");

    drop(other);
    rig.until_incidents(&["headwarden.api port-unavailable repaired"]).await;
    assert_eq!(rig.json(&format!("--url {address} status")).await["cluster"], "ml-cluster");
}

#[tokio::test]
async fn a_secret_that_others_can_read_is_a_ticket_that_does_not_tell_them_where() {
    let mut rig = Rig::new().await;
    let (key, url) = (rig.path("key"), &rig.endpoint);
    fs::write(&key, "shared").unwrap();
    rig.configure(&format!(
        "notify.a = {{ kind = 'webhook', url = '{url}', secret.file = {key:?} }}"
    ));
    let dir = rig.dir.path().to_owned();
    let chmod = |name, mode| fs::set_permissions(dir.join(name), PermissionsExt::from_mode(mode));
    for (name, mode) in [("", 0o755), ("key", 0o600), ("config.toml", 0o600)] {
        chmod(name, mode).unwrap();
    }
    rig.start().await;
    rig.until_source("sagemaker", "ok").await;
    assert_eq!(rig.incidents().await, [""; 0]);

    chmod("state", 0o755).unwrap();
    let files = ["config.toml", "key", "state/token"];
    for name in files {
        chmod(name, 0o644).unwrap();
        let path = rig.path(name).display().to_string();
        assert_eq!(rig.until_incident("headwarden.secret", &path).await["severity"], "ticket");
        let anonymous = text(&rig.run(&format!("--url {} --json status", rig.url)).await.stdout);
        assert!(anonymous.contains("secret-readable") && !anonymous.contains(&path), "{anonymous}");
    }
    files.into_iter().for_each(|name| chmod(name, 0o600).unwrap());
    rig.until_no_incident().await;
}
