use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Output;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::capacity::assert_error;
use crate::rig::{PROGRAM, Rig, items, text, until, words};

impl Rig {
    async fn backup(&self, verb: &str, file: &str) -> Output {
        self.run(&format!(
            "backup --config {} {verb} {}",
            self.path("config.toml").display(),
            self.path(file).display()
        ))
        .await
    }

    /// Creating a token leaves a mark in the history that is easy to look for.
    async fn mark(&self, name: &str) {
        assert!(self.run(&format!("token create {name} --scope read")).await.status.success());
    }

    async fn marks(&self) -> Vec<String> {
        items(&self.json("token list").await["items"]).map(|token| words(token, ["name"])).collect()
    }

    pub fn configure(&self, toml: &str) {
        let old = fs::read_to_string(self.path("config.toml")).expect("the config");
        fs::write(self.path("config.toml"), format!("{toml}\n{old}")).expect("the config");
    }

    fn scheduled_backups(&self) -> Vec<String> {
        let entries = self.path("backups").read_dir().expect("the backups").flatten();
        let mut names: Vec<_> = entries
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| name.ends_with(".db"))
            .collect();
        names.sort();
        names
    }

    /// Until every backup that the daemon keeps is from after this call.
    async fn until_backed_up(&self) {
        for _ in 0..4 {
            let before = self.scheduled_backups();
            until("a backup", async || {
                self.scheduled_backups().iter().any(|name| !before.contains(name)).then_some(())
            })
            .await;
        }
    }

    async fn lose_disk(&mut self) {
        self.kill().await;
        fs::remove_dir_all(self.path("state")).expect("the state");
    }
}

async fn scheduled() -> Rig {
    let mut rig = Rig::new().await;
    fs::create_dir(rig.path("backups")).expect("the directory");
    rig.configure(&format!("backup = {{ dir = {:?}, every = '200ms' }}", rig.path("backups")));
    rig.start().await;
    rig.mark("kept").await;
    rig.until_backed_up().await;
    rig
}

