//! Empties each channel's outbox, and sends the heartbeat.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::{Cloud, Fault, Notice, NoticeKind, Severity, Source};
use headwarden_notify::{Channel, Postman, Receiver, Sender, Undelivered};
use headwarden_wire::{Audience, Delivery};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::sleep;

use crate::config::Heartbeat;
use crate::{Config, Daemon, Error, Result};

const BATCH: u32 = 200;
const MAX_IN_MEMORY: usize = 1000;

/// Slack takes a message a second, and what arrives meanwhile joins the next.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A message that is rejected this often is set aside, so that it does not hold up the rest for ever.
const REJECTIONS: u32 = 5;

const HEARTBEAT: &str = "the heartbeat's url";

pub(crate) struct Post {
    postman: Postman,
    bell: watch::Sender<()>,
    /// What the store could not take, by channel.
    in_memory: watch::Sender<BTreeMap<String, Vec<Notice>>>,
    failures: watch::Sender<BTreeMap<String, (Timestamp, Fault)>>,
}

impl Post {
    pub fn new(cloud: Option<Arc<dyn Cloud>>) -> Self {
        Self {
            postman: Postman::new(cloud),
            bell: Default::default(),
            in_memory: Default::default(),
            failures: Default::default(),
        }
    }

    pub fn wake(&self) {
        self.bell.send_replace(());
    }

    /// Whether an earlier word on the same incident waits in memory, which is sent after the store.
    pub fn holds_earlier(&self, channel: &str, notice: &Notice) -> bool {
        let is_earlier = |it: &Notice| it.incident.is_some() && it.incident == notice.incident;
        self.in_memory.borrow().get(channel).is_some_and(|queue| queue.iter().any(is_earlier))
    }

    pub fn keep_in_memory(&self, channel: &str, notice: Notice) {
        self.in_memory.send_modify(|all| {
            let queue = all.entry(channel.to_owned()).or_default();
            queue.extend((queue.len() < MAX_IN_MEMORY).then_some(notice));
        });
    }
}

impl Daemon {
    pub(crate) fn start_notifying(self: &Arc<Self>) {
        if !self.config.notify.is_empty() {
            self.spawn(self.clone().keep_announcing());
        }
        for (name, channel) in self.config.notify.clone() {
            self.spawn(self.clone().keep_delivering(name, channel));
        }
        if let Some(heartbeat) = self.config.heartbeat.clone() {
            self.spawn(self.clone().keep_beating(heartbeat));
        }
    }

    async fn keep_delivering(self: Arc<Self>, name: String, channel: Channel) {
        // `sent` keeps a store that cannot delete from causing repeats.
        let (mut bell, mut sent, mut failures, mut rejections) =
            (self.post.bell.subscribe(), 0, 0, 0);
        loop {
            bell.mark_unchanged();
            let (ids, mut queue): (Vec<_>, Vec<_>) =
                self.store.queued(&name, sent, BATCH).await.unwrap_or_default().into_iter().unzip();
            if queue.is_empty() {
                queue = self.post.in_memory.borrow().get(&name).cloned().unwrap_or_default();
            }
            let Some((first, later)) = queue.split_first() else {
                let _ = tokio::time::timeout(LONGEST_PAUSE, bell.changed()).await;
                continue;
            };

            let count = if channel.takes_digests() { queue.len() } else { 1 };
            if !channel.is_overtaken(first, later) {
                let outcome =
                    self.post.postman.send(&channel, &self.sender(), &queue[..count]).await;
                self.note_delivery(&name, outcome.as_ref().err()).await;
                if let Err(undelivered) = outcome {
                    (failures, rejections) =
                        (failures + 1, rejections + u32::from(undelivered.is_rejected));
                    if rejections < REJECTIONS {
                        let pause = PAUSE
                            .saturating_mul(2u32.saturating_pow(failures - 1))
                            .min(LONGEST_PAUSE);
                        sleep(pause.max(undelivered.retry_after.unwrap_or_default())).await;
                        continue;
                    }
                    self.set_aside(&name, &queue[..count]).await;
                }
            }

            (failures, rejections) = (0, 0);
            match ids.get(count - 1) {
                Some(last) => {
                    sent = *last;
                    let _ = self.unqueue(&name, sent).await;
                }
                None => self
                    .post
                    .in_memory
                    .send_modify(|all| drop(all.entry(name.clone()).or_default().drain(..count))),
            }
            if channel.takes_digests() {
                sleep(PAUSE).await;
            }
        }
    }

    /// What waits for a channel, in the order that it is to be sent.
    pub(crate) async fn unsent(&self, channel: &str) -> Vec<Notice> {
        let stored = self.store.queued(channel, 0, MAX_IN_MEMORY as u32).await.unwrap_or_default();
        let in_memory = self.post.in_memory.borrow().get(channel).cloned().unwrap_or_default();
        stored.into_iter().map(|(_, notice)| notice).chain(in_memory).collect()
    }

