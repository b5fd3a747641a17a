use std::collections::BTreeMap;

use headwarden_model::Cause;
use headwarden_model::incident::{Repairs, Toll};
use jiff::{SignedDuration, Timestamp};

/// Sums by cause.
#[derive(Default)]
pub struct Tolls(BTreeMap<Option<Cause>, Sum>);

#[derive(Default)]
struct Sum {
    count: u64,
    node_hours: f64,
    repairs: Vec<SignedDuration>,
}

/// Never negative, whatever the clock did.
pub fn hours(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64().max(0.0) / 3600.0
}

impl Tolls {
    pub fn add(&mut self, cause: Option<Cause>, node_hours: f64, repair: Option<SignedDuration>) {
        let sum = self.0.entry(cause).or_default();
        sum.count += 1;
        sum.node_hours += node_hours;
        sum.repairs.extend(repair.map(|took| took.max(SignedDuration::ZERO)));
    }

    /// The costliest first.
    pub fn finish(self) -> Vec<Toll> {
        let toll = |(cause, Sum { count, node_hours, mut repairs })| {
            repairs.sort();
            let n = repairs.len();
            let repairs = repairs.last().map(|longest| Repairs {
                count: n as u64,
                median: (repairs[(n - 1) / 2] + repairs[n / 2]) / 2,
                longest: *longest,
            });
            Toll { cause, count, node_hours, repairs }
        };
        let mut tolls: Vec<_> = self.0.into_iter().map(toll).collect();
        tolls.sort_by(|a, b| b.node_hours.total_cmp(&a.node_hours).then(b.count.cmp(&a.count)));
        tolls
    }
}
