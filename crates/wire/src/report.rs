use headwarden_model as model;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What failures have cost since a time.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub cluster: Option<String>,
    pub simulated: bool,
    pub since: Timestamp,
    pub until: Timestamp,
    /// The times that nodes were out of service. Those with no cause were someone's own decision.
    pub outages: Vec<Toll>,
    /// Their hours are those that they had run for.
    pub failed_jobs: Vec<Toll>,
    pub incidents: Vec<Toll>,
    /// The jobs that ended, well or not.
    pub jobs: u64,
    /// `None` where Slurm hides other users' jobs from the caller.
    #[serde(default)]
    pub gpu_hours: Option<crate::Losses>,
    /// The worst first.
    pub offenders: Vec<Offender>,
    /// What the figures leave out.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Toll {
    pub cause: Option<String>,
    pub count: u64,
    pub node_hours: f64,
    pub repaired: u64,
    pub median_repair_seconds: Option<i64>,
    pub longest_repair_seconds: Option<i64>,
}

impl From<model::incident::Toll> for Toll {
    fn from(
        model::incident::Toll { cause, count, node_hours, repairs }: model::incident::Toll,
    ) -> Self {
        Self {
            cause: cause.map(|cause| cause.to_string()),
            count,
            node_hours,
            repaired: repairs.map_or(0, |it| it.count),
            median_repair_seconds: repairs.map(|it| it.median.as_secs()),
            longest_repair_seconds: repairs.map(|it| it.longest.as_secs()),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Offender {
    pub node: String,
    pub instance_id: Option<String>,
    pub jobs: u64,
    pub hardware_faults: u64,
    /// The times that it went out of service for any other fault of its own.
    pub outages: u64,
    pub shared_failures: u64,
    /// Its faults, and its likely part in the shared failures that no fault explains.
    pub blame: f64,
    /// The blame of an ordinary node that ran as many jobs.
    pub expected: f64,
}

impl Offender {
    pub fn new(offender: model::incident::Offender, instance: Option<&model::InstanceId>) -> Self {
        let model::incident::Offender {
            node,
            jobs,
            hardware_faults,
            outages,
            shared_failures,
            blame,
            expected,
        } = offender;
        let (node, instance_id) = (node.to_string(), instance.map(ToString::to_string));
        Self { node, instance_id, jobs, hardware_faults, outages, shared_failures, blame, expected }
    }
}
