use std::time::Duration;

use headwarden_model::world::{Blind, ReadState, Source, World};
use headwarden_model::{Cause, FaultKind, SubjectKind, VariantArray};

use super::{Check, Evidence, Report, Scope, Verdict};

/// Throttling and brief outages pass well within this.
const OUTAGE: Duration = Duration::from_secs(10 * 60);

/// AWS could be read, and no longer can. Access that was never granted is no problem.
pub const LOST: Check = Check::new("aws-access", Evidence::Trusted, lost).scope(Scope::ThisHead);

fn lost(world: &World) -> Result<Verdict, Blind> {
    let subject = SubjectKind::Source.called("aws");
    let polled = Source::VARIANTS.iter().filter(|source| source.is_aws() && !source.is_on_demand());
    let lost: Vec<_> =
        polled.map(|source| world.status(*source)).filter(|status| status.is_lost()).collect();
    let faults = |kinds: &[FaultKind], at_least| -> Vec<_> {
        let failed = lost.iter().filter_map(|status| match &status.state {
            ReadState::Failed { fault, lasted }
                if kinds.contains(&fault.kind) && *lasted >= at_least =>
            {
                Some(fault)
            }
            _ => None,
        });
        failed.collect()
    };

    let (denied, unreachable) = (
        faults(&[FaultKind::Denied], Duration::ZERO),
        faults(&[FaultKind::Unreachable, FaultKind::Missing], OUTAGE),
    );
    let (report, faults) = if !denied.is_empty() {
        (
            Report::new(
                Cause::AwsPermissions,
                "access-lost",
                subject,
                "AWS now denies what it used to allow",
            ),
            denied,
        )
    } else if !unreachable.is_empty() {
        (
            Report::new(Cause::AwsNetwork, "aws-unreachable", subject, "AWS has stopped answering"),
            unreachable,
        )
    } else {
        return if lost.is_empty() { super::CLEAR } else { Err(Blind) };
    };
    faults
        .iter()
        .fold(report, |report, fault| report.say(&fault.message).evidence(&fault.detail))
        .alone()
}
