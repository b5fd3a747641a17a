//! One `[notify.NAME]` of the configuration.

use headwarden_model::{Notice, NoticeKind, Severity, SnsTopic};
use serde::Deserialize;

use crate::Secret;

const PAGERDUTY: &str = "https://events.pagerduty.com/v2/enqueue";

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Keys")]
pub struct Channel {
    pub receiver: Receiver,
    pub min_severity: Severity,
    pub job_text: bool,
}

#[derive(Clone, Debug)]
pub enum Receiver {
    Slack { url: Secret },
    PagerDuty { url: Secret, routing_key: Secret },
    Sns { topic: SnsTopic },
    Webhook { url: Secret, secret: Secret },
}

/// Flat, since an error inside a tagged enum loses its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    kind: Kind,
    url: Option<Secret>,
    routing_key: Option<Secret>,
    topic: Option<SnsTopic>,
    secret: Option<Secret>,
    min_severity: Option<Severity>,
    #[serde(default)]
    job_text: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Slack,
    Pagerduty,
    Sns,
    Webhook,
}

impl TryFrom<Keys> for Channel {
    type Error = &'static str;

    fn try_from(keys: Keys) -> Result<Self, &'static str> {
        let url = keys.url.map(Secret::as_url).transpose()?;
        let receiver = match (keys.kind, url, keys.routing_key, keys.topic, keys.secret) {
            (Kind::Slack, Some(url), None, None, None) => Receiver::Slack { url },
            (Kind::Slack, ..) => {
                return Err("slack needs url, and takes no routing_key, topic or secret");
            }
            (Kind::Pagerduty, url, Some(routing_key), None, None) => Receiver::PagerDuty {
                url: url.unwrap_or(Secret::Text(PAGERDUTY.to_owned())),
                routing_key,
            },
            (Kind::Pagerduty, ..) => {
                return Err("pagerduty needs routing_key, and takes no topic or secret");
            }
            (Kind::Sns, None, None, Some(topic), None) => Receiver::Sns { topic },
            (Kind::Sns, ..) => {
                return Err("sns needs topic, and takes no url, routing_key or secret");
            }
            (Kind::Webhook, Some(url), None, None, Some(secret)) => {
                Receiver::Webhook { url, secret }
            }
            (Kind::Webhook, ..) => {
                return Err("webhook needs url and secret, and takes no routing_key or topic");
            }
        };
        let usual = if keys.kind == Kind::Pagerduty { Severity::Page } else { Severity::Ticket };
        Ok(Self {
            receiver,
            min_severity: keys.min_severity.unwrap_or(usual),
            job_text: keys.job_text,
        })
    }
}

impl Channel {
    /// The notice as this channel is to have it, if it is to have it at all.
    pub fn admit(&self, notice: &Notice) -> Option<Notice> {
        let evidence =
            if notice.is_job_text && !self.job_text { Vec::new() } else { notice.evidence.clone() };
        (notice.severity >= self.min_severity || notice.kind == NoticeKind::Test)
            .then(|| Notice { evidence, ..notice.clone() })
    }

    /// Whether what is queued goes as one message, which people read.
    pub fn takes_digests(&self) -> bool {
        matches!(self.receiver, Receiver::Slack { .. } | Receiver::Sns { .. })
    }

    /// Whether `notice` would only wake someone for what one of the `later` says is over.
    pub fn is_overtaken(&self, notice: &Notice, later: &[Notice]) -> bool {
        matches!(self.receiver, Receiver::PagerDuty { .. })
            && later.iter().any(|it| it.thread == notice.thread && it.is_over)
    }

    pub fn secrets(&self) -> Vec<&Secret> {
        match &self.receiver {
            Receiver::Slack { url } => vec![url],
            Receiver::PagerDuty { url, routing_key } => vec![url, routing_key],
            Receiver::Sns { .. } => Vec::new(),
            Receiver::Webhook { url, secret } => vec![url, secret],
        }
    }

    pub fn into_topic(self) -> Option<SnsTopic> {
        if let Receiver::Sns { topic } = self.receiver { Some(topic) } else { None }
    }

    pub fn kind(&self) -> &'static str {
        match self.receiver {
            Receiver::Slack { .. } => "slack",
            Receiver::PagerDuty { .. } => "pagerduty",
            Receiver::Sns { .. } => "sns",
            Receiver::Webhook { .. } => "webhook",
        }
    }
}
