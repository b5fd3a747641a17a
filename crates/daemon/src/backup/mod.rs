//! Backups: making them, loading one, and taking over from the daemon that made it.

mod files;
mod schedule;

use headwarden_decide::checks::HISTORY_NOT_LOADED;
use headwarden_decide::incidents::notices::NotificationState;
use headwarden_model::run::RunState;
use headwarden_model::{Event, EventKind, SubjectKind};
use headwarden_store::{Batch, Store, Window};
use jiff::Timestamp;

use crate::error::Result;
use crate::outbox::NOTIFIED;
use crate::shared::Shared;

pub use self::files::BackupFiles;
pub use self::schedule::{Schedule, Settings};

/// The cursor that holds when this database was begun empty. It is null in one that was loaded.
const BEGUN: &str = "begun-empty";

/// If the database is a backup, voids what it left unfinished: the daemon that made it went on for a while, and may have done it.
pub async fn take_over(store: &Store) -> Result<()> {
    let Some(label) = store.label().await? else { return Ok(()) };
    let (runs, now) = (store.unfinished_runs().await?, Timestamp::now());
    let mut notified: NotificationState = store.cursor(NOTIFIED).await?.unwrap_or_default();
    store.incidents_in_outbox().await?.into_iter().for_each(|id| notified.forget(id));

    // The ticket for a still earlier history stands until somebody answers it.
    let open = store.incidents(Window::newest(1000), true).await?;
    let has_a_past = open.iter().any(|incident| incident.problem.rule == HISTORY_NOT_LOADED);

    let mut transaction = store.begin().await?;
    transaction.take_over_copy().await?;
    if !has_a_past {
        transaction.set_cursor(BEGUN, &None::<Timestamp>).await?;
    }
    transaction.set_cursor(NOTIFIED, &notified).await?;
    for mut run in runs {
        let state = if run.state == RunState::Running {
            RunState::NeedsOperator
        } else {
            RunState::Expired
        };
        run.finish(state, "it is from a backup, and what became of it is not known", now);
        transaction.save_run(&run).await?;
    }
    let summary = format!("the history was loaded from a backup of {:.0}", label.made_at);
    tracing::info!("{summary}");
    transaction
        .add_event(&Event::new(
            EventKind::HistoryLoaded,
            now,
            "headwarden",
            SubjectKind::Source.called("backup"),
            summary,
        ))
        .await?;
    Ok(transaction.commit().await?)
}

/// Notes when a database is begun empty, so that backups from before then are known as its past.
pub async fn note_beginning(shared: &Shared) -> Result<()> {
    let is_noted = shared.store.cursor::<Option<Timestamp>>(BEGUN).await?.is_some();
    if !is_noted && shared.world.get().history.latest.is_none() {
        shared.recorder.keep(Batch::default().with_cursor(BEGUN, &Timestamp::now())?).await?;
    }
    Ok(())
}
