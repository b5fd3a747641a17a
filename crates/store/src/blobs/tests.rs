use headwarden_model::VersionId;
use headwarden_model::conf::Origin;
use headwarden_slurm_conf::{MAIN, Snapshot};
use jiff::Timestamp;
use tempfile::TempDir;

use crate::{Mark, Store};

const LINES: u64 = 2000;

/// A slurm.conf that hardly compresses, after this many edits of one line each.
fn conf(edits: u64) -> Snapshot {
    let line = |n: u64| {
        let noise = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let is_edited = n.is_multiple_of(10) && n / 10 < edits;
        format!("NodeName=n{n} Features={noise:x} Weight={}\n", u8::from(is_edited))
    };
    Snapshot::from_iter([(MAIN, String::from_iter((0..LINES).map(line)))])
}

/// Version N is `conf(N)`, and was seen N seconds into 1970.
async fn add(store: &Store, edits: u64) {
    let seen_at = Timestamp::from_second(edits as i64).unwrap();
    let mut transaction = store.begin().await.unwrap();
    let version = transaction.add_version(conf(edits), Origin::Disk, seen_at).await.unwrap();
    transaction.mark(Mark::Latest, version.id, seen_at).await.unwrap();
    transaction.commit().await.unwrap();
}

async fn edited(times: u64) -> (TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(dir.path()).await.unwrap();
    for edits in 1..=times {
        add(&store, edits).await;
    }
    (dir, store)
}

/// Those of the first `count` that do not read back as they were stored.
async fn lost(store: &Store, count: u64) -> Vec<u64> {
    let mut lost = Vec::new();
    for edits in 1..=count {
        let version = store.version(VersionId(edits as i64)).await.ok().flatten();
        assert!(version.as_ref().is_none_or(|version| version.snapshot == conf(edits)));
        lost.extend(version.is_none().then_some(edits));
    }
    lost
}

async fn blob_bytes(store: &Store) -> usize {
    let query = sqlx::query_scalar("SELECT sum(length(bytes)) FROM conf_blobs");
    query.fetch_one(&store.readers).await.map(|sum: u32| sum as usize).unwrap()
}

async fn overwrite(store: &Store, edits: u64, bytes: &[u8]) {
    let query = sqlx::query(
        "UPDATE conf_blobs SET bytes = ?, packed = false, base = NULL WHERE digest = ?",
    );
    let query = query.bind(bytes).bind(conf(edits).files[MAIN].digest());
    query.execute(&store.writer).await.unwrap();
}

async fn damage(store: &Store, edits: u64) {
    let query = sqlx::query(
        "UPDATE conf_blobs SET bytes = CAST(substr(bytes, 1, 20) || 'x' || substr(bytes, 22) AS BLOB) WHERE digest = ?",
    );
    query.bind(conf(edits).files[MAIN].digest()).execute(&store.writer).await.unwrap();
}

#[tokio::test]
async fn sixty_edits_take_less_room_than_one_plain_copy_and_a_half() {
    let (_dir, store) = edited(60).await;
    assert_eq!(lost(&store, 60).await, [0; 0]);
    let (stored, plain) = (blob_bytes(&store).await, conf(0).bytes(MAIN).len());
    assert!(stored < plain * 3 / 2, "{stored} bytes for a file of {plain}");
}

#[tokio::test]
async fn damage_costs_a_delta_only_itself_and_a_base_only_its_deltas() {
    let (_dir, store) = edited(40).await;
    damage(&store, 35).await;
    assert_eq!(lost(&store, 40).await, [35]);
    let error = store.version(VersionId(35)).await.unwrap_err();
    assert!(error.to_string().contains("version 35 is damaged"), "{error}");
    assert_eq!(error.damage(), None, "the whole database would be set aside");

    damage(&store, 1).await;
    assert_eq!(lost(&store, 40).await, Vec::from_iter((1..=32).chain([35])));
}

#[tokio::test]
async fn a_damaged_base_is_not_built_on_and_is_mended_when_its_file_is_seen_again() {
    let (_dir, store) = edited(3).await;
    damage(&store, 1).await;
    assert!(store.history().await.unwrap().latest.is_none());
    add(&store, 4).await;
    assert_eq!(lost(&store, 4).await, [1, 2, 3]);
    add(&store, 1).await;
    assert_eq!(lost(&store, 4).await, [0; 0]);
}

#[tokio::test]
async fn a_base_outlives_its_version_until_its_last_delta_is_dropped() {
    let (_dir, store) = edited(40).await;
    let before = blob_bytes(&store).await;
    store.prune(Timestamp::from_second(32).unwrap(), u64::MAX).await.unwrap();
    assert_eq!(lost(&store, 40).await, Vec::from_iter(1..=31));

    store.prune(Timestamp::MAX, u64::MAX).await.unwrap();
    assert_eq!(lost(&store, 40).await, Vec::from_iter(1..=39));
    assert!(blob_bytes(&store).await < before / 2);
}

#[tokio::test]
async fn what_an_earlier_release_stored_plainly_is_read_and_then_packed() {
    let (_dir, store) = edited(40).await;
    let packed = blob_bytes(&store).await;
    for edits in 1..=40 {
        overwrite(&store, edits, conf(edits).bytes(MAIN)).await;
    }
    assert_eq!(lost(&store, 40).await, [0; 0]);

    // Packing comes first, so the limit on size drops nothing.
    store.prune(Timestamp::MIN, 1 << 20).await.unwrap();
    assert_eq!((lost(&store, 40).await, blob_bytes(&store).await), (vec![], packed));
}
