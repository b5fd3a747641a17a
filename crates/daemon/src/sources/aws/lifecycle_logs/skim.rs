//! One pass keeps nothing, and has the server send only a few lines of each stream.

use std::collections::BTreeMap;

use futures::future::OptionFuture;
use headwarden_decide::facts::provisioning::sample::SAMPLE;
use headwarden_diagnose::MARK;
use headwarden_model::hyperpod::{ClusterStatus, Lifecycle, LogSearch, Streams};
use headwarden_model::{Fault, InstanceId};
use jiff::{SignedDuration, Timestamp};

use super::scan::Scan;
use super::{PAGES_PER_POLL, REACHES, updated};
use crate::error::store_fault;
use crate::sources::Sources;
use crate::sources::aws::pages;

/// A line that tells why a script failed nearly always has one of these.
const TROUBLE: [&str; 16] = [
    "E: ",
    "ERROR",
    "Error",
    "error:",
    "FATAL",
    "Fatal",
    "fatal",
    "FAILED",
    "Failed",
    "failed",
    "denied",
    "not found",
    "No such",
    "No space",
    "timed out",
    "Could not",
];
const MOST_TROUBLE: usize = 50_000;

/// No attempt is allowed to last longer.
const ATTEMPT: SignedDuration = SignedDuration::from_hours(2);

pub async fn skim(sources: &Sources) -> Result<Lifecycle, Fault> {
    let world = sources.world();
    // A cluster that failed to be created may have lain there for weeks.
    let failed =
        world.sagemaker.last().filter(|watch| watch.cluster.status == ClusterStatus::Failed);
    let created = failed.and_then(|watch| watch.cluster.setup.created);
    let start = created.unwrap_or(world.now).min(world.now - REACHES[0].1);

    // A failed cluster is likely to need both searches, so they go side by side.
    let early_signs = OptionFuture::from(failed.map(|_| signs(sources, start)));
    let (lifecycle, early_signs) = tokio::join!(attempts(sources, start), early_signs);
    let lifecycle = lifecycle?;
    let earliest = lifecycle.failed.values().map(|attempt| attempt.at).min();
    let signs = match (earliest.filter(|_| lifecycle.failed.len() > SAMPLE), early_signs) {
        (None, _) => return Ok(lifecycle),
        (Some(_), Some(signs)) => signs,
        (Some(earliest), None) => signs(sources, earliest - ATTEMPT).await,
    };
    // Without them the sample is only less well chosen.
    Ok(Lifecycle { signs: signs.unwrap_or_default(), ..lifecycle })
}

/// How each instance's script has ended, by SageMaker's own lines.
async fn attempts(sources: &Sources, start: Timestamp) -> Result<Lifecycle, Fault> {
    let (cloud, cluster) = sources.aws()?;
    let (mut streams, mut is_partial) = (BTreeMap::new(), false);
    // Without SageMaker's lines, any line will show whether there is a stream at all.
    for (phrases, most_pages) in [(&[MARK][..], PAGES_PER_POLL), (&[], 2)] {
        let search = LogSearch { streams: Streams::Lifecycle, start, phrases, newest_first: true };
        let mut scan = Scan::new(search);
        for _ in 0..most_pages {
            is_partial = scan.read_page(sources, cloud, &cluster).await?;
            if !is_partial {
                break;
            }
        }
        streams = scan.streams;
        if !streams.is_empty() {
            break;
        }
    }
    let skimmed = Lifecycle { is_skimmed: true, is_partial, ..Lifecycle::default() };
    updated(sources, skimmed, streams).await.map_err(store_fault)
}

/// Sorts the instances by their lines of trouble, so that the sample has one of each sort.
async fn signs(sources: &Sources, start: Timestamp) -> Result<BTreeMap<InstanceId, String>, Fault> {
    let (cloud, cluster) = sources.aws()?;
    let search =
        LogSearch { streams: Streams::Lifecycle, start, phrases: &TROUBLE, newest_first: true };
    let mut logs = BTreeMap::<_, String>::new();
    for event in pages::search(cloud, &cluster, &search, MOST_TROUBLE).await?.iter().rev() {
        if let Some((_, instance)) = Streams::Lifecycle.writer(&event.stream) {
            logs.entry(instance).or_default().extend([&event.message, "\n"]);
        }
    }
    let rules = sources.rules();
    let sign = |log: &str| {
        let failure = rules.failed_attempt(log);
        format!("{} {}", failure.finding.rule, failure.script.as_ref().map_or("", |it| it.reveal()))
    };
    Ok(logs.into_iter().map(|(instance, log)| (instance, sign(&log))).collect())
}
