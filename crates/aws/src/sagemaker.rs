use aws_sdk_sagemaker::primitives::DateTime;
use aws_sdk_sagemaker::types::{
    ClusterEventSummary, ClusterNodeSummary, ClusterSummary, EventMetadata,
};
use headwarden_model::hyperpod::{
    Call, Cluster, ClusterEvent, ClusterRef, ClusterSetup, Instance, ListedCluster, Page,
    TrainingPlan,
};
use headwarden_model::{Captured, Fault, FaultKind, InstanceId, ZoneId};
use jiff::Timestamp;

use crate::group::{group, vpc};
use crate::paging::{collect, page};
use crate::{Clients, Result, count, filled};

impl Clients {
    pub async fn clusters(&self) -> Result<Vec<ListedCluster>> {
        collect(Call::ListClusters, |token| async move {
            let request = self.sagemaker.list_clusters().max_results(100).set_next_token(token);
            let output = self.send(Call::ListClusters, request.send()).await?;
            let clusters = output.cluster_summaries.into_iter().flatten();
            Ok(page(clusters.filter_map(listed), output.next_token))
        })
        .await
    }

    pub async fn cluster(&self, name: &str) -> Result<(ClusterRef, Cluster)> {
        const CALL: Call = Call::DescribeCluster;
        let request = self.sagemaker.describe_cluster().cluster_name(name);
        let output = self.send(CALL, request.send()).await.map_err(|fault| match fault.kind {
            FaultKind::Missing => {
                Fault::missing(format!("this account has no cluster {name:?} in {}", self.region))
            }
            _ => fault,
        })?;
        // The SDK fills in what a reply lacks, so `{}` would pass for a cluster with no groups.
        let name = filled(output.cluster_name()).unwrap_or(name);
        let (reference, status) = (output.cluster_arn())
            .and_then(|arn| ClusterRef::new(name, arn))
            .zip(output.cluster_status())
            .ok_or_else(|| Fault::unreachable(format!("{CALL} answered without a cluster")))?;
        let cluster = Cluster {
            status: status.as_str().into(),
            failure_message: text(output.failure_message()),
            groups: output.instance_groups().iter().filter_map(group).collect(),
            setup: ClusterSetup {
                created: time(output.creation_time()),
                vpc: output.vpc_config().and_then(vpc),
                is_eks: output.orchestrator().is_some_and(|it| it.eks().is_some()),
                is_continuous: (output.node_provisioning_mode())
                    .is_some_and(|mode| mode.as_str() == "Continuous"),
                config_strategy: (output.orchestrator())
                    .and_then(|it| Some(it.slurm()?.slurm_config_strategy()?.as_str().to_owned())),
                recovery_is_off: output.node_recovery().is_some_and(|it| it.as_str() == "None"),
            },
        };
        Ok((reference, cluster))
    }

    pub async fn instances(&self, name: &str, with_unlaunched: bool) -> Result<Vec<Instance>> {
        collect(Call::ListClusterNodes, |token| async move {
            let request = (self.sagemaker.list_cluster_nodes())
                .cluster_name(name)
                .set_include_node_logical_ids(with_unlaunched.then_some(true))
                .max_results(100)
                .set_next_token(token);
            let output = self.send(Call::ListClusterNodes, request.send()).await?;
            let nodes = output.cluster_node_summaries.iter().flatten();
            Ok(page(nodes.filter_map(instance), output.next_token))
        })
        .await
    }

    pub async fn zone_of(&self, name: &str, instance: &InstanceId) -> Result<Option<ZoneId>> {
        let request =
            self.sagemaker.describe_cluster_node().cluster_name(name).node_id(instance.as_ref());
        let node = self.send(Call::DescribeClusterNode, request.send()).await?.node_details;
        Ok(node.and_then(|node| Some(node.placement?.availability_zone_id?.into())))
    }

    pub async fn events(
        &self,
        name: &str,
        since: Timestamp,
        token: Option<&str>,
    ) -> Result<Page<ClusterEvent>> {
        let request = (self.sagemaker.list_cluster_events())
            .cluster_name(name)
            .event_time_after(DateTime::from_secs(since.as_second()))
            .max_results(100)
            .set_next_token(token.map(str::to_owned));
        let output = self.send(Call::ListClusterEvents, request.send()).await?;
        Ok(page(output.events.into_iter().flatten().filter_map(event), output.next_token))
    }

