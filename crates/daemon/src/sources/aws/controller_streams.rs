//! What HyperPod logs on the controller about hung jobs and an external accounting database.
//!
//! A job may be able to write to these streams, so they lead to events and looks, and to no change.

use std::collections::BTreeMap;
use std::time::Duration;

use headwarden_diagnose::{Rules, mask};
use headwarden_model::hyperpod::{LogEvent, LogSearch, Streams};
use headwarden_model::job::HangReport;
use headwarden_model::world::{Observation, Source, World};
use headwarden_model::{Captured, Event, EventKind, Fault, Subject, SubjectKind};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::pages;
use crate::error::store_fault;
use crate::sources::{Poller, Sources};

/// How far back a first reading goes.
const MEMORY: SignedDuration = SignedDuration::from_hours(24);

/// An event may arrive some minutes after its timestamp.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// Of each stream, in one poll.
const MOST_READ: usize = 1000;

pub struct Reader {
    read_to: Option<Timestamp>,
    hangs: Hangs,
}

type Hangs = BTreeMap<u64, HangReport>;

impl Reader {
    pub fn new(read_to: Option<Timestamp>) -> Self {
        Self { read_to, hangs: Hangs::new() }
    }
}

impl Poller for Reader {
    type Value = Hangs;
    const SOURCE: Source = Source::ControllerStreams;
    const NEEDS: &[Source] = &[Source::Inventory, Source::Rules, Source::HealthLogs];
    const WHY_NOT_IN_ONE_PASS: Option<&str> = Some("only the daemon uses it");

    fn slot(world: &mut World) -> &mut Observation<Hangs> {
        &mut world.controller_streams
    }

    fn interval(&self, sources: &Sources) -> Duration {
        sources.settings.get().aws_poll * 2
    }

    fn repeats(last: &Hangs, now: &Hangs) -> bool {
        last == now
    }

    async fn poll(&mut self, sources: &Sources) -> Result<Hangs, Fault> {
        let ((cloud, cluster), world) = (sources.aws()?, sources.world());
        let oldest = world.now - MEMORY;
        let start = self.read_to.map_or(oldest, |at| at.clamp(oldest, world.now) - OVERLAP);
        let mut events = Vec::new();
        for streams in [Streams::HungJobs, Streams::AccountingDatabase] {
            let search = LogSearch { streams, start, phrases: &[], newest_first: true };
            let lines = pages::search(cloud, &cluster, &search, MOST_READ).await?;
            for line in lines.iter().take(MOST_READ).rev() {
                let (kind, (subject, summary)) = match streams {
                    Streams::HungJobs => {
                        let hang: Hang = serde_json::from_str(&line.message).unwrap_or_default();
                        self.hangs.extend(hang.report(line.time));
                        (EventKind::JobHangReported, about_a_hang(&hang, &world))
                    }
                    _ => {
                        let summary = about_the_database(line, &sources.rules());
                        (EventKind::HyperpodReported, (world.whole_cluster(), summary))
                    }
                };
                let event = Event::new(kind, line.time, Self::SOURCE, subject, summary)
                    .keyed(format!("{}/{}", cluster.id, line.id))
                    .quoting(Captured::new(mask(&line.message)));
                events.push(event);
            }
        }
        if !events.is_empty() {
            sources
                .recorder
                .record_up_to(&events, Self::SOURCE, &world.now)
                .await
                .map_err(store_fault)?;
        }
        self.read_to = Some(world.now);
        self.hangs.retain(|_, report| report.at > oldest);
        Ok(self.hangs.clone())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hang {
    event_type: String,
    job_id: String,
    action: String,
    job_action: String,
}

impl Hang {
    fn report(&self, at: Timestamp) -> Option<(u64, HangReport)> {
        let is_acting = self.event_type == "HANG_ACTION_TAKEN" || self.job_action == "cancel";
        (is_acting || self.event_type == "HANG_DETECTED")
            .then_some((self.job_id.parse().ok()?, HangReport { at, is_acting }))
    }
}

fn about_a_hang(hang: &Hang, world: &World) -> (Subject, String) {
    let (subject, job) = match hang.job_id.parse::<u64>() {
        Ok(id) => (SubjectKind::Job.called(id), format!("job {id}")),
        Err(_) => (world.whole_cluster(), "a job".to_owned()),
    };
    let summary = match (&*hang.event_type, &*hang.action) {
        ("HANG_DETECTED", _) => format!("HyperPod has found {job} hung"),
        ("HANG_ACTION_TAKEN", "requeue") => format!("HyperPod has requeued {job}, which hung"),
        ("HANG_ACTION_TAKEN", _) => format!("HyperPod has acted on {job}, which hung"),
        ("CONFIG_ERROR", _) => format!("HyperPod cannot use the hang rules of {job}"),
        _ => format!("HyperPod's hang detection has reported on {job}"),
    };
    (subject, summary)
}

/// AWS publishes the codes of these errors, and not the form of the lines.
fn about_the_database(line: &LogEvent, rules: &Rules) -> String {
    let finding = rules.status_message(&line.message);
    match finding.is_vague() {
        true => "HyperPod has reported on the accounting database".to_owned(),
        false => finding.summary,
    }
}
