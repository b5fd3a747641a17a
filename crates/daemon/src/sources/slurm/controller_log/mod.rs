mod errors;

use std::path::Path;
use std::time::Duration;

use headwarden_diagnose::{Rules, mask};
use headwarden_model::host::LogPosition;
use headwarden_model::slurm::{ControllerLog, Fatal};
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Event, EventKind, Fault, NodeName};
use headwarden_slurm_conf::hostlist;
use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use self::errors::{Errors, Wordings};
use crate::error::store_fault;
use crate::sources::{Poller, Sources, client_config};

/// A flood of errors is summed up past this many in one chunk of the log.
const MAX_EVENTS: usize = 50;

const MAX_CHUNKS: usize = 64;

/// A line this recent was written with the config that is on disk now.
const JUST_NOW: SignedDuration = SignedDuration::from_secs(30);

const STARTED: &str = "Running as primary controller";

/// After one of these, an earlier fatal line is not why the controller is down.
const SIGNS_OF_LIFE: [&str; 3] = [STARTED, "running in background mode", "Terminate signal"];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    position: Option<LogPosition>,
    log: ControllerLog,
}

pub struct Log {
    cursor: Cursor,
    wordings: Wordings,
}

impl Log {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, wordings: Wordings::default() }
    }
}

impl Poller for Log {
    type Value = ControllerLog;
    const SOURCE: Source = Source::ControllerLog;
    const NEEDS: &[Source] =
        &[Source::Rules, Source::Units, Source::SlurmConf, Source::Controller, Source::Nodes];

    fn slot(world: &mut World) -> &mut Observation<ControllerLog> {
        &mut world.controller_log
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().slurm_poll / 2
    }

    fn repeats(last: &ControllerLog, now: &ControllerLog) -> bool {
        last == now
    }

    fn change_key(log: &ControllerLog) -> String {
        log.errors.values().map(|error| error.nodes.len()).sum::<usize>().to_string()
    }

    async fn poll(&mut self, sources: &Sources) -> Result<ControllerLog, Fault> {
        let world = sources.world();
        let path = client_config(&world)?
            .config
            .get("SlurmctldLogFile")
            .ok_or(Fault::off("SlurmctldLogFile is not set"))?;
        let mut errors = Errors::new(&mut self.wordings, sources.rules(), &world);
        for _ in 0..MAX_CHUNKS {
            let chunk =
                sources.edges.host.follow(Path::new(path), self.cursor.position.as_ref()).await;
            // The path comes from slurm.conf, so it is not for anonymous eyes.
            let chunk = chunk.map_err(|fault| {
                Fault::unreachable("cannot read SlurmctldLogFile").quoting(fault.message)
            })?;
            let mut cursor = Cursor { position: Some(chunk.position), ..self.cursor.clone() };
            let mut written = None;
            if chunk.lines.iter().any(|line| line.contains("] fatal: ")) {
                written = sources.edges.host.changed_at(Path::new(path)).await.ok();
                // The edit that killed it may be only a moment older.
                sources.refresh(Source::SlurmConf).await;
            }
            let events = scan(
                &chunk.lines,
                written,
                &mut cursor.log,
                &mut errors,
                &sources.world(),
                &sources.rules(),
            );
            errors::forget(&mut cursor.log, &sources.world());
            // Lines that gave nothing can be read again after a restart, which spares the disk.
            if !events.is_empty() || cursor.log != self.cursor.log || self.cursor.position.is_none()
            {
                sources
                    .recorder
                    .record_up_to(&events, Self::SOURCE, &cursor)
                    .await
                    .map_err(store_fault)?;
            }
            self.cursor = cursor;
            if !chunk.more {
                break;
            }
        }
        Ok(self.cursor.log.clone())
    }
}

