//! Subnets, routes and security groups.

use aws_sdk_ec2::types::{self, Filter, IpPermission, Route};
use headwarden_model::hyperpod::{Call, RouteTable, S3Endpoint, SecurityGroup, Subnet, WayOut};
use headwarden_model::{SecurityGroupId, VpcId};

use crate::paging::{collect, page};
use crate::{Clients, Result, count};

/// One unknown id fails a whole request by ids, where a filter only leaves it out.
pub fn filter(name: &str, values: &[impl ToString]) -> Filter {
    let values = values.iter().map(ToString::to_string).collect();
    Filter::builder().name(name).set_values(Some(values)).build()
}

impl Clients {
    pub async fn subnets(&self, filter: Filter) -> Result<Vec<Subnet>> {
        const CALL: Call = Call::DescribeSubnets;
        collect(CALL, |token| async {
            let request = self.ec2.describe_subnets().filters(filter.clone());
            let output =
                self.send(CALL, request.max_results(1000).set_next_token(token).send()).await?;
            Ok(page(output.subnets.into_iter().flatten().filter_map(subnet), output.next_token))
        })
        .await
    }

    pub async fn route_tables(&self, vpcs: &[VpcId]) -> Result<Vec<RouteTable>> {
        const CALL: Call = Call::DescribeRouteTables;
        collect(CALL, |token| async move {
            let request = self.ec2.describe_route_tables().filters(filter("vpc-id", vpcs));
            let output =
                self.send(CALL, request.max_results(100).set_next_token(token).send()).await?;
            let tables = output.route_tables.into_iter().flatten();
            Ok(page(tables.filter_map(route_table), output.next_token))
        })
        .await
    }

    pub async fn s3_endpoints(&self, vpcs: &[VpcId]) -> Result<Vec<S3Endpoint>> {
        const CALL: Call = Call::DescribeVpcEndpoints;
        collect(CALL, |token| async move {
            let request = self.ec2.describe_vpc_endpoints().filters(filter("vpc-id", vpcs));
            let output =
                self.send(CALL, request.max_results(1000).set_next_token(token).send()).await?;
            let endpoints = output.vpc_endpoints.into_iter().flatten();
            Ok(page(endpoints.filter_map(s3_endpoint), output.next_token))
        })
        .await
    }

    pub async fn security_groups(&self, ids: &[SecurityGroupId]) -> Result<Vec<SecurityGroup>> {
        const CALL: Call = Call::DescribeSecurityGroups;
        collect(CALL, |token| async move {
            let request = self.ec2.describe_security_groups().filters(filter("group-id", ids));
            let output =
                self.send(CALL, request.max_results(1000).set_next_token(token).send()).await?;
            let groups = output.security_groups.into_iter().flatten();
            Ok(page(groups.filter_map(security_group), output.next_token))
        })
        .await
    }
}

fn subnet(subnet: types::Subnet) -> Option<Subnet> {
    Some(Subnet {
        is_available: subnet.state().is_none_or(|state| state.as_str() == "available"),
        free_addresses: count(subnet.available_ip_address_count).unwrap_or(0),
        id: subnet.subnet_id?.into(),
        vpc: subnet.vpc_id?.into(),
        zone: subnet.availability_zone_id?.into(),
    })
}

fn route_table(table: types::RouteTable) -> Option<RouteTable> {
    let is_default = |route: &&Route| {
        route.destination_cidr_block() == Some("0.0.0.0/0")
            && route.state().is_none_or(|state| state.as_str() == "active")
    };
    let way_out = match table.routes().iter().find(is_default).map(Route::gateway_id) {
        None => WayOut::Nowhere,
        Some(Some(gateway)) if gateway.starts_with("igw-") => WayOut::InternetGateway,
        Some(_) => WayOut::Nat,
    };
    let links = table.associations();
    Some(RouteTable {
        way_out,
        is_main: links.iter().any(|link| link.main == Some(true)),
        subnets: links.iter().filter_map(|link| Some(link.subnet_id()?.into())).collect(),
        id: table.route_table_id?,
        vpc: table.vpc_id?.into(),
    })
}

fn s3_endpoint(endpoint: types::VpcEndpoint) -> Option<S3Endpoint> {
    // EC2 writes the state in lower case, and its model does not.
    let is_available = endpoint.state()?.as_str().eq_ignore_ascii_case("available");
    if !is_available || !endpoint.service_name()?.ends_with(".s3") {
        return None;
    }
    let is_gateway = endpoint.vpc_endpoint_type().is_none_or(|kind| kind.as_str() == "Gateway");
    Some(S3Endpoint {
        route_tables: is_gateway.then(|| endpoint.route_table_ids().to_vec()),
        vpc: endpoint.vpc_id?.into(),
    })
}

fn security_group(group: types::SecurityGroup) -> Option<SecurityGroup> {
    let is_all = |rule: &&IpPermission| rule.ip_protocol() == Some("-1");
    let peers = |rules: &[IpPermission]| {
        let pairs = rules.iter().filter(is_all).flat_map(IpPermission::user_id_group_pairs);
        pairs.filter_map(|pair| Some(pair.group_id()?.into())).collect()
    };
    let lets_https_out = group.ip_permissions_egress().iter().any(|rule| {
        let ports = rule.from_port.unwrap_or(0)..=rule.to_port.unwrap_or(0);
        let is_https = matches!(rule.ip_protocol(), Some("tcp" | "6")) && ports.contains(&443);
        (is_all(&rule) || is_https)
            && !(rule.ip_ranges().is_empty() && rule.prefix_list_ids().is_empty())
    });
    Some(SecurityGroup {
        all_from: peers(group.ip_permissions()),
        all_to: peers(group.ip_permissions_egress()),
        lets_https_out,
        id: group.group_id?.into(),
        vpc: group.vpc_id?.into(),
    })
}
