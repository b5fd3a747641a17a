//! The inventory, the units and the disks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::try_join_all;
use headwarden_diagnose::mask;
use headwarden_model::{
    Captured, Disk, DiskRole, Event, Fatal, Fault, Hazard, Inventory, Observation, SETTLE, Service,
    Source, SubjectKind, UnitState, Units, World,
};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::Daemon;
use crate::poll::Poller;

/// MariaDB gives its reason some lines before "Aborting".
const MAX_COMPLAINTS: usize = 5;

pub struct Inventories;

impl Poller for Inventories {
    type Value = Inventory;
    const SOURCE: Source = Source::Inventory;

    fn slot(world: &mut World) -> &mut Observation<Inventory> {
        &mut world.inventory
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    fn repeats(last: &Inventory, now: &Inventory) -> bool {
        last == now
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Inventory, Fault> {
        daemon.edges.host.inventory().await
    }
}

#[derive(Default)]
pub struct UnitStates {
    since: BTreeMap<Service, (UnitState, Instant)>,
    /// Kept while systemd starts a unit again and again.
    fatal: BTreeMap<Service, Fatal>,
    /// When a unit that changed too recently for the last reading to call it down will have settled.
    settles_at: Option<Instant>,
}

impl Poller for UnitStates {
    type Value = Units;
    const SOURCE: Source = Source::Units;

    fn slot(world: &mut World) -> &mut Observation<Units> {
        &mut world.units
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        // A reading is work for systemd too, which signals every change anyway.
        self.settles_at
            .map_or(daemon.config.slurm.poll * 3, |at| at.saturating_duration_since(Instant::now()))
    }

    fn gist(units: &Units) -> String {
        units.values().map(|unit| unit.state.to_string()).collect()
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Units, Fault> {
        self.settles_at = None;
        let mut units = daemon.edges.host.units().await?;
        let (before, now) = (std::mem::take(&mut self.since), Instant::now());
        let mut events = Vec::new();
        for (service, unit) in &mut units {
            let since = match before.get(service) {
                Some((state, since)) if *state == unit.state => *since,
                Some(_) if unit.state != UnitState::Changing => {
                    let summary = format!("{} is {}", unit.name, unit.state);
                    events.push(Event::new(
                        Timestamp::now(),
                        Self::SOURCE,
                        SubjectKind::Unit.called(&unit.name),
                        summary,
                    ));
                    now
                }
                _ => now,
            };
            self.since.insert(*service, (unit.state, since));
            unit.steady_for = now - since;
            match unit.state {
                UnitState::Failed => {
                    self.fatal.remove(service);
                    self.fatal.extend(fatal_of(daemon, &unit.name).await.map(|it| (*service, it)));
                }
                UnitState::Running | UnitState::Stopped if unit.steady_for >= SETTLE => {
                    self.fatal.remove(service);
                }
                _ => {}
            }
            unit.fatal = self.fatal.get(service).cloned();
            if unit.steady_for < SETTLE {
                self.settles_at = self.settles_at.into_iter().chain([since + SETTLE]).min();
            }
        }
        // A dead unit must be seen even while the disk is too full to note it.
        let _ = daemon.record(&events).await;
        Ok(units)
    }
}

/// What a unit that failed said as it gave up. Without its journal, it has only failed.
async fn fatal_of(daemon: &Daemon, unit: &str) -> Option<Fatal> {
    let text = daemon.edges.host.last_words(unit).await.ok().flatten()?;
    let is_complaint = |line: &&str| {
        let line = line.to_lowercase();
        ["fatal:", "error:", "[error]"].iter().any(|level| line.contains(level))
    };
    let complaints: Vec<_> = text.lines().filter(is_complaint).collect();
    let last = complaints[complaints.len().saturating_sub(MAX_COMPLAINTS)..].join("\n");
    let finding = daemon.rules().logged_error(&text);
    let line =
        finding.as_ref().map_or_else(|| Captured::new(mask(&last)), |it| it.evidence.clone());
    (!line.reveal().is_empty()).then_some(Fatal { line, finding, conf: None })
}

pub struct Hazards;

impl Poller for Hazards {
    type Value = Vec<Hazard>;
    const SOURCE: Source = Source::UnitFiles;

    fn slot(world: &mut World) -> &mut Observation<Vec<Hazard>> {
        &mut world.hazards
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        // Listing every unit costs systemd half a second.
        daemon.config.slurm.poll * 30
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Vec<Hazard>, Fault> {
        daemon.edges.host.hazards().await
    }
}

pub struct Disks;

impl Poller for Disks {
    type Value = Vec<Disk>;
    const SOURCE: Source = Source::Disks;

    fn slot(world: &mut World) -> &mut Observation<Vec<Disk>> {
        &mut world.disks
    }

    fn interval(&self, daemon: &Daemon) -> Duration {
        daemon.config.slurm.poll
    }

    async fn poll(&mut self, daemon: &Daemon) -> Result<Vec<Disk>, Fault> {
        let world = daemon.world();
        let config = world.usable_conf().map(|version| &version.config);
        let dirs: [(DiskRole, Option<PathBuf>); 4] = [
            (DiskRole::Root, Some(world.site.root_dir.clone())),
            (
                DiskRole::SlurmState,
                config.map(|config| config.get("StateSaveLocation").unwrap_or("/var/spool").into()),
            ),
            (
                DiskRole::SlurmLog,
                config.and_then(|config| {
                    Some(Path::new(config.get("SlurmctldLogFile")?).parent()?.into())
                }),
            ),
            (DiskRole::HeadwardenState, Some(world.site.state_dir.clone())),
        ];
        let measure = async |(role, dir): (DiskRole, PathBuf)| {
            let space = daemon.edges.host.space(&dir).await;
            // The path comes from slurm.conf, so it is not for anonymous eyes.
            let space = space.map_err(|fault| {
                Fault::unreachable(format!("cannot measure the {role} disk")).quoting(fault.message)
            })?;
            Ok(Disk { role, space })
        };
        try_join_all(dirs.into_iter().filter_map(|(role, dir)| Some((role, dir?))).map(measure))
            .await
    }
}
