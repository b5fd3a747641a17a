use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Turns;

pub const PATIENCE: Duration = Duration::from_secs(10);

/// Makes blocking calls on paths that may be hung mounts, one at a time on each.
///
/// A call that never returns keeps its turn, so a hang costs one thread and not one per poll.
pub struct Workers(Turns<PathBuf>);

impl Default for Workers {
    fn default() -> Self {
        Self(Turns::new(1))
    }
}

impl Workers {
    pub async fn call<T: Send + 'static>(
        &self,
        path: &Path,
        patience: Duration,
        work: impl FnOnce(PathBuf) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let hung = || io::Error::new(io::ErrorKind::TimedOut, "the file system does not answer");
        let call = async {
            let (turn, path) =
                (self.0.take(path.into(), patience).await.ok_or_else(hung)?, path.into());
            tokio::task::spawn_blocking(move || {
                let _turn = turn;
                work(path)
            })
            .await?
        };
        tokio::time::timeout(patience, call).await.map_err(|_| hung())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_call_is_not_joined_by_another_and_holds_up_no_other_path() {
        let (workers, brief, mount) =
            (Workers::default(), Duration::from_millis(20), Path::new("/a"));
        let (release, stuck) = std::sync::mpsc::channel::<()>();
        assert!(workers.call(mount, brief, move |_| Ok(stuck.recv())).await.is_err());
        let second = workers.call(mount, brief, |_| Ok(())).await;
        assert_eq!(second.unwrap_err().kind(), io::ErrorKind::TimedOut);
        assert_eq!(workers.call(Path::new("/b"), PATIENCE, |_| Ok(6)).await.unwrap(), 6);
        drop(release);
        assert_eq!(workers.call(mount, PATIENCE, |_| Ok(7)).await.unwrap(), 7);
    }
}
