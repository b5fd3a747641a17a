use std::sync::Arc;

use async_trait::async_trait;
use headwarden_model::hyperpod::SnsTopic;
use headwarden_model::incident::{Notice, Severity};

use super::{Keys, Kind, Receiver};
use crate::text::{cut, digest};
use crate::{Secret, Sender, Transport, Undelivered};

pub const KIND: Kind = Kind { name: "sns", min_severity: Severity::Ticket, make };

#[derive(Debug)]
struct Sns {
    topic: SnsTopic,
}

fn make(keys: Keys) -> Result<Arc<dyn Receiver>, &'static str> {
    match keys {
        Keys { topic: Some(topic), url: None, routing_key: None, secret: None } => {
            Ok(Arc::new(Sns { topic }))
        }
        _ => Err("sns needs topic, and takes no url, routing_key or secret"),
    }
}

#[async_trait]
impl Receiver for Sns {
    async fn send(
        &self,
        transport: &Transport,
        from: &Sender,
        notices: &[Notice],
    ) -> Result<(), Undelivered> {
        let (subject, message) = message(from, notices);
        Ok(transport.cloud()?.publish(&self.topic, &subject, &message).await?)
    }

    fn secrets(&self) -> Vec<&Secret> {
        Vec::new()
    }

    fn takes_digests(&self) -> bool {
        true
    }

    fn topic(&self) -> Option<&SnsTopic> {
        Some(&self.topic)
    }
}

/// The subject, which SNS wants as under 100 ASCII characters, and the message.
pub fn message(from: &Sender, notices: &[Notice]) -> (String, String) {
    let paragraphs = digest(from, notices);
    let first = paragraphs.first().and_then(|text| text.lines().next()).unwrap_or_default();
    (cut(&first.replace(|c: char| !c.is_ascii(), "?"), 96), paragraphs.join("\n\n"))
}
