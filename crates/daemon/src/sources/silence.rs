use headwarden_model::{NoAnswer, NoAnswerReason, Silence};
use tokio::time::Instant;

/// Times how long a daemon has failed to answer for one reason.
#[derive(Default)]
pub struct Stopwatch(Option<(NoAnswerReason, Instant)>);

impl Stopwatch {
    /// `asked` is when the question was put, since waiting for a timeout is silence too.
    pub fn time<T>(&mut self, answer: Result<T, NoAnswer>, asked: Instant) -> Result<T, Silence> {
        let before = self.0.take();
        answer.map_err(|answer| {
            let since = before
                .filter(|(reason, _)| *reason == answer.reason)
                .map_or(asked, |(_, since)| since);
            self.0 = Some((answer.reason, since));
            Silence { answer, lasted: since.elapsed() }
        })
    }

    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }
}
