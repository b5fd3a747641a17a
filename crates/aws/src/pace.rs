//! Keeps each call under its quota, which everything else in the account shares.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use headwarden_model::hyperpod::Call;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// Where FilterLogEvents has half its usual quota.
const SLOW_REGIONS: [&str; 5] =
    ["ap-northeast-3", "ap-southeast-3", "ca-west-1", "eu-central-1", "il-central-1"];

#[derive(Default)]
pub struct Pace {
    next_turns: Mutex<BTreeMap<Call, Arc<Mutex<Instant>>>>,
}

impl Pace {
    /// Waits for the call's turn.
    pub async fn turn(&self, call: Call, region: &str) {
        // The lowest documented quota of a Logs or EC2 call is otherwise 10. SageMaker documents none.
        let is_slow = call == Call::FilterLogEvents && SLOW_REGIONS.contains(&region);
        let per_second = if is_slow { 5 } else { 10 };
        // The margin is for calls that are delayed on the way, and so arrive closer together.
        let gap = Duration::from_millis(1200) / per_second;

        let at_once = || Arc::new(Mutex::new(Instant::now()));
        let next_turn = self.next_turns.lock().await.entry(call).or_insert_with(at_once).clone();
        // Counted from when a call really goes, so that calls which were held up do not go together.
        let mut next_turn = next_turn.lock().await;
        sleep_until(*next_turn).await;
        *next_turn = Instant::now() + gap;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_second_holds_no_more_calls_than_the_regions_quota() {
        for (region, quota) in [("us-west-2", 10), ("eu-central-1", 5)] {
            let (pace, start) = (Pace::default(), Instant::now());
            pace.turn(Call::FilterLogEvents, region).await;
            pace.turn(Call::GetLogEvents, region).await;
            assert_eq!(start.elapsed(), Duration::ZERO, "each call has its own quota");
            for _ in 0..quota {
                pace.turn(Call::FilterLogEvents, region).await;
            }
            assert_eq!(start.elapsed(), Duration::from_millis(1200));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn calls_that_were_held_up_still_keep_their_distance() {
        let pace = Pace::default();
        let call = async || {
            pace.turn(Call::GetLogEvents, "us-west-2").await;
            Instant::now()
        };
        let stall = tokio::time::advance(Duration::from_secs(1));
        let (_, second, third, ()) = tokio::join!(biased; call(), call(), call(), stall);
        assert_eq!(third - second, Duration::from_millis(120));
    }
}
