//! What a subnet can give a group: addresses, and a way to S3.

use headwarden_model::hyperpod::{InstanceType, Subnet, Survey, WayOut};

/// What a subnet's instances can reach outside the VPC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Not even S3, where the lifecycle scripts are.
    Nothing {
        is_public: bool,
    },
    OnlyS3,
    Internet,
}

/// `None` if that could not be read.
pub fn reach(survey: &Survey, subnet: &Subnet) -> Option<Reach> {
    let tables = || survey.route_tables.iter().flatten().filter(|table| table.vpc == subnet.vpc);
    let own = tables().find(|table| table.subnets.contains(&subnet.id));
    let table = own.or_else(|| tables().find(|table| table.is_main))?;
    if table.way_out == WayOut::Nat {
        return Some(Reach::Internet);
    }
    let has_endpoint = survey.s3_endpoints.as_ref().ok()?.iter().any(|endpoint| {
        endpoint.vpc == subnet.vpc
            && endpoint.route_tables.as_ref().is_none_or(|tables| tables.contains(&table.id))
    });
    Some(match has_endpoint {
        true => Reach::OnlyS3,
        false => Reach::Nothing { is_public: table.way_out == WayOut::InternetGateway },
    })
}

/// The addresses that one instance takes: one for each network card, and on EKS also its pods'.
pub fn addresses_each(
    survey: &Survey,
    instance_type: &InstanceType,
    is_efa_only: bool,
    is_eks: bool,
) -> u32 {
    let Some(Ok(Some(adapters))) = survey.adapters.get(instance_type) else { return 1 };
    let other_cards = if is_efa_only { 0 } else { adapters.cards.saturating_sub(1) };
    other_cards + if is_eks { adapters.addresses_per_interface } else { 1 }
}
