//! The states of the units that Slurm needs.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_diagnose::mask;
use headwarden_model::host::{SETTLE, Service, UnitState, Units};
use headwarden_model::slurm::Fatal;
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Event, EventKind, Fault, SubjectKind};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::sources::{Poller, Sources};

/// MariaDB gives its reason some lines before "Aborting".
const MAX_COMPLAINTS: usize = 5;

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
    const NEEDS: &[Source] = &[Source::Rules];

    fn slot(world: &mut World) -> &mut Observation<Units> {
        &mut world.units
    }

    fn interval(&self, sources: &Sources) -> Duration {
        // A reading is work for systemd too, which signals every change anyway.
        self.settles_at.map_or(sources.settings.get().slurm_poll * 3, |at| {
            at.saturating_duration_since(Instant::now())
        })
    }

    fn change_key(units: &Units) -> String {
        units.values().map(|unit| unit.state.to_string()).collect()
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Units, Fault> {
        self.settles_at = None;
        let mut units = sources.edges.host.units().await?;
        let (before, now) = (std::mem::take(&mut self.since), Instant::now());
        let mut events = Vec::new();
        for (service, unit) in &mut units {
            let since = match before.get(service) {
                Some((state, since)) if *state == unit.state => *since,
                Some(_) if unit.state != UnitState::Changing => {
                    let summary = format!("{} is {}", unit.name, unit.state);
                    events.push(Event::new(
                        EventKind::UnitChanged { state: unit.state.to_string() },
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
                    // If they cannot be read now, the words that were read before still stand.
                    if let Ok(words) = sources.edges.host.last_words(&unit.name).await {
                        let fatal = words.and_then(|words| fatal_in(&words, sources));
                        self.fatal.remove(service);
                        self.fatal.extend(fatal.map(|it| (*service, it)));
                    }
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
        let _ = sources.recorder.record(&events).await;
        Ok(units)
    }
}

fn fatal_in(text: &str, sources: &Sources) -> Option<Fatal> {
    let is_complaint = |line: &&str| {
        let line = line.to_lowercase();
        ["fatal:", "error:", "[error]"].iter().any(|level| line.contains(level))
    };
    let complaints: Vec<_> = text.lines().filter(is_complaint).collect();
    let last = complaints[complaints.len().saturating_sub(MAX_COMPLAINTS)..].join("\n");
    let finding = sources.rules().logged_error(text);
    let line =
        finding.as_ref().map_or_else(|| Captured::new(mask(&last)), |it| it.evidence.clone());
    (!line.reveal().is_empty()).then_some(Fatal { line, finding, conf: None })
}
