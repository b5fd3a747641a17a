//! The VPC that a cluster runs in.

use serde::{Deserialize, Serialize};

use crate::{SecurityGroupId, SubnetId, VpcId, ZoneId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct VpcConfig {
    pub security_group_ids: Vec<SecurityGroupId>,
    pub subnets: Vec<SubnetId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub id: SubnetId,
    pub vpc: VpcId,
    pub zone: ZoneId,
    pub free_addresses: u32,
    pub is_available: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouteTable {
    pub id: String,
    pub vpc: VpcId,
    /// It serves every subnet of the VPC that has no table of its own.
    pub is_main: bool,
    pub subnets: Vec<SubnetId>,
    pub way_out: WayOut,
}

/// Where a table's default route leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WayOut {
    Nowhere,
    /// Of no use to HyperPod's instances, which have no public address.
    InternetGateway,
    /// A NAT gateway, or something that may be one: a transit gateway, a firewall, an instance.
    Nat,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct S3Endpoint {
    pub vpc: VpcId,
    /// Those that a gateway endpoint serves. An interface endpoint serves the whole VPC.
    pub route_tables: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecurityGroup {
    pub id: SecurityGroupId,
    pub vpc: VpcId,
    /// The groups from which it lets all traffic in, and to which it lets all out.
    pub all_from: Vec<SecurityGroupId>,
    pub all_to: Vec<SecurityGroupId>,
    /// It lets HTTPS out to some range of addresses.
    pub lets_https_out: bool,
}

/// The network hardware of an instance type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adapters {
    pub has_efa: bool,
    pub cards: u32,
    pub addresses_per_interface: u32,
}
