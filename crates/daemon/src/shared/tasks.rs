use tokio_util::sync::CancellationToken;

/// Starts and ends the daemon's tasks.
#[derive(Clone, Default)]
pub struct Tasks {
    /// A stop has begun, so runs that only wait break off.
    pub stopping: CancellationToken,
    /// Every task ends.
    pub stopped: CancellationToken,
}

impl Tasks {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.supervised(task));
    }

    /// A task that panics stops the daemon, rather than leave its last reading looking fresh.
    pub fn supervised<F: Future<Output = ()>>(&self, task: F) -> impl Future<Output = ()> + use<F> {
        let stopped = self.stopped.clone();
        async move {
            let on_panic = stopped.clone().drop_guard();
            stopped.run_until_cancelled(task).await;
            on_panic.disarm();
        }
    }
}