/// `written` is when the log last changed, which dates a fatal line that has no time of its own.
fn scan(
    lines: &[String],
    written: Option<Timestamp>,
    log: &mut ControllerLog,
    errors: &mut Errors,
    world: &World,
    rules: &Rules,
) -> Vec<Event> {
    let event = |time, summary: String| {
        Event::new(EventKind::ControllerLogged, time, Source::ControllerLog, world.head(), summary)
    };
    let (mut events, mut left_out) = (Vec::new(), 0);
    for line in lines {
        // Levels are read only at the start of a message, where a job's name cannot put them.
        let Some((stamp, message)) = line.strip_prefix('[').and_then(|line| line.split_once("] "))
        else {
            continue;
        };
        let text = || Captured::new(mask(message));
        if message.starts_with("error: ") {
            errors.take(message, || time(stamp).unwrap_or(world.now).min(Timestamp::now()), log);
        } else if message.starts_with(STARTED) {
            log.started_at = time(stamp);
        }
        if message.starts_with("fatal: ") {
            let is_fresh =
                time(stamp).or(written).is_some_and(|at| world.now.duration_since(at) < JUST_NOW);
            let conf = world
                .history
                .latest
                .as_ref()
                .filter(|_| is_fresh)
                .map(|version| version.digest.clone());
            log.fatal = Some(Fatal { line: text(), finding: rules.logged_error(message), conf });
            events.push(
                event(time(stamp).unwrap_or(world.now), "slurmctld logged a fatal error".into())
                    .quoting(text()),
            );
        } else if message.starts_with("error: ") && events.len() < MAX_EVENTS {
            events.push(
                event(time(stamp).unwrap_or(world.now), "slurmctld logged an error".into())
                    .quoting(text())
                    .mentioning(nodes_in(message, world)),
            );
        } else if message.starts_with("error: ") {
            left_out += 1;
        } else if SIGNS_OF_LIFE
            .iter()
            .any(|sign| message.trim_start_matches("slurmctld ").starts_with(sign))
        {
            log.fatal = None;
        }
    }
    events.extend(
        (left_out > 0)
            .then(|| event(world.now, format!("slurmctld logged {left_out} more errors"))),
    );
    events
}

/// The nodes that a message names, alone or in a host list.
fn nodes_in(message: &str, world: &World) -> Vec<NodeName> {
    let Some(nodes) = world.nodes.last() else { return Vec::new() };
    let words = message.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.,[]".contains(c));
    let names =
        words.flat_map(|word| hostlist::expand(word.trim_end_matches('.')).unwrap_or_default());
    names
        .take(hostlist::MAX_HOSTS)
        .map(NodeName::from)
        .filter(|name| nodes.contains_key(name))
        .collect()
}

/// slurmctld writes local time, with no zone unless LogTimeFormat asks for one. Its `clock` is no time at all.
fn time(stamp: &str) -> Option<Timestamp> {
    let local = |time: DateTime| TimeZone::system().to_timestamp(time).ok();
    // `short` and `thread_id` begin like "Jan 02 03:04:05", with no year.
    let in_year = |year: i16| {
        let (time, _) =
            BrokenDownTime::parse_prefix("%Y %b %d %T", format!("{year} {stamp}")).ok()?;
        local(time.to_datetime().ok()?)
            .filter(|at| *at < Timestamp::now() + SignedDuration::from_hours(24))
    };
    let year = || ZonedDateTime::now().year();
    (stamp.parse().ok())
        .or_else(|| local(stamp.parse().ok()?))
        .or_else(|| in_year(year()).or_else(|| in_year(year() - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scanned(text: &str) -> (Vec<Event>, ControllerLog) {
        let mut log = ControllerLog::default();
        (
            scan(
                &text.lines().map(str::to_owned).collect::<Vec<_>>(),
                None,
                &mut log,
                &mut Errors::new(
                    &mut Wordings::default(),
                    Rules::built_in().into(),
                    &World::default(),
                ),
                &World::default(),
                &Rules::built_in(),
            ),
            log,
        )
    }

    #[test]
    fn a_fatal_line_stands_until_the_controller_shows_life() {
        let died = "[2026-01-02T03:04:05Z] fatal: CLUSTER ID MISMATCH.\n[x] slurmctld version 24.11.5 started\n";
        let (events, log) = scanned(died);
        assert_eq!(events[0].time.to_string(), "2026-01-02T03:04:05Z");
        assert_eq!(log.fatal.unwrap().finding.unwrap().rule, "cluster-identity");
        assert_eq!(scanned(&format!("{died}[x] Running as primary controller")).1.fatal, None);
        assert_eq!(scanned("[x] job name=fatal: CLUSTER ID MISMATCH").1.fatal, None);
    }

    #[test]
    fn a_time_with_no_year_is_the_last_that_has_been() {
        let then = ZonedDateTime::now().checked_sub(SignedDuration::from_hours(24 * 200)).unwrap();
        for format in ["%b %d %T", "%b %d %T.123456  77 slurmctld    0x7f00"] {
            let read = time(&then.strftime(format).to_string()).map(|at| at.as_second());
            assert_eq!(read, Some(then.timestamp().as_second()), "{format}");
        }
        assert_eq!(time("123456"), None);
    }

    #[test]
    fn a_flood_of_errors_is_summed_up() {
        let (events, _) = scanned(&"[x] error: again\n".repeat(MAX_EVENTS + 7));
        assert_eq!(
            events[MAX_EVENTS..].iter().map(|event| &event.summary).collect::<Vec<_>>(),
            ["slurmctld logged 7 more errors"]
        );
    }
}
