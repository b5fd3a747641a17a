//! What EC2 says of an instance type.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{self, LocationType};
use aws_sdk_sagemaker::types::ClusterInstanceType;
use headwarden_model::hyperpod::{Adapters, Call, Capacity, InstanceType, Zone};
use headwarden_model::{Fault, FaultKind};

use crate::paging::{collect, page};
use crate::vpc::filter;
use crate::{Clients, Result, count, if_it_exists};

impl Clients {
    /// The region's zones in the order of their ids, each with whether it offers the type.
    pub async fn capacity(&self, instance_type: &InstanceType) -> Result<Capacity> {
        let (offered, names) = tokio::join!(self.offering_zones(instance_type), self.zone_names());
        let offered = offered?;
        // EC2 answers a misspelt type with an empty list, just as it does one that the region lacks.
        if offered.is_empty() && !exists(instance_type) {
            return Err(Fault::missing(format!(
                "{instance_type} is not a known instance type; check its spelling"
            )));
        }
        let names = match names {
            // The ids alone still answer the question.
            Err(fault) if fault.kind == FaultKind::Denied => {
                offered.iter().map(|id| (id.clone(), None)).collect()
            }
            names => names?,
        };
        let zone = |(id, name)| Zone { offered: offered.contains(&id), id: id.into(), name };
        Ok(Capacity {
            instance_type: instance_type.clone(),
            region: self.region.clone(),
            zones: names.into_iter().map(zone).collect(),
        })
    }

    async fn offering_zones(&self, instance_type: &InstanceType) -> Result<Vec<String>> {
        const CALL: Call = Call::DescribeInstanceTypeOfferings;
        collect(CALL, |token| async move {
            let request = (self.ec2.describe_instance_type_offerings())
                .location_type(LocationType::AvailabilityZoneId)
                .filters(filter("instance-type", &[instance_type]))
                .max_results(1000)
                .set_next_token(token);
            let output = self.send(CALL, request.send()).await?;
            let offerings = output.instance_type_offerings.into_iter().flatten();
            Ok(page(offerings.filter_map(|offering| offering.location), output.next_token))
        })
        .await
    }

    /// What this account calls each zone, by id. A Local Zone can hold a cluster, and a Wavelength Zone cannot.
    async fn zone_names(&self) -> Result<BTreeMap<String, Option<String>>> {
        let request = self.ec2.describe_availability_zones();
        let output = self.send(Call::DescribeAvailabilityZones, request.send()).await?;
        let zones = output.availability_zones.into_iter().flatten();
        Ok(zones
            .filter(|zone| zone.zone_type() != Some("wavelength-zone"))
            .filter_map(|zone| Some((zone.zone_id?, zone.zone_name)))
            .collect())
    }

    /// `None` if the region does not know the type.
    pub async fn adapters(&self, instance_type: &InstanceType) -> Result<Option<Adapters>> {
        let name = instance_type.to_string();
        let request = self.ec2.describe_instance_types().instance_types(name.as_str().into());
        let output = if_it_exists(self.send(Call::DescribeInstanceTypes, request.send()).await)?;
        let network = output.and_then(|output| output.instance_types?.pop()?.network_info);
        Ok(network.map(|network| Adapters {
            has_efa: network.efa_supported.unwrap_or(false),
            cards: count(network.maximum_network_cards).unwrap_or(1),
            addresses_per_interface: count(network.ipv4_addresses_per_interface).unwrap_or(1),
        }))
    }
}

fn exists(instance_type: &InstanceType) -> bool {
    types::InstanceType::values().contains(&instance_type.to_string().as_str())
        || ClusterInstanceType::values().contains(&format!("ml.{instance_type}").as_str())
}
