use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);

/// Makes blocking calls on a path that may be a hung mount, one at a time.
///
/// A call that never returns keeps its turn, so a hang costs one thread and not one per poll.
#[derive(Clone, Default)]
pub(crate) struct Worker {
    turn: Arc<Mutex<()>>,
}

impl Worker {
    pub async fn call_within<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let call = async {
            let turn = self.turn.clone().lock_owned().await;
            tokio::task::spawn_blocking(move || {
                let _turn = turn;
                work()
            })
            .await?
        };
        let hung = |_| io::Error::new(io::ErrorKind::TimedOut, "the file system does not answer");
        tokio::time::timeout(patience, call).await.map_err(hung)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_call_is_not_joined_by_another() {
        let (worker, brief) = (Worker::default(), Duration::from_millis(20));
        let (release, stuck) = std::sync::mpsc::channel::<()>();
        assert!(worker.call_within(brief, move || Ok(stuck.recv())).await.is_err());
        let second = worker.call_within(brief, || Ok(())).await;
        assert_eq!(second.unwrap_err().kind(), io::ErrorKind::TimedOut);
        drop(release);
        assert_eq!(worker.call_within(PATIENCE, || Ok(7)).await.unwrap(), 7);
    }
}
