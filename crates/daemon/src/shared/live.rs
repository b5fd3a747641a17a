use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

/// Settings that a reload may replace.
pub struct Live<T>(watch::Receiver<Arc<T>>);

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Live<T> {
    pub fn new(receiver: watch::Receiver<Arc<T>>) -> Self {
        Self(receiver)
    }

    pub fn get(&self) -> Arc<T> {
        self.0.borrow().clone()
    }

    /// Completes once a reload has replaced `known`, which it may have done already.
    pub async fn replaced(&self, known: &Arc<T>) {
        let mut receiver = self.0.clone();
        if receiver.wait_for(|now| !Arc::ptr_eq(now, known)).await.is_err() {
            std::future::pending().await
        }
    }

    /// Sleeps for a time that was taken from `known`, and no longer than those settings hold.
    pub async fn sleep(&self, known: &Arc<T>, time: Duration) {
        let _ = tokio::time::timeout(time, self.replaced(known)).await;
    }
}
