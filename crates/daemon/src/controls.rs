//! Maintenance and the breaker.

use headwarden_decide::notices::maintenance_ended;
use headwarden_decide::runbooks::{BadParams, find_nodes};
use headwarden_model::{Breaker, Captured, Controls, Event, Maintenance, NodeName, Notice};
use headwarden_slurm_conf::hostlist::compress;
use headwarden_wire::MaintenanceStart;
use jiff::Timestamp;

use crate::{Daemon, Error, Result, parse_length};

const MAX_MAINTENANCES: usize = 100;

impl Daemon {
    /// It is on beside any others, unless it only sets a new end for one of the caller's own.
    pub async fn start_maintenance(
        &self,
        asked: MaintenanceStart,
        who: &str,
    ) -> Result<Maintenance> {
        let (since, length) = (Timestamp::now(), parse_length(&asked.length)?);
        if asked.reason.trim().is_empty() {
            return Err(Error::Invalid("reason: it is required".into()));
        }
        let nodes = self.nodes_in(asked.nodes.as_deref())?;
        let new = Maintenance {
            by: who.to_owned(),
            reason: Captured::new(asked.reason),
            since,
            until: since + length,
            nodes,
        };

        let _controls = self.controls.lock().await;
        let mut controls = Controls::clone(&self.world().controls);
        controls.maintenance.retain(|old| !renews(&new, old));
        if controls.maintenance.len() >= MAX_MAINTENANCES {
            return Err(Error::Conflict(format!(
                "{MAX_MAINTENANCES} are on already; end some first"
            )));
        }
        controls.maintenance.push(new.clone());
        let of = if new.nodes.is_empty() { "the cluster".to_owned() } else { compress(&new.nodes) };
        let event =
            self.own_event(format!("{who} began maintenance of {of}, until {:.0}", new.until));
        self.set_controls(controls, &[event.quoting(new.reason.clone())], &[]).await?;
        Ok(new)
    }

    /// Ends it for these nodes. With none named it ends the cluster's, or if that has none then every other.
    ///
    /// A caller who has one of their own there ends only their own.
    pub async fn end_maintenance(
        &self,
        nodes: Option<&str>,
        who: &str,
    ) -> Result<Vec<Maintenance>> {
        let nodes = self.nodes_in(nodes)?;
        let take = |all: &mut Vec<Maintenance>| {
            let mut own = all.extract_if(.., |it| it.by == who).collect();
            let mut ended = end(&mut own, &nodes);
            if ended.is_empty() {
                ended = end(all, &nodes);
            }
            all.extend(own);
            ended
        };
        let ended = self.take_maintenance(take, &format!("{who} ended it")).await?;
        if ended.is_empty() && !nodes.is_empty() {
            return Err(Error::NotFound(
                "no maintenance was started for these nodes; see \"headwarden status\"".into(),
            ));
        }
        self.review().await;
        Ok(ended)
    }

    pub(crate) async fn end_lapsed_maintenance(&self) -> Result<Vec<Maintenance>> {
        let world = self.world();
        // Checked first, so that a review seldom waits for the lock.
        if world.controls.maintenance.iter().all(|it| world.now < it.until) {
            return Ok(Vec::new());
        }
        self.take_maintenance(
            |all| all.extract_if(.., |it| it.until <= world.now).collect(),
            "its time was up",
        )
        .await
    }

    async fn take_maintenance(
        &self,
        take: impl FnOnce(&mut Vec<Maintenance>) -> Vec<Maintenance>,
        how: &str,
    ) -> Result<Vec<Maintenance>> {
        let _controls = self.controls.lock().await;
        let (mut controls, open) = (Controls::clone(&self.world().controls), self.open_incidents());
        let ended = take(&mut controls.maintenance);
        let notices: Vec<_> =
            ended.iter().map(|it| maintenance_ended(it, &open, Timestamp::now())).collect();
        let events: Vec<_> = notices
            .iter()
            .map(|notice| self.own_event(format!("{}; {how}", notice.summary)))
            .collect();
        self.set_controls(controls, &events, &notices).await?;
        Ok(ended)
    }

    pub async fn reset_breaker(&self, who: &str, reason: Option<&str>) -> Result<()> {
        let controls = self.controls.lock().await;
        let breaker = Breaker { reset_at: Some(Timestamp::now()), ..Breaker::default() };
        let event =
            self.own_event(format!("{who} reset the breaker")).quoting(reason.map(Captured::new));
        self.set_controls(
            Controls { breaker, ..Controls::clone(&self.world().controls) },
            &[event],
            &[],
        )
        .await?;
        drop(controls);
        self.review().await;
        Ok(())
    }

    fn nodes_in(&self, list: Option<&str>) -> Result<Vec<NodeName>> {
        let nodes = list.map(|list| find_nodes(&self.world(), "nodes", list)).transpose();
        Ok(nodes.map_err(|BadParams(why)| Error::Invalid(why))?.into_iter().flatten().collect())
    }

    pub(crate) fn own_event(&self, summary: String) -> Event {
        let world = self.world();
        Event::new(world.now, "headwarden", world.head(), summary)
    }

    async fn set_controls(
        &self,
        controls: Controls,
        events: &[Event],
        notices: &[Notice],
    ) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        transaction.set_controls(&controls).await?;
        for event in events {
            transaction.add_event(event).await?;
        }
        self.queue(&mut transaction, notices).await?;
        transaction.commit().await?;
        events.iter().for_each(|event| tracing::info!("{}", event.summary));
        self.world.send_modify(|world| world.controls = controls.into());
        self.post.wake();
        Ok(())
    }
}

/// Several people may go by one name, such as root, so to shorten one takes its reason too.
fn renews(new: &Maintenance, old: &Maintenance) -> bool {
    (&new.by, &new.nodes) == (&old.by, &old.nodes)
        && (new.until >= old.until || new.reason == old.reason)
}

/// Takes `nodes` out of each maintenance, and returns the parts that have ended.
fn end(all: &mut Vec<Maintenance>, nodes: &[NodeName]) -> Vec<Maintenance> {
    if nodes.is_empty() {
        // Several people may go by one name, so only the latest ends.
        return match all.iter().rposition(|it| it.nodes.is_empty()) {
            Some(latest) => vec![all.remove(latest)],
            None => std::mem::take(all),
        };
    }
    let mut ended = Vec::new();
    all.retain_mut(|it| {
        let freed: Vec<_> = it.nodes.extract_if(.., |node| nodes.contains(node)).collect();
        let is_spent = it.nodes.is_empty() && !freed.is_empty();
        ended.extend((!freed.is_empty()).then(|| Maintenance { nodes: freed, ..it.clone() }));
        !is_spent
    });
    ended
}
