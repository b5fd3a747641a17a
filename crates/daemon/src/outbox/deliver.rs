//! Empties each channel's queue.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use headwarden_model::EventKind;
use headwarden_model::incident::{Notice, Severity};
use tokio::time::{sleep, timeout};

use super::MAX_IN_MEMORY;
use crate::outbox::Outbox;

const BATCH: u32 = 200;
/// Slack takes a message a second, and what arrives meanwhile joins the next.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// After a failure. It doubles each time.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(PAUSE)
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();

/// A message that is rejected this often is set aside, so that it does not hold up the rest for ever.
const REJECTIONS: u32 = 5;

impl Outbox {
    /// Gives each channel a task, as it first appears in the settings.
    pub(super) async fn keep_channels(self: Arc<Self>) {
        let mut started = BTreeSet::new();
        loop {
            let settings = self.settings.get();
            for name in settings.channels.keys().filter(|name| started.insert((*name).clone())) {
                self.tasks.spawn(self.clone().keep_delivering(name.clone()));
            }
            self.settings.replaced(&settings).await;
        }
    }

    async fn keep_delivering(self: Arc<Self>, name: String) {
        let mut bell = self.bell.subscribe();
        // It keeps a store that cannot delete from causing repeats.
        let mut sent_up_to = 0;
        let (mut pauses, mut rejections) = (BACKOFF.build(), 0);
        loop {
            bell.mark_unchanged();
            let settings = self.settings.get();
            let Some(channel) = settings.channels.get(&name) else {
                self.settings.replaced(&settings).await;
                continue;
            };
            let stored = self.store.queued(&name, sent_up_to, BATCH).await.unwrap_or_default();
            let (ids, mut queue): (Vec<_>, Vec<_>) = stored.into_iter().unzip();
            if queue.is_empty() {
                queue = self.in_memory(&name);
            }
            let Some((first, later)) = queue.split_first() else {
                let _ = timeout(LONGEST_PAUSE, bell.changed()).await;
                continue;
            };

            let takes_digests = channel.receiver.takes_digests();
            let count = if takes_digests { queue.len() } else { 1 };
            if !channel.receiver.is_overtaken(first, later) {
                let outcome =
                    channel.receiver.send(&self.transport, &self.sender(), &queue[..count]).await;
                self.note_delivery(&name, outcome.as_ref().err()).await;
                if let Err(undelivered) = outcome {
                    rejections += u32::from(undelivered.is_rejected);
                    if rejections < REJECTIONS {
                        let pause =
                            pauses.next().max(undelivered.retry_after).unwrap_or(LONGEST_PAUSE);
                        // A reload may bring the address or key that was wrong.
                        self.settings.sleep(&settings, pause).await;
                        continue;
                    }
                    self.set_aside(&name, &queue[..count]).await;
                }
            }

            (pauses, rejections) = (BACKOFF.build(), 0);
            if let Some(last) = ids.get(count - 1) {
                sent_up_to = *last;
                let _ = self.unqueue(&name, sent_up_to).await;
            } else {
                self.unstored.send_modify(|all| {
                    all.entry(name.clone()).or_default().drain(..count);
                });
            }
            if takes_digests {
                sleep(PAUSE).await;
            }
        }
    }

    /// What waits for a channel, in the order that it is to be sent.
    pub(crate) async fn unsent(&self, channel: &str) -> Vec<Notice> {
        let stored = self.store.queued(channel, 0, MAX_IN_MEMORY as u32).await.unwrap_or_default();
        let in_memory = self.in_memory(channel);
        stored.into_iter().map(|(_, notice)| notice).chain(in_memory).collect()
    }

    /// Drops what keeps being rejected. A page that still stands goes to the back instead, since the fault may be a wrong key.
    async fn set_aside(&self, channel: &str, rejected: &[Notice]) {
        let open = self.incidents.open();
        let stands = |it: &&Notice| {
            it.severity == Severity::Page
                && open.iter().any(|incident| Some(incident.id) == it.incident)
        };
        let (pages, rest): (Vec<_>, Vec<_>) = rejected.iter().partition(stands);
        self.enqueue(
            pages.into_iter().map(|page| (channel.to_owned(), page.clone())).collect(),
            None,
        )
        .await;
        let dropped = |notice: &Notice| {
            self.world.own_event(
                EventKind::DeliveryFailed { channel: channel.to_owned() },
                format!(
                    "{channel} rejected a message {REJECTIONS} times, and it is dropped: {}",
                    notice.summary
                ),
            )
        };
        let _ = self.recorder.record(&Vec::from_iter(rest.into_iter().map(dropped))).await;
    }

    async fn unqueue(&self, channel: &str, up_to: i64) -> headwarden_store::Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.unqueue(channel, up_to).await?;
        transaction.commit().await
    }
}
