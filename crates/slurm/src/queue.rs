//! What a user can learn of partitions and limits.

use headwarden_model::Fault;
use headwarden_model::job::{Limits, NodeGroup, NodeSize, Partition, Queue, amount};
use headwarden_model::node::{NodeState, State};
use headwarden_slurm_conf::hostlist;

use crate::client::SlurmClient;
use crate::parse;
use crate::records::{Record, duration, gpus, records};

const GROUP: [&str; 7] =
    ["PartitionName", "NodeList", "StateComplete", "CPUs", "Memory", "Gres", "Features"];

const ASSOCIATION: &str = "format=Account,User,ParentName,Partition,GrpJobs,GrpTRES,GrpSubmit,GrpWall,\
    GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins";

impl SlurmClient {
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
}

fn group(record: &Record) -> Option<(String, NodeGroup)> {
    let unusable =
        State::OUT_OF_SERVICE | State::NOT_RESPONDING | State::MAINTENANCE | State::FUTURE;
    let state = NodeState::from(record.raw("StateComplete"));
    let in_service = !state.has(unusable);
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
        idle: in_service
            && state.has(State::IDLE)
            && !state.has(State::RESERVED | State::COMPLETING),
    };
    Some((record.raw("PartitionName").trim().to_owned(), group))
}

fn partition(line: &str, groups: &[(String, NodeGroup)]) -> Option<Partition> {
    let field = |name| parse::word(line, name);
    let name = field("PartitionName")?;
    let nodes: Vec<_> = groups
        .iter()
        .filter(|(of, group)| of == name && !group.names.is_empty())
        .map(|(_, group)| group.clone())
        .collect();
    let shown = nodes.iter().map(|group| group.names.len() as u64).sum();
    Some(Partition {
        name: name.to_owned(),
        is_closed: matches!(field("State"), Some("DOWN" | "INACTIVE")),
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