    pub async fn event_reason(&self, name: &str, id: &str) -> Result<Option<Captured>> {
        let request = self.sagemaker.describe_cluster_event().cluster_name(name).event_id(id);
        let event = self.send(Call::DescribeClusterEvent, request.send()).await?.event_details;
        let metadata = event.and_then(|event| event.event_details?.event_metadata);
        Ok(text(match &metadata {
            Some(EventMetadata::Cluster(it)) => it.failure_message(),
            Some(EventMetadata::InstanceGroup(it)) => it.failure_message(),
            Some(EventMetadata::InstanceGroupScaling(it)) => it.failure_message(),
            Some(EventMetadata::Instance(it)) => it.failure_message(),
            Some(EventMetadata::DatabaseConfiguration(it)) => it.failure_message(),
            _ => None,
        }))
    }

    pub async fn training_plan(&self, arn: &str) -> Result<TrainingPlan> {
        let name = arn.rsplit('/').next().unwrap_or(arn);
        let request = self.sagemaker.describe_training_plan().training_plan_name(name);
        let plan = self.send(Call::DescribeTrainingPlan, request.send()).await?;
        let blocks = || plan.reserved_capacity_summaries().iter();
        let mut zones: Vec<ZoneId> =
            blocks().filter_map(|block| Some(block.availability_zone_id()?.into())).collect();
        zones.sort();
        zones.dedup();
        // A plan can have several blocks, with gaps between them.
        let active =
            blocks().filter(|block| block.status().is_some_and(|it| it.as_str() == "Active"));
        Ok(TrainingPlan {
            ends_at: active
                .filter_map(|block| time(block.end_time()))
                .max()
                .or(time(plan.end_time())),
            targets: plan.target_resources().iter().map(|it| it.as_str().to_owned()).collect(),
            status: plan.status().map_or("unknown", |status| status.as_str()).to_owned(),
            zones,
            zone_names: blocks()
                .filter_map(|block| Some(block.availability_zone()?.to_owned()))
                .collect(),
            instance_types: blocks()
                .filter_map(|block| block.instance_type()?.as_str().parse().ok())
                .collect(),
            total: count(plan.total_instance_count()),
            unused: count(plan.available_instance_count()),
        })
    }
}

fn listed(summary: ClusterSummary) -> Option<ListedCluster> {
    Some(ListedCluster {
        cluster: ClusterRef::new(summary.cluster_name()?, summary.cluster_arn()?)?,
        status: summary.cluster_status()?.as_str().into(),
        created: time(summary.creation_time()),
    })
}

fn instance(node: &ClusterNodeSummary) -> Option<Instance> {
    let status = node.instance_status();
    Some(Instance {
        id: filled(node.instance_id()).or(filled(node.node_logical_id()))?.into(),
        group: node.instance_group_name().unwrap_or_default().into(),
        instance_type: node.instance_type().and_then(|name| name.as_str().parse().ok()),
        status: status
            .and_then(|status| status.status())
            .map_or("Unknown", |status| status.as_str())
            .into(),
        message: text(status.and_then(|status| status.message())),
        launched: time(node.launch_time()),
    })
}

fn event(event: ClusterEventSummary) -> Option<ClusterEvent> {
    Some(ClusterEvent {
        time: time(event.event_time())?,
        group: filled(event.instance_group_name()).map(Into::into),
        instance: filled(event.instance_id()).map(Into::into),
        is_error: event.event_level().is_some_and(|level| level.as_str() == "Error"),
        description: Captured::new(event.description().unwrap_or_default()),
        id: event.event_id?,
    })
}

fn text(message: Option<&str>) -> Option<Captured> {
    filled(message).map(Captured::new)
}

/// The SDK gives the epoch for a required time that a reply lacks.
pub fn time(time: Option<&DateTime>) -> Option<Timestamp> {
    let millis = time?.to_millis().ok().filter(|millis| *millis > 0)?;
    Timestamp::from_millisecond(millis).ok()
}
