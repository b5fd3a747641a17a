//! Gathers each machine's jobs, faults and shared failures, and ranks those that fail more than their work explains.

use std::collections::{BTreeMap, HashMap};

use headwarden_model::incident::Offender;
use headwarden_model::job::{JobRecord, JobState};
use headwarden_model::{Cause, NodeName};
use jiff::{SignedDuration, Timestamp};

use super::fit::Fit;
use crate::facts::faults::is_hardware;

/// Signs that follow one another more closely than this are one fault, and such retries one failure.
const EPISODE: SignedDuration = SignedDuration::from_hours(1);

/// So many outages make an offender even within one episode.
const FLAPS: u64 = 3;

/// Bounds memory: the nodes of all the failures that are weighed.
const MAX_SHARES: usize = 1 << 20;

/// A node, and how often it had been replaced by then.
type Machine = (NodeName, usize);

#[derive(Default)]
struct Record {
    jobs: u64,
    shared_failures: u64,
    /// From when to when it showed a fault.
    signs: Vec<(Timestamp, Timestamp)>,
    /// Those of the signs that point at its hardware.
    hardware_signs: Vec<(Timestamp, Timestamp)>,
    outages: u64,
}

struct Failure {
    at: Timestamp,
    /// Places in `records`.
    among: Vec<usize>,
}

#[derive(Default)]
pub struct Suspects {
    replacements: BTreeMap<NodeName, Vec<Timestamp>>,
    places: BTreeMap<Machine, usize>,
    records: Vec<Record>,
    failures: Vec<Failure>,
    /// When a job of each user last failed on each host list.
    retries: HashMap<(u32, String), Timestamp>,
    shares: usize,
    /// Set once no more jobs are taken.
    pub full_at: Option<Timestamp>,
}

/// Whether a bad node could have ended it so. Its own program's errors say nothing of its nodes.
fn points_at_its_nodes(record: &JobRecord) -> bool {
    use Cause::*;
    matches!(record.job.status.state, JobState::NodeFail | JobState::BootFail)
        || matches!(
            record.diagnosis.cause(),
            Some(
                GpuHardware | GpuDriver | NetFabric | NetCollective | NetRendezvous | SlurmNodeDown
            )
        )
}

/// The one node whose hardware its output blames.
fn culprit<'a>(record: &JobRecord, nodes: &'a [NodeName]) -> Option<&'a NodeName> {
    let clue = record.diagnosis.findings.first().filter(|clue| is_hardware(clue.cause))?;
    match (nodes, &clue.hosts[..]) {
        _ if let [named] = &record.faulty_nodes[..] => nodes.iter().find(|it| *it == named),
        ([only], _) => Some(only),
        (_, [host]) => nodes.iter().find(|it| host.reveal().split('.').next() == Some(it.as_ref())),
        _ => None,
    }
}

impl Suspects {
    pub fn new(replacements: impl IntoIterator<Item = (NodeName, Timestamp)>) -> Self {
        let mut suspects = Self::default();
        for (node, at) in replacements {
            suspects.replacements.entry(node).or_default().push(at);
        }
        suspects
    }

    fn replaced(&self, node: &NodeName, by: Timestamp) -> usize {
        self.replacements.get(node).into_iter().flatten().filter(|at| **at <= by).count()
    }

    fn place(&mut self, node: &NodeName, at: Timestamp) -> usize {
        let machine = (node.clone(), self.replaced(node, at));
        *self.places.entry(machine).or_insert_with(|| {
            self.records.push(Record::default());
            self.records.len() - 1
        })
    }

    pub fn fault(&mut self, node: &NodeName, from: Timestamp, to: Timestamp) {
        let place = self.place(node, from);
        self.records[place].signs.push((from, to));
        self.records[place].hardware_signs.push((from, to));
    }

    /// It was out of service for a fault that is not known to be its hardware's.
    pub fn outage(&mut self, node: &NodeName, from: Timestamp, to: Timestamp) {
        let place = self.place(node, from);
        self.records[place].signs.push((from, to));
        self.records[place].outages += 1;
    }

