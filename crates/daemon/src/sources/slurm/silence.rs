use std::time::Duration;

use headwarden_model::slurm::{NoAnswer, NoAnswerReason, Silence};
use tokio::time::Instant;

/// Longer than a restart or a reconfigure keeps a daemon from answering.
const NOTICEABLE: Duration = Duration::from_secs(5);

/// A silence recurs if so many noticeable ones have ended within this time.
const EARLIER_SILENCES: usize = 2;
const OF_LATE: Duration = Duration::from_secs(600);

/// Times how long a daemon has failed to answer for one reason.
#[derive(Default)]
pub struct Stopwatch {
    running: Option<(NoAnswerReason, Instant)>,
    /// When the recent silences ended.
    ends: Vec<Instant>,
}

impl Stopwatch {
    /// `asked` is when the question was put, since waiting for a timeout is silence too.
    pub fn time<T>(&mut self, answer: Result<T, NoAnswer>, asked: Instant) -> Result<T, Silence> {
        let before = self.running.take();
        self.ends.retain(|end| end.elapsed() < OF_LATE);
        if answer.is_ok() && before.is_some_and(|(_, since)| since.elapsed() >= NOTICEABLE) {
            self.ends.push(Instant::now());
        }
        answer.map_err(|answer| {
            let since = before
                .filter(|(reason, _)| *reason == answer.reason)
                .map_or(asked, |(_, since)| since);
            self.running = Some((answer.reason, since));
            let lasted = since.elapsed();
            Silence {
                answer,
                lasted,
                recurs: lasted >= NOTICEABLE && self.ends.len() >= EARLIER_SILENCES,
            }
        })
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }
}

#[cfg(test)]
mod tests {
    use headwarden_model::Captured;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_third_timeout_in_ten_minutes_recurs() {
        let (mut stopwatch, mut recurs) = (Stopwatch::default(), Vec::new());
        for well_for in [4, 4, 700, 0] {
            let asked = Instant::now();
            tokio::time::advance(Duration::from_secs(10)).await;
            let answer = NoAnswer { reason: NoAnswerReason::Other, detail: Captured::new("") };
            recurs.push(stopwatch.time::<()>(Err(answer), asked).unwrap_err().recurs);
            stopwatch.time(Ok(()), Instant::now()).unwrap();
            tokio::time::advance(Duration::from_secs(well_for)).await;
        }
        assert_eq!(recurs, [false, false, true, false]);
    }
}
