//! Finds the nodes that fail more than their work explains.
//!
//! A job on many nodes fails if any one of them is bad, and rarely says which. So each node is
//! given a rate of failures for each job, each failure is split among its nodes by their rates,
//! and the rates are worked out again from the shares, until they settle. A bad node's neighbours
//! are thus cleared by the jobs that they finished without it.

use std::collections::{BTreeMap, HashMap};

use headwarden_model::{Cause, JobRecord, JobState, NodeName, Offender};
use jiff::{SignedDuration, Timestamp};

use super::is_hardware;

/// Signs that follow one another more closely than this are one fault, and such retries one failure.
const EPISODE: SignedDuration = SignedDuration::from_hours(1);

/// Bounds memory: the nodes of all the failures that are weighed.
const MAX_SHARES: usize = 1 << 20;

/// The ranking no longer changes by then.
const ROUNDS: usize = 30;

/// A node, and how often it had been replaced by then.
type Machine = (NodeName, usize);

#[derive(Default)]
struct Record {
    jobs: u64,
    shared_failures: u64,
    /// From when to when it showed a fault.
    signs: Vec<(Timestamp, Timestamp)>,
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
        }
        if is_shared {
            self.shares += among.len();
            self.failures.push(Failure { at: end, among });
        }
    }

    /// The repeat offenders among the present hardware, the worst first.
    pub fn rank(mut self, is_present: impl Fn(&NodeName) -> bool) -> Vec<Offender> {
        let faults: Vec<_> = self.records.iter_mut().map(Record::count_faults).collect();
        // A failure that a fault explains is counted there, and says nothing of the other nodes.
        self.failures.retain(|it| !it.among.iter().any(|i| self.records[*i].was_faulty(it.at)));
        let work: Vec<_> = self.records.iter().map(|it| it.jobs.max(1) as f64).collect();
        let total = faults.iter().sum::<u64>() as f64 + self.failures.len() as f64;
        let average = total / work.iter().sum::<f64>();
        let blame = share_out(&self.failures, &faults, &work, average);

        // Of this many sound nodes, one in a hundred such clusters has one that stands out as far.
        let unlikely = (100.0 * self.records.len() as f64).ln();
        let is_current = |(node, replaced): &Machine| {
            *replaced == self.replaced(node, Timestamp::MAX) && is_present(node)
        };
        let mut offenders: Vec<_> = (self.places.iter())
            .filter(|(machine, _)| is_current(machine))
            .map(|((node, _), &i)| Offender {
                node: node.clone(),
                jobs: self.records[i].jobs,
                hardware_faults: faults[i],
                shared_failures: self.records[i].shared_failures,
                blame: blame[i],
                expected: work[i] * average,
            })
            .filter(|it| it.hardware_faults >= 2 || (it.blame >= 2.0 && surprise(it) > unlikely))
            .collect();
        offenders.sort_by(|a, b| surprise(b).total_cmp(&surprise(a)));
        offenders
    }
}

impl Record {
    fn count_faults(&mut self) -> u64 {
        self.signs.sort();
        self.signs.dedup_by(|next, last| {
            let is_same = next.0.duration_since(last.1) < EPISODE;
            last.1 = if is_same { last.1.max(next.1) } else { last.1 };
            is_same
        });
        self.signs.len() as u64
    }

    fn was_faulty(&self, at: Timestamp) -> bool {
        let is_near = |(from, to): &(Timestamp, Timestamp)| {
            from.duration_since(at) < EPISODE && at.duration_since(*to) < EPISODE
        };
        self.signs.iter().any(is_near)
    }
}

/// Each machine's faults and its share of the failures.
fn share_out(failures: &[Failure], faults: &[u64], work: &[f64], average: f64) -> Vec<f64> {
    let own: Vec<_> = faults.iter().map(|count| *count as f64).collect();
    let mut blame = own.clone();
    for _ in 0..ROUNDS {
        // Each starts with one failure's worth of being average, so that a short record proves little.
        let rates: Vec<_> = blame
            .iter()
            .zip(work)
            .map(|(blame, work)| (blame + 1.0) / (work + 1.0 / average))
            .collect();
        blame.clone_from(&own);
        for Failure { among, .. } in failures {
            let sum: f64 = among.iter().map(|i| rates[*i]).sum();
            among.iter().for_each(|i| blame[*i] += rates[*i] / sum);
        }
    }
    blame
}

/// An average node has this much blame with a chance of less than e to the minus this: Poisson's deviance.
fn surprise(Offender { blame, expected, .. }: &Offender) -> f64 {
    (blame * (blame / expected).ln() - (blame - expected)).copysign(blame - expected)
}