    pub fn job(
        &mut self,
        record: &JobRecord,
        nodes: &[NodeName],
        start: Timestamp,
        end: Timestamp,
    ) {
        if self.shares >= MAX_SHARES {
            self.full_at.get_or_insert(end);
            return;
        }
        let is_suspect = record.job.status.state.is_failure() && points_at_its_nodes(record);
        if is_suspect {
            let key = (record.job.status.user.uid, record.job.nodes.clone());
            let next = self.retries.insert(key, end);
            if next.is_some_and(|next| next.duration_since(end).abs() < EPISODE) {
                return;
            }
        }
        let among: Vec<_> = nodes.iter().map(|node| self.place(node, start)).collect();
        let is_shared = is_suspect && among.len() > 1;
        for place in &among {
            self.records[*place].jobs += 1;
            self.records[*place].shared_failures += u64::from(is_shared);
        }
        if let Some(node) = culprit(record, nodes).filter(|_| is_suspect) {
            let place = self.place(node, start);
            self.records[place].signs.push((end, end));
            self.records[place].hardware_signs.push((end, end));
        }
        if is_shared {
            self.shares += among.len();
            self.failures.push(Failure { at: end, among });
        }
    }

    /// The repeat offenders among the present hardware, the worst first.
    pub fn rank(mut self, is_present: impl Fn(&NodeName) -> bool) -> Vec<Offender> {
        let faults: Vec<_> =
            self.records.iter_mut().map(|it| count_episodes(&mut it.signs)).collect();
        let of_hardware: Vec<_> =
            self.records.iter_mut().map(|it| count_episodes(&mut it.hardware_signs)).collect();
        // A failure that a fault explains is counted there, and says nothing of the other nodes.
        self.failures.retain(|it| !it.among.iter().any(|i| self.records[*i].was_faulty(it.at)));
        let work: Vec<_> = self.records.iter().map(|it| it.jobs.max(1) as f64).collect();
        let own =
            faults.iter().enumerate().flat_map(|(i, count)| (0..*count).map(move |_| vec![i]));
        let failures = self.failures.into_iter().map(|it| it.among).chain(own);
        let fit = Fit::best(&Vec::from_iter(failures), &work);

        let is_current = |(node, replaced): &Machine| {
            *replaced == self.replacements.get(node).map_or(0, Vec::len) && is_present(node)
        };
        let mut offenders: Vec<_> = (self.places.iter())
            .filter(|(machine, _)| is_current(machine))
            .filter(|&(_, &i)| {
                let flaps = self.records[i].outages >= FLAPS;
                faults[i] >= 2 || flaps || (fit.stands_out(i) && fit.blame[i] >= 2.0)
            })
            .map(|((node, _), &i)| Offender {
                node: node.clone(),
                jobs: self.records[i].jobs,
                hardware_faults: of_hardware[i],
                outages: self.records[i].outages,
                shared_failures: self.records[i].shared_failures,
                blame: fit.blame[i],
                expected: work[i] * fit.usual,
            })
            .collect();
        offenders.sort_by(|a, b| surprise(b).total_cmp(&surprise(a)));
        offenders
    }
}

fn count_episodes(signs: &mut Vec<(Timestamp, Timestamp)>) -> u64 {
    signs.sort();
    signs.dedup_by(|next, last| {
        let is_same = next.0.duration_since(last.1) < EPISODE;
        last.1 = if is_same { last.1.max(next.1) } else { last.1 };
        is_same
    });
    signs.len() as u64
}

impl Record {
    fn was_faulty(&self, at: Timestamp) -> bool {
        let is_near = |(from, to): &(Timestamp, Timestamp)| {
            from.duration_since(at) < EPISODE && at.duration_since(*to) < EPISODE
        };
        self.signs.iter().any(is_near)
    }
}

/// An ordinary node has this much blame with a chance of less than e to the minus this: Poisson's deviance.
fn surprise(Offender { blame, expected, .. }: &Offender) -> f64 {
    (blame * (blame / expected).ln() - (blame - expected)).copysign(blame - expected)
}
