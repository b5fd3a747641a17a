//! What a user can learn of the past of nodes.

use headwarden_model::job::NodeFault;
use headwarden_model::{Captured, Fault};
use jiff::Timestamp;

use crate::client::SlurmClient;
use crate::jobs::relative;
use crate::parse;

impl SlurmClient {
    /// As accounting recorded them, and as the controller has them now. Either may be unable to say.
    pub(crate) async fn read_node_faults(
        &self,
        nodes: &str,
        from: Timestamp,
    ) -> Result<Vec<NodeFault>, Fault> {
        let (which, since) = (format!("nodes={nodes}"), format!("start={}", relative(from)));
        let format = "format=NodeName,TimeStart,State,Reason";
        let events =
            ["sacctmgr", "--noheader", "--parsable2", "show", "event", &which, &since, format];
        let recorded = self
            .read_as_user(&events, |text| Some(text.lines().filter_map(event).collect::<Vec<_>>()))
            .await;

        let now = self.read_nodes(None).await;
        if let (Err(fault), Err(_)) = (&recorded, &now) {
            return Err(fault.clone());
        }
        let held = now.into_iter().flatten().filter(|(_, node)| node.is_out_of_service());
        let held = held.filter_map(|(node, state)| {
            let reason = state.reason.clone()?;
            Some(NodeFault {
                node,
                at: reason.at?,
                state: state.state.to_string(),
                reason: Some(reason.text),
            })
        });
        Ok(recorded.into_iter().flatten().chain(held).collect())
    }
}

/// The further lines of a reason are no events, and are dropped.
fn event(line: &str) -> Option<NodeFault> {
    let [node, at, state, reason] = line.splitn(4, '|').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_fault =
        ["DOWN", "DRAIN", "DRNG", "FAIL", "INVAL"].iter().any(|word| state.contains(word));
    // A cloud node that is powered down is recorded as down too.
    (is_fault && !reason.starts_with("Powered down")).then_some(NodeFault {
        node: node.into(),
        at: parse::time_of(at)?,
        state: state.to_lowercase(),
        reason: (!reason.is_empty()).then(|| Captured::new(reason)),
    })
}
