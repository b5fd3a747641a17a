//! The kinds of channel, one in each file.

mod pagerduty;
pub(crate) mod slack;
pub(crate) mod sns;
mod webhook;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use headwarden_model::hyperpod::SnsTopic;
use headwarden_model::incident::{Notice, Severity};

use crate::{Secret, Sender, Transport, Undelivered};

pub(crate) const KINDS: &[Kind] = &[slack::KIND, pagerduty::KIND, sns::KIND, webhook::KIND];

pub(crate) struct Kind {
    /// As `kind` gives it in the configuration.
    pub name: &'static str,
    /// Unless the configuration gives another.
    pub min_severity: Severity,
    pub make: fn(Keys) -> Result<Arc<dyn Receiver>, &'static str>,
}

/// The keys of a channel that say where its messages go.
pub(crate) struct Keys {
    pub url: Option<Secret>,
    pub routing_key: Option<Secret>,
    pub topic: Option<SnsTopic>,
    pub secret: Option<Secret>,
}

#[async_trait]
pub trait Receiver: Debug + Send + Sync {
    /// Sends them as one message if it takes digests, and else one by one.
    async fn send(
        &self,
        transport: &Transport,
        from: &Sender,
        notices: &[Notice],
    ) -> Result<(), Undelivered>;

    /// What is masked in a bundle.
    fn secrets(&self) -> Vec<&Secret>;

    /// Those of them that let others send, and so must be in a file that only root can read.
    fn credentials(&self) -> Vec<&Secret> {
        self.secrets()
    }

    /// Whether what is queued goes as one message, which people read.
    fn takes_digests(&self) -> bool {
        false
    }

    /// Whether it goes on alerting until it is told of the end.
    fn keeps_alerts_open(&self) -> bool {
        false
    }

    /// The topic that the IAM policy must allow.
    fn topic(&self) -> Option<&SnsTopic> {
        None
    }

    /// Whether `notice` would only wake someone for what one of the `later` says is over.
    fn is_overtaken(&self, notice: &Notice, later: &[Notice]) -> bool {
        self.keeps_alerts_open() && later.iter().any(|it| it.thread == notice.thread && it.is_over)
    }
}
