//! The failures of an array's tasks that share a cause and are not the same.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use headwarden_model::diagnosis::Clue;
use headwarden_model::job::JobRecord;

use crate::words::count;

const MAX_WAYS: usize = 6;

/// A note for each way in which tasks have failed, the commonest first. There are none if the causes say as much.
pub fn ways_of_failing(failed: &[JobRecord]) -> Vec<String> {
    let mut ways = BTreeMap::<_, Vec<_>>::new();
    for JobRecord { job, diagnosis, .. } in failed {
        if let Some(clue) = diagnosis.findings.first() {
            ways.entry((clue.cause, gist(clue))).or_default().push((job, clue));
        }
    }
    if BTreeSet::from_iter(ways.keys().map(|(cause, _)| cause)).len() == ways.len() {
        return Vec::new();
    }
    let mut ways = Vec::from_iter(ways.into_values());
    ways.iter_mut().for_each(|tasks| tasks.sort_by_key(|(job, _)| job.array_task()));
    ways.sort_by_key(|tasks| (Reverse(tasks.len()), tasks[0].0.array_task()));
    let others: usize = ways.iter().skip(MAX_WAYS).map(Vec::len).sum();
    let notes = ways.iter().take(MAX_WAYS).map(|tasks| {
        let (first, said) = (&tasks[0].0.label, tasks[0].1.summary.specific.reveal());
        match tasks.len() {
            1 => format!("Task {first}: {said}."),
            n => format!("{n} tasks, first {first}: {said}."),
        }
    });
    let rest = (others > 0).then(|| format!("{} failed in other ways.", count(others, "task")));
    notes.chain(rest).collect()
}

/// Each task has its own shard, seed and file, so messages differ where the mistake is the same.
fn gist(clue: &Clue) -> (&str, Option<&str>, Option<&str>) {
    let said = clue.summary.specific.reveal();
    let place = said.rsplit_once(", at ").map(|(_, place)| place);
    let mut words = said.split([' ', ':', ',']);
    (&clue.rule, words.find(|it| it.ends_with("Error") || it.ends_with("Exception")), place)
}
