//! A database that is corrupt.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use sqlx::{Connection, SqliteConnection};

use crate::rig::{Rig, items, text, until};

const DATABASE: &str = "state/headwarden.db";

impl Rig {
    /// Stopped, after it has stored a maintenance.
    async fn with_history() -> (Self, SqliteConnection) {
        let mut rig = Self::started().await;
        rig.json("maintenance start --for 1h --reason KEPT").await;
        rig.stop().await;
        let database = SqliteConnection::connect(&rig.path(DATABASE).to_string_lossy()).await;
        (rig, database.expect("the database"))
    }

    /// Starts it, and returns the file once it says that it has set one aside and watches again.
    async fn until_set_aside(&mut self) -> PathBuf {
        self.start().await;
        let says_so = async || text(&self.run("status").await.stdout).contains("was corrupt");
        until("the incident", async || says_so().await.then_some(())).await;
        for source in ["store", "sagemaker", "slurm-conf"] {
            self.until_source(source, "ok").await;
        }
        let [file] = headwarden_store::corrupt_files(&self.path("state")).try_into().expect("one");
        self.until_incident("headwarden.database", &file.to_string_lossy()).await;
        file
    }

    async fn maintenances(&self) -> usize {
        items(&self.json("status").await["maintenance"]).count()
    }
}

#[tokio::test]
async fn a_file_that_is_no_database_is_kept_and_reported_until_someone_takes_it_away() {
    let mut rig = Rig::new().await;
    fs::create_dir(rig.path("state")).unwrap();
    fs::write(rig.path(DATABASE), [b'x'; 8192]).unwrap();
    let file = rig.until_set_aside().await;
    assert!(fs::read(&file).unwrap() == [b'x'; 8192]);

    fs::remove_file(file).unwrap();
    rig.until_incidents(&["headwarden.database database-set-aside repaired"]).await;
}

#[tokio::test]
async fn damage_that_shows_only_while_it_runs_costs_that_table_and_not_the_maintenance() {
    let (mut rig, mut database) = Rig::with_history().await;
    let page = "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'events'";
    let offset: u64 = sqlx::query_scalar(page).fetch_one(&mut database).await.unwrap();
    database.close().await.unwrap();
    let file = fs::File::options().write(true).open(rig.path(DATABASE)).unwrap();
    file.write_all_at(&[0xff; 4096], offset).unwrap();

    rig.until_set_aside().await;
    assert_eq!(rig.maintenances().await, 1);
    assert!(rig.events().await.iter().all(|event| event["detail"] != "KEPT"));
}

#[tokio::test]
async fn a_row_that_is_garbled_does_not_keep_the_daemon_from_starting() {
    let (mut rig, mut database) = Rig::with_history().await;
    sqlx::query("UPDATE controls SET value = '{\"mainten'").execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    let before = rig.read(DATABASE);
    assert!(fs::read(rig.until_set_aside().await).unwrap() == before);
    assert_eq!(rig.maintenances().await, 0);
}