#[tokio::test]
async fn a_backup_is_made_and_loaded_under_a_running_daemon_and_what_it_replaces_is_kept() {
    let rig = Rig::started().await;
    rig.mark("before").await;
    assert!(rig.backup("create", "copy.db").await.status.success());
    assert_eq!(rig.path("copy.db").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_error(&rig.backup("create", "copy.db").await, "it exists already");
    rig.mark("after").await;

    let said = text(&rig.backup("load", "copy.db").await.stdout);
    assert_eq!(rig.marks().await, ["before"]);
    let replaced = said.split_once("is kept as ").unwrap().1.trim().trim_end_matches('.');
    assert!(text(&fs::read(replaced).unwrap()).contains("created the read token after"));
}

#[tokio::test]
async fn a_daemon_whose_file_an_upgrade_has_replaced_still_comes_back_with_a_backup() {
    let bin = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (program, mut rig) = (bin.path().join("headwarden"), Rig::new().await);
    fs::hard_link(PROGRAM, &program).unwrap();
    rig.start_with(rig.serve_by(&program, &[])).await;
    rig.mark("before").await;
    assert!(rig.backup("create", "copy.db").await.status.success());
    rig.mark("after").await;

    fs::remove_file(&program).unwrap();
    fs::hard_link(PROGRAM, &program).unwrap();
    assert!(rig.backup("load", "copy.db").await.status.success());
    assert_eq!(rig.marks().await, ["before"]);
}

#[tokio::test]
async fn a_file_that_is_damaged_foreign_or_not_roots_alone_changes_nothing() {
    let rig = Rig::started().await;
    rig.backup("create", "good.db").await;
    rig.mark("after").await;
    let good = fs::read(rig.path("good.db")).unwrap();
    for (bytes, mode, expected) in [
        (&good[..good.len() / 2], 0o600, "damaged"),
        (b"not a database, and long enough to be taken for one", 0o600, "is no backup"),
        (b"", 0o600, "is no backup"),
        (&good, 0o666, "other than root can write"),
    ] {
        fs::write(rig.path("bad.db"), bytes).unwrap();
        fs::set_permissions(rig.path("bad.db"), PermissionsExt::from_mode(mode)).unwrap();
        assert_error(&rig.backup("load", "bad.db").await, expected);
    }
    assert_error(&rig.backup("load", "missing.db").await, "No such file");

    let inventory = rig.path("resource_config.json");
    fs::write(
        &inventory,
        fs::read_to_string(&inventory).unwrap().replace("abcd1234efgh", "zzzz9999zzzz"),
    )
    .unwrap();
    assert_error(
        &rig.backup("load", "good.db").await,
        "it is of ml-cluster-abcd1234efgh, and this is ml-cluster-zzzz9999zzzz",
    );
    assert_eq!(rig.marks().await, ["after"]);
    assert!(rig.backup("load --any-cluster", "good.db").await.status.success());
    assert_eq!(rig.marks().await, [""; 0]);
}

#[tokio::test]
async fn a_backup_replaces_a_database_that_the_daemon_cannot_open() {
    let mut rig = Rig::started().await;
    rig.mark("kept").await;
    rig.kill().await;
    assert!(rig.backup("create", "copy.db").await.status.success());
    fs::write(
        rig.path("state/headwarden.db"),
        "garbage that is long enough to be read as a header",
    )
    .unwrap();
    assert!(rig.backup("load", "copy.db").await.status.success());
    rig.start().await;
    assert_eq!(rig.marks().await, ["kept"]);
}

#[tokio::test]
async fn a_fresh_disk_adopts_the_newest_backup_that_is_whole() {
    let mut rig = scheduled().await;
    rig.lose_disk().await;
    let names = rig.scheduled_backups();
    assert!((3..=4).contains(&names.len()), "{names:?}");
    fs::write(rig.path("backups").join(names.last().unwrap()), "cut short").unwrap();
    rig.start().await;
    assert_eq!(rig.marks().await, ["kept"]);
    rig.until_backed_up().await;
    until("the old ones to go", async || {
        rig.scheduled_backups().iter().all(|name| !names.contains(name)).then_some(())
    })
    .await;
}

impl Rig {
    /// Starts on a fresh disk, with the backups not yet in their place, and returns their names.
    async fn start_before_the_mount(&mut self) -> Vec<String> {
        self.lose_disk().await;
        let names = self.scheduled_backups();
        fs::rename(self.path("backups"), self.path("unmounted")).expect("the backups");
        self.start().await;
        self.until_source("backup", "unreachable").await;
        names
    }

    fn mount(&self) {
        fs::rename(self.path("unmounted"), self.path("backups")).expect("the backups");
    }

    /// The daemon may be starting anew meanwhile.
    async fn until_marked(&self, name: &str) {
        until(name, async || {
            text(&self.run("token list").await.stdout).contains(name).then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn backups_that_appear_after_the_start_are_taken_even_over_an_empty_mount_point() {
    let mut rig = scheduled().await;
    rig.start_before_the_mount().await;
    rig.mount();
    rig.until_marked("kept").await;

    rig.until_backed_up().await;
    rig.start_before_the_mount().await;
    fs::create_dir(rig.path("backups")).unwrap();
    rig.until_backed_up().await;
    let (from, to) = (rig.path("unmounted"), rig.path("backups"));
    renameat_with(CWD, from, CWD, to, RenameFlags::EXCHANGE).unwrap();
    rig.until_marked("kept").await;
}

#[tokio::test]
async fn late_backups_that_would_cost_something_newer_are_a_ticket_and_are_never_pushed_out() {
    for (command, loss) in [
        ("maintenance start --for 1h --reason newer", "a maintenance"),
        ("token create newer --scope read", "a newer token"),
        ("runbook run suggest-zones type=g5.12xlarge --yes", "a newer run"),
    ] {
        let mut rig = scheduled().await;
        let names = rig.start_before_the_mount().await;
        rig.json(command).await;
        rig.mount();
        let ticket = rig.until_incident("headwarden.backup", &format!("would lose {loss}")).await;
        rig.until_backed_up().await;
        assert!(names.iter().all(|name| rig.scheduled_backups().contains(name)));

        let newest = format!("backups/{}", names.last().unwrap());
        let advised = format!("headwarden backup load {}", rig.path(&newest).display());
        assert_eq!(ticket["advice"][0]["command"], advised);
        assert!(rig.backup("load", &newest).await.status.success());
        assert_eq!(rig.marks().await, ["kept"]);
        rig.until_no_incident().await;
    }
}

#[tokio::test]
async fn the_ticket_for_an_earlier_history_outlives_another_wipe() {
    let mut rig = scheduled().await;
    rig.start_before_the_mount().await;
    rig.mark("newer").await;
    rig.mount();
    rig.until_incident("headwarden.backup", "would lose a newer token").await;
    rig.until_backed_up().await;
    rig.lose_disk().await;
    rig.start().await;
    rig.until_backed_up().await;
    rig.until_incident("headwarden.backup", "would lose a newer token").await;
}

#[tokio::test]
async fn a_stop_writes_a_last_copy() {
    let mut rig = Rig::new().await;
    fs::create_dir(rig.path("backups")).unwrap();
    rig.configure(&format!("backup.dir = {:?}", rig.path("backups")));
    rig.start().await;
    rig.until_source("backup", "ok").await;
    rig.mark("last").await;
    rig.stop().await;
    fs::remove_dir_all(rig.path("state")).unwrap();
    rig.start().await;
    assert_eq!(rig.marks().await, ["last"]);
}

#[tokio::test]
async fn a_revoked_token_stays_revoked_whichever_copy_is_loaded() {
    let mut rig = Rig::started().await;
    rig.mark("kept").await;
    let secret = words(&rig.json("token create gone --scope read").await, ["secret"]);
    rig.backup("create", "older.db").await;
    rig.json("token revoke gone").await;
    rig.backup("create", "newer.db").await;
    let load = async |rig: &Rig, file| {
        assert!(rig.backup("load", file).await.status.success());
        assert_eq!(rig.marks().await, ["kept"], "{file}");
        let asked = rig.on_socket().get("http://localhost/v1/status").bearer_auth(&secret);
        assert_eq!(asked.send().await.unwrap().status(), 401);
    };

    // As an earlier release left it: only the events tell of the revocation.
    let marks = rig.path("state").read_dir().unwrap().flatten();
    let mut marks = marks.filter(|it| it.file_name().to_string_lossy().starts_with("revoked-"));
    fs::remove_file(marks.next().unwrap().path()).unwrap();
    load(&rig, "older.db").await;
    load(&rig, "older.db").await;

    rig.lose_disk().await;
    rig.start().await;
    load(&rig, "newer.db").await;
    load(&rig, "older.db").await;
}

#[tokio::test]
async fn a_token_that_was_revoked_after_the_last_backup_outlives_neither_corruption_nor_a_patch() {
    let mut rig = scheduled().await;
    rig.mark("gone").await;
    rig.kill().await;
    rig.edit_config("every = '200ms'", "every = '1h'");
    rig.start().await;
    rig.until_source("backup", "ok").await;
    rig.json("token revoke gone").await;
    rig.kill().await;
    let copies =
        Vec::from_iter(rig.scheduled_backups().into_iter().map(|it| format!("backups/{it}")));
    let copies = Vec::from_iter(copies.iter().map(|name| (name, rig.read(name))));

    for loses_the_disk in [true, false] {
        // Only the copies from before the revocation are left.
        for name in rig.scheduled_backups() {
            fs::remove_file(rig.path("backups").join(name)).unwrap();
        }
        copies.iter().for_each(|(name, bytes)| fs::write(rig.path(name), bytes).unwrap());
        if loses_the_disk {
            fs::remove_dir_all(rig.path("state")).unwrap();
        } else {
            let _ = fs::remove_file(rig.path("state/headwarden.db-wal"));
            fs::write(rig.path("state/headwarden.db"), [b'x'; 8192]).unwrap();
        }
        rig.start().await;
        assert_eq!(rig.marks().await, ["kept"]);
        rig.kill().await;
    }
}

#[tokio::test]
async fn another_clusters_backup_is_not_adopted_whatever_it_is_called() {
    let mut rig = scheduled().await;
    rig.lose_disk().await;
    let (inventory, anew) = (rig.path("resource_config.json"), |text: &str| {
        text.replace("abcd1234efgh", "zzzz9999zzzz")
    });
    fs::write(&inventory, anew(&fs::read_to_string(&inventory).unwrap())).unwrap();
    for name in rig.scheduled_backups() {
        fs::rename(rig.path("backups").join(&name), rig.path("backups").join(anew(&name))).unwrap();
    }
    rig.start().await;
    assert_eq!(rig.marks().await, [""; 0]);
}
