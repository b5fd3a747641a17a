//! Hands the report's repeat offenders to the checks, which propose testing them.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::Daemon;
use crate::shared::Live;

/// The report's own default.
const PERIOD: SignedDuration = SignedDuration::from_hours(28 * 24);

/// A report reads much of the store. With the default poll, these are five minutes and six hours.
const POLLS_TO_THE_FIRST: u32 = 30;
const POLLS_TO_THE_NEXT: u32 = 2160;

impl Daemon {
    pub(super) async fn keep_ranking_offenders(self: Arc<Self>, poll: Live<Duration>) {
        sleep(*poll.get() * POLLS_TO_THE_FIRST).await;
        loop {
            if let Ok(report) = self.queries.report(Timestamp::now() - PERIOD, Timestamp::MAX).await
            {
                let offenders = report.offenders.into_iter().map(|it| it.node.into()).collect();
                self.shared.world.update(|world| world.offenders = offenders);
            }
            sleep(*poll.get() * POLLS_TO_THE_NEXT).await;
        }
    }
}