    /// Drops what keeps being rejected. A page that still stands goes to the back instead, since the fault may be a wrong key.
    async fn set_aside(&self, channel: &str, rejected: &[Notice]) {
        let open = self.open_incidents();
        let stands = |it: &&Notice| {
            it.severity == Severity::Page
                && open.iter().any(|incident| Some(incident.id) == it.incident)
        };
        let (pages, rest): (Vec<_>, Vec<_>) = rejected.iter().partition(stands);
        self.post_all(pages.into_iter().map(|page| (channel, page.clone())).collect(), None).await;
        let dropped = |notice: &Notice| {
            self.own_event(format!(
                "{channel} rejected a message {REJECTIONS} times, and it is dropped: {}",
                notice.summary
            ))
        };
        let _ = self.record(&Vec::from_iter(rest.into_iter().map(dropped))).await;
    }

    async fn unqueue(&self, channel: &str, up_to: i64) -> headwarden_store::Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.unqueue(channel, up_to).await?;
        transaction.commit().await
    }

    async fn keep_beating(self: Arc<Self>, heartbeat: Heartbeat) {
        self.first_readings(&[Source::Nodes]).await;
        loop {
            let outcome = if self.is_blind() {
                let why = "it is withheld, since the daemon cannot see Slurm or cannot write";
                Err(Fault::unreachable(why).into())
            } else {
                self.post.postman.beat(&heartbeat.url).await
            };
            self.note_delivery(HEARTBEAT, outcome.as_ref().err()).await;
            sleep(heartbeat.every).await;
        }
    }

    /// Keeps how a channel is doing, and records when that changes.
    async fn note_delivery(&self, name: &str, failure: Option<&Undelivered>) {
        let mut was_failing = false;
        self.post.failures.send_modify(|all| {
            let since = all.remove(name).map(|(since, _)| since);
            was_failing = since.is_some();
            all.extend(failure.map(|it| {
                (name.to_owned(), (since.unwrap_or_else(Timestamp::now), it.fault.clone()))
            }));
        });
        let event = match failure {
            Some(it) if !was_failing => self
                .own_event(format!("delivery to {name} fails: {}", it.fault))
                .quoting(it.fault.detail.clone()),
            None if was_failing => self.own_event(format!("delivery to {name} works again")),
            _ => return,
        };
        tracing::warn!("{}", event.summary);
        let _ = self.record(&[event]).await;
    }

    fn sender(&self) -> Sender {
        let world = self.world();
        let label = if world.site.simulated { " (simulated)" } else { "" };
        Sender {
            cluster: format!("{}{label}", world.whole_cluster().id),
            host: world.site.hostname.clone(),
            has_peers: world.usable_conf().is_some_and(|it| it.config.controllers().len() > 1),
        }
    }

    /// Sends a test at once, past the outbox, to one channel or to all.
    pub async fn test_channels(&self, only: Option<&str>, who: &str) -> Result<Vec<Delivery>> {
        let chosen: Vec<_> = self
            .config
            .notify
            .iter()
            .filter(|(name, _)| only.is_none_or(|only| only == *name))
            .collect();
        if chosen.is_empty() {
            return Err(Error::NotFound(format!(
                "the daemon's configuration has no [notify.{}]",
                only.unwrap_or("NAME")
            )));
        }
        let (now, sender) = (Timestamp::now(), self.sender());
        let summary = format!("{who} is testing this channel, and nothing is wrong");
        let test = Notice {
            severity: Severity::Info,
            command: Some("headwarden status".into()),
            ..Notice::new(NoticeKind::Test, format!("test-{}", now.as_second()), summary, now)
        };
        let send = async |(name, channel): &(&String, &Channel)| {
            // PagerDuty would keep it open.
            let end = matches!(channel.receiver, Receiver::PagerDuty { .. })
                .then(|| Notice { is_over: true, ..test.clone() });
            let notices: Vec<_> = [test.clone()].into_iter().chain(end).collect();
            self.note_delivery(
                name,
                self.post.postman.send(channel, &sender, &notices).await.as_ref().err(),
            )
            .await;
        };
        futures::future::join_all(chosen.iter().map(send)).await;
        let mut deliveries = self.deliveries(Audience::Trusted).await;
        deliveries.retain(|it| chosen.iter().any(|(name, _)| **name == it.channel));
        Ok(deliveries)
    }

    pub(crate) async fn deliveries(&self, audience: Audience) -> Vec<Delivery> {
        let Config { notify, heartbeat, .. } = &self.config;
        let channels = notify.iter().map(|(name, channel)| (name.as_str(), channel.kind()));
        let mut all = Vec::new();
        for (name, kind) in
            Vec::from_iter(channels.chain(heartbeat.as_ref().map(|_| (HEARTBEAT, "heartbeat"))))
        {
            let stored = self.store.queue_length(name).await.unwrap_or_default();
            let (failing_since, fault) = self.post.failures.borrow().get(name).cloned().unzip();
            all.push(Delivery {
                channel: name.to_owned(),
                kind: kind.to_owned(),
                queued: stored
                    + self.post.in_memory.borrow().get(name).map_or(0, |queue| queue.len() as u32),
                failing_since,
                evidence: fault.as_ref().and_then(|fault| audience.show(&fault.detail)),
                detail: fault.map(|fault| fault.message),
            });
        }
        all
    }
}
