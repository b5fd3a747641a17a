use std::collections::BTreeMap;

use aws_sdk_ec2::Client;
use aws_sdk_ec2::types::{self, Filter, LocationType};
use aws_sdk_sagemaker::types::ClusterInstanceType;
use headwarden_model::{Fault, FaultKind, InstanceType, Zone};

use crate::fault::describe;
use crate::paging;

/// The region's zones in the order of their ids, each with whether it offers the type.
pub async fn zones(client: &Client, instance_type: &InstanceType) -> Result<Vec<Zone>, Fault> {
    let offered = offering_zones(client, instance_type).await?;
    // EC2 answers a misspelt type with an empty list, just as it does one that the region lacks.
    if offered.is_empty() && !exists(instance_type) {
        return Err(Fault::unreachable(format!(
            "{instance_type} is not a known instance type; check its spelling"
        )));
    }
    let names = match zone_names(client).await {
        Ok(names) => names,
        // The ids alone still answer the question.
        Err(fault) if fault.kind == FaultKind::Denied => {
            offered.iter().map(|id| (id.clone(), None)).collect()
        }
        Err(fault) => return Err(fault),
    };
    Ok(names
        .into_iter()
        .map(|(id, name)| Zone { offered: offered.contains(&id), id: id.into(), name })
        .collect())
}

fn exists(instance_type: &InstanceType) -> bool {
    types::InstanceType::values().contains(&instance_type.to_string().as_str())
        || ClusterInstanceType::values().contains(&format!("ml.{instance_type}").as_str())
}

async fn offering_zones(
    client: &Client,
    instance_type: &InstanceType,
) -> Result<Vec<String>, Fault> {
    const ACTION: &str = "ec2:DescribeInstanceTypeOfferings";
    paging::collect(ACTION, |token| async move {
        let request = client
            .describe_instance_type_offerings()
            .location_type(LocationType::AvailabilityZoneId)
            .filters(
                Filter::builder().name("instance-type").values(instance_type.to_string()).build(),
            )
            .max_results(1000)
            .set_next_token(token);
        let output = request.send().await.map_err(|error| describe(ACTION, &error))?;
        let offerings = output.instance_type_offerings.into_iter().flatten();
        Ok((offerings.filter_map(|offering| offering.location).collect(), output.next_token))
    })
    .await
}

/// What this account calls each zone, by id. Local Zones cannot hold a cluster, and are left out.
async fn zone_names(client: &Client) -> Result<BTreeMap<String, Option<String>>, Fault> {
    let output = client.describe_availability_zones().send().await;
    let output = output.map_err(|error| describe("ec2:DescribeAvailabilityZones", &error))?;
    let zones = output.availability_zones.into_iter().flatten();
    Ok(zones
        .filter(|zone| zone.zone_type().is_none_or(|kind| kind == "availability-zone"))
        .filter_map(|zone| Some((zone.zone_id?, zone.zone_name)))
        .collect())
}
