//! What a user can learn of partitions, limits and the past of nodes.

use headwarden_model::{
    Captured, Fault, Limits, NodeFault, NodeGroup, NodeSize, Partition, Queue, amount,
};
use headwarden_slurm_conf::hostlist;
use jiff::Timestamp;

use crate::client::{SlurmClient, end_mark, understood};
use crate::jobs::relative;
use crate::parse;
use crate::records::{Record, duration, gpus, records};

const GROUP: [&str; 7] =
    ["PartitionName", "NodeList", "StateComplete", "CPUs", "Memory", "Gres", "Features"];

const ASSOCIATION: &str = "format=Account,User,ParentName,Partition,GrpJobs,GrpTRES,GrpSubmit,GrpWall,\
    GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins";

impl SlurmClient {
    async fn read_as_user<T>(
        &self,
        words: &[&str],
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Fault> {
        understood(words[0], self.ask_with(None, self.command(words)).await?, parse)
    }

    pub(crate) async fn read_queue(&self) -> Result<Queue, Fault> {
        let format = GROUP.map(|name| format!("{name}:~|~")).join(",");
        let sinfo = ["sinfo", "--noheader", "--all", "--exact", "--Format", &format];
        let groups: Vec<_> = self
            .read_as_user(&sinfo, |text| records(text, &GROUP, "~|~")?.iter().map(group).collect())
            .await?;
        let show = ["scontrol", "--all", "--oneliner", "show", "partition"];
        let partitions = |text: &str| text.lines().map(|line| partition(line, &groups)).collect();
        let qos = self.read_as_user(&["sacctmgr", "--parsable2", "show", "qos"], table).await;
        let associations = self
            .read_as_user(&["sacctmgr", "--parsable2", "show", "assoc", ASSOCIATION], table)
            .await;
        Ok(Queue {
            partitions: self.read_as_user(&show, partitions).await?,
            qos: qos.unwrap_or_default(),
            associations: associations.unwrap_or_default(),
        })
    }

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

        let end = end_mark()?;
        let sinfo = ["sinfo", "--noheader", "--all", "--Format", &parse::node_format(&end)];
        let now = self.read_as_user(&sinfo, |text| parse::nodes(text, &end)).await;
        if let (Err(fault), Err(_)) = (&recorded, &now) {
            return Err(fault.clone());
        }
        let held = now.into_iter().flatten().filter(|(_, node)| node.is_out_of_service());
        let held = held.filter_map(|(node, state)| {
            let reason = state.reason.clone()?;
            Some(NodeFault {
                node,
                at: reason.at?,
                state: state.label(),
                reason: Some(reason.text),
            })
        });
        Ok(recorded.into_iter().flatten().chain(held).collect())
    }
}

fn group(record: &Record) -> Option<(String, NodeGroup)> {
    let state = record.raw("StateComplete").to_lowercase();
    let is = |words: &[&str]| state.split('+').any(|word| words.contains(&word));
    let in_service =
        !is(&["down", "drain", "fail", "invalid_reg", "not_responding", "maintenance", "future"]);
    let group = NodeGroup {
        names: hostlist::expand(record.raw("NodeList")).ok()?.into_iter().map(Into::into).collect(),
        size: NodeSize {
            cpus: amount(record.raw("CPUs")).unwrap_or(0),
            memory_mib: amount(record.raw("Memory")).unwrap_or(0),
            gpus: gpus(record.raw("Gres")),
        },
        features: record
            .text("Features")
            .unwrap_or_default()
            .split_terminator(',')
            .map(str::to_owned)
            .collect(),
        in_service,
        idle: in_service && is(&["idle"]) && !is(&["reserved", "completing"]),
    };
    Some((record.raw("PartitionName").trim().to_owned(), group))
}

fn partition(line: &str, groups: &[(String, NodeGroup)]) -> Option<Partition> {
    let field =
        |name: &str| line.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let name = field("PartitionName")?;
    let nodes: Vec<_> =
        groups.iter().filter(|(of, _)| of == name).map(|(_, group)| group.clone()).collect();
    let shown = nodes.iter().map(|group| group.names.len() as u64).sum();
    Some(Partition {
        name: name.to_owned(),
        state: field("State")?.to_lowercase(),
        qos: field("QoS").filter(|qos| *qos != "N/A").map(str::to_owned),
        max_time: field("MaxTime").and_then(duration),
        min_nodes: field("MinNodes").and_then(amount).unwrap_or(0),
        max_nodes: field("MaxNodes").and_then(amount),
        hidden_nodes: field("TotalNodes").and_then(amount)?.saturating_sub(shown),
        nodes,
    })
}

fn table(text: &str) -> Option<Vec<Limits>> {
    let mut lines = text.lines();
    let headings = lines.next()?;
    let row = |line: &str| {
        let cells = headings.split('|').zip(line.split('|')).filter(|(_, cell)| !cell.is_empty());
        cells.map(|(heading, cell)| (heading.replace(' ', ""), cell.to_owned())).collect()
    };
    Some(lines.map(row).collect())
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
        at: Timestamp::from_second(at.parse().ok()?).ok()?,
        state: state.to_lowercase(),
        reason: (!reason.is_empty()).then(|| Captured::new(reason)),
    })
}
