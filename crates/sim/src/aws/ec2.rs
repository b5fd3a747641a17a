use super::{AccountState, Answer, Call, Subnet, Vpc};
use crate::SECURITY_GROUP;

const VPC: &str = "vpc-0a";

/// Each zone's id and its name in this account, which are not in the same order.
const ZONES: [(&str, &str); 4] = [
    ("usw2-az2", "us-west-2a"),
    ("usw2-az1", "us-west-2b"),
    ("usw2-az3", "us-west-2c"),
    ("usw2-az4", "us-west-2d"),
];

/// Each type with how many of those zones offer it, its network cards, and whether it has EFA.
const TYPES: [(&str, usize, u32, bool); 3] =
    [("g5.12xlarge", 3, 1, true), ("m5.2xlarge", 4, 1, false), ("p5.48xlarge", 4, 32, true)];

pub(super) fn zone_name(id: &str) -> Option<&'static str> {
    ZONES.iter().find(|(each, _)| *each == id).map(|(_, name)| *name)
}

fn tag(name: &str, content: impl std::fmt::Display) -> String {
    format!("<{name}>{content}</{name}>")
}

fn set(name: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    tag(name, items.into_iter().map(|item| tag("item", item.as_ref())).collect::<String>())
}

impl Call<'_> {
    /// Whether the request's one filter lets through something with these attributes.
    fn selects(&self, attributes: &[(&str, &str)]) -> bool {
        let mut values = (1..).map_while(|n| self.text(&format!("Filter.1.Value.{n}")));
        values.any(|value| {
            attributes.contains(&(self.text("Filter.1.Name").unwrap_or_default(), value))
        })
    }
}

pub(super) fn answer(state: &AccountState, call: &Call) -> Answer<String> {
    let (vpc, in_vpc) = (&state.vpc, call.selects(&[("vpc-id", VPC)]));
    let (name, items): (_, Vec<String>) = match call.operation {
        "DescribeAvailabilityZones" => {
            let zones = ZONES.iter().map(|(id, name)| (*id, *name, "availability-zone"));
            let zones = zones.chain([("usw2-lax1-az1", "us-west-2-lax-1a", "local-zone")]);
            let show = |(id, name, kind)| {
                tag("zoneId", id) + &tag("zoneName", name) + &tag("zoneType", kind)
            };
            return Ok(reply(call, set("availabilityZoneInfo", zones.map(show))));
        }
        "DescribeInstanceTypeOfferings" => {
            let wanted = TYPES.iter().filter(|(name, ..)| call.selects(&[("instance-type", name)]));
            let by_id = call.text("LocationType") == Some("availability-zone-id");
            let zones = wanted.flat_map(|(_, zones, ..)| &ZONES[..*zones]);
            (
                "instanceTypeOfferingSet",
                zones.map(|(id, name)| tag("location", if by_id { id } else { name })).collect(),
            )
        }
        "DescribeInstanceTypes" => {
            let found = TYPES.iter().find(|(name, ..)| call.text("InstanceType.1") == Some(name));
            let (name, _, cards, has_efa) = found.ok_or("InvalidInstanceType")?;
            let network = tag("efaSupported", has_efa)
                + &tag("maximumNetworkCards", cards)
                + &tag("ipv4AddressesPerInterface", 50);
            return Ok(reply(
                call,
                set("instanceTypeSet", [tag("instanceType", name) + &tag("networkInfo", network)]),
            ));
        }
        "DescribeSubnets" => {
            let wanted =
                vpc.subnets.iter().filter(|it| in_vpc || call.selects(&[("subnet-id", it.id)]));
            ("subnetSet", wanted.map(subnet).collect())
        }
        "DescribeRouteTables" => {
            ("routeTableSet", route_tables(vpc).into_iter().filter(|_| in_vpc).collect())
        }
        "DescribeVpcEndpoints" => (
            "vpcEndpointSet",
            (in_vpc && vpc.has_s3_endpoint).then(s3_endpoint).into_iter().collect(),
        ),
        "DescribeSecurityGroups" => {
            let is_wanted = call.selects(&[("group-id", SECURITY_GROUP)]);
            ("securityGroupInfo", is_wanted.then(|| security_group(vpc)).into_iter().collect())
        }
        _ => return Err("InvalidAction"),
    };
    let (items, next) = call.page(&items, "NextToken", items.len());
    Ok(reply(
        call,
        set(name, items) + &next.map(|token| tag("nextToken", token)).unwrap_or_default(),
    ))
}

fn reply(call: &Call, content: String) -> String {
    tag(&format!("{}Response", call.operation), content)
}

fn subnet(subnet: &Subnet) -> String {
    [
        tag("subnetId", subnet.id),
        tag("vpcId", VPC),
        tag("availabilityZoneId", subnet.zone),
        tag("availableIpAddressCount", subnet.free),
        tag("state", subnet.state),
    ]
    .concat()
}

fn route_tables(vpc: &Vpc) -> [String; 2] {
    let table = |id, links: Vec<String>, target: String| {
        let route = tag("destinationCidrBlock", "0.0.0.0/0") + &target + &tag("state", "active");
        [
            tag("routeTableId", id),
            tag("vpcId", VPC),
            set("associationSet", links),
            set("routeSet", [route]),
        ]
        .concat()
    };
    let private = vpc.subnets.iter().filter(|it| it.has_nat).map(|it| tag("subnetId", it.id));
    [
        table("rtb-0main", vec![tag("main", true)], tag("gatewayId", "igw-0a")),
        table("rtb-0nat", private.collect(), tag("natGatewayId", "nat-0a")),
    ]
}

fn s3_endpoint() -> String {
    [
        tag("vpcId", VPC),
        tag("serviceName", "com.amazonaws.us-west-2.s3"),
        tag("vpcEndpointType", "Gateway"),
        tag("state", "available"),
        set("routeTableIdSet", ["rtb-0main"]),
    ]
    .concat()
}

fn security_group(vpc: &Vpc) -> String {
    let itself = tag("ipProtocol", -1) + &set("groups", [tag("groupId", SECURITY_GROUP)]);
    let anywhere = tag("ipProtocol", -1) + &set("ipRanges", [tag("cidrIp", "0.0.0.0/0")]);
    let out = [vpc.lets_itself_out.then_some(&itself), vpc.lets_all_out.then_some(&anywhere)];
    [
        tag("groupId", SECURITY_GROUP),
        tag("vpcId", VPC),
        set("ipPermissions", vpc.lets_itself_in.then_some(&itself)),
        set("ipPermissionsEgress", out.into_iter().flatten()),
    ]
    .concat()
}
