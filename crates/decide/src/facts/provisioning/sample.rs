//! Which lifecycle streams to read.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use headwarden_model::world::World;
use headwarden_model::{GroupName, InstanceId};
use jiff::Timestamp;

use super::failure::is_controller;
use super::suspects::{Suspect, When, suspects};

/// At ten calls a second these take two seconds.
pub const SAMPLE: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StreamWanted {
    pub instance: InstanceId,
    /// Those that it may be in, the likeliest first.
    pub groups: Vec<GroupName>,
    /// A reading from before this changed is out of date.
    pub failed_at: Option<Timestamp>,
}

/// A sample of the failed instances whose logs are not at hand: the controller and the one that
/// SageMaker blames first, and then some of each group and each sort of error.
pub fn streams_wanted(world: &World) -> Vec<StreamWanted> {
    let is_skimmed = world.lifecycle_logs.last().is_some_and(|it| it.is_skimmed);
    let mut unread = suspects(world, When::in_question(world));
    unread.retain(|it| {
        it.instance.is_some() && it.may_be_the_script() && (is_skimmed || it.attempt.is_none())
    });
    unread.sort_by_key(|it| it.attempt.map(|attempt| attempt.at));

    let mut alike = BTreeMap::<_, Vec<&Suspect>>::new();
    for suspect in &unread {
        let rank = (!is_controller(world, suspect.group.as_ref()), suspect.of_cluster.is_none());
        let sign =
            suspect.instance.as_ref().and_then(|id| world.lifecycle_logs.last()?.signs.get(id));
        alike
            .entry((rank, &suspect.group, suspect.said.map(|said| &said.rule), sign))
            .or_default()
            .push(suspect);
    }
    let mut turns: Vec<_> = alike.values().flat_map(|kind| spread(kind).enumerate()).collect();
    turns.sort_by_key(|(turn, _)| *turn);

    let mut all_groups: Vec<_> =
        world.sagemaker.last().iter().flat_map(|it| &it.cluster.groups).collect();
    all_groups.sort_by_key(|group| !group.is_controller());
    let all_groups = || all_groups.iter().map(|group| group.name.clone()).collect();
    let wanted = turns.into_iter().take(SAMPLE).filter_map(|(_, suspect)| {
        Some(StreamWanted {
            instance: suspect.instance.clone()?,
            groups: suspect.group.clone().map_or_else(all_groups, |group| vec![group]),
            failed_at: suspect.attempt.map(|attempt| attempt.at),
        })
    });
    wanted.collect()
}

/// The first, the last, and then ever finer steps between. Other causes fail at other times.
fn spread<T: Copy>(items: &[T]) -> impl Iterator<Item = T> {
    let last = items.len().saturating_sub(1);
    let mut order: Vec<_> = (0..=last).collect();
    order.sort_by_key(|at| (*at != 0 && *at != last, Reverse(at.trailing_zeros())));
    order.into_iter().filter_map(|at| items.get(at).copied())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sample_takes_the_ends_and_then_halves_the_gaps() {
        let order: Vec<_> = super::spread(&[0, 1, 2, 3, 4, 5, 6, 7, 8]).collect();
        assert_eq!(order, [0, 8, 4, 2, 6, 1, 3, 5, 7]);
    }
}
