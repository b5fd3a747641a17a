//! Puts what is new in the outbox of each channel that wants it.

use std::sync::Arc;

use headwarden_decide::notices::Told;
use headwarden_diagnose::mask;
use headwarden_model::{Captured, Incident, Notice, RunState};
use headwarden_store::Transaction;

use crate::{Board, Daemon};

/// The key under which what has been told is stored.
pub(crate) const CURSOR: &str = "notices";

impl Daemon {
    pub(crate) async fn keep_announcing(self: Arc<Self>) {
        let mut board = self.board.subscribe();
        while board.changed().await.is_ok() {
            let Board { open, store_fault, .. } = board.borrow_and_update().clone();
            self.announce(&open, store_fault.is_none()).await;
        }
    }

    async fn announce(&self, open: &[Arc<Incident>], are_stored: bool) {
        let mut told = self.told.lock().await;
        let (before, world, mut notices) = (told.clone(), self.world(), Vec::new());
        // How one ended is read from the store, so that waits until the store has it.
        for id in told.ended(open).into_iter().filter(|_| are_stored) {
            if let Ok(incident) = self.store.incident(id).await
                && !incident.as_ref().is_some_and(Incident::is_open)
            {
                notices.extend(told.resolved(id, incident.as_ref(), world.now));
            }
        }
        let mut waiting = self.store.unfinished_runs().await.unwrap_or_default();
        waiting.retain(|run| run.state == RunState::WaitingApproval);
        notices.extend(told.news(&world, open, &waiting, self.config.incidents.hold_down));
        if *told == before {
            return;
        }

        self.post_all(self.addressed(&notices), Some(&told)).await;
    }

    /// Queues each notice for its channel, in the store together with `told` or else in memory.
    pub(crate) async fn post_all(&self, letters: Vec<(&str, Notice)>, told: Option<&Told>) {
        // An incident's end must not overtake its beginning.
        let (mut unstored, storable): (Vec<_>, Vec<_>) = letters
            .into_iter()
            .partition(|(channel, notice)| self.post.holds_earlier(channel, notice));
        let store = async {
            let mut transaction = self.store.begin().await?;
            for (channel, notice) in &storable {
                transaction.queue(channel, notice).await?;
            }
            if let Some(told) = told {
                transaction.set_cursor(CURSOR, told).await?;
            }
            transaction.commit().await
        };
        // A full disk is just what must be paged.
        if store.await.is_err() {
            unstored.extend(storable);
        }
        for (channel, notice) in unstored {
            self.post.keep_in_memory(channel, notice);
        }
        self.post.wake();
    }

    pub(crate) async fn queue(
        &self,
        transaction: &mut Transaction,
        notices: &[Notice],
    ) -> headwarden_store::Result<()> {
        for (channel, notice) in self.addressed(notices) {
            transaction.queue(channel, &notice).await?;
        }
        Ok(())
    }

    fn addressed(&self, notices: &[Notice]) -> Vec<(&str, Notice)> {
        let threaded = notices.iter().flat_map(|notice| self.on_its_threads(notice));
        let masked = threaded.map(|notice| Notice {
            evidence: notice
                .evidence
                .iter()
                .map(|text| Captured::new(mask(text.reveal())))
                .collect(),
            ..notice
        });
        let channels = || self.config.notify.iter();
        masked
            .flat_map(|notice| {
                channels().filter_map(move |(name, channel)| {
                    Some((name.as_str(), channel.admit(&notice)?))
                })
            })
            .collect()
    }
}
