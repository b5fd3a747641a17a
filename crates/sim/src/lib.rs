//! A scripted cluster, for the demo and the tests. It is not AWS, and it is not Slurm.
//!
//! It stands in for three things only: the commands that the daemon runs ([`Head`]), the disks' free
//! space, and the other end of the SDK's HTTP ([`Account`]). The config directory is a real one.

mod aws;
mod commands;
mod disks;
mod head;
mod jobs;
mod nodes;
mod ranks;
mod srun;
pub mod story;
mod systemd;

pub use aws::{Account, AccountState, Instance, Mischief, minutes_ago};
pub use disks::roomy_disk;
pub use head::Head;
pub use srun::Ailment;

pub const CLUSTER: &str = "ml-cluster";
pub const CLUSTER_ARN: &str = "arn:aws:sagemaker:us-west-2:123456789012:cluster/abcd1234efgh";
pub const REGION: &str = "us-west-2";
pub const LOG_GROUP: &str = "/aws/sagemaker/Clusters/ml-cluster/abcd1234efgh";
pub const PLAN_ARN: &str = "arn:aws:sagemaker:us-west-2:123456789012:training-plan/ml-plan";
pub const ROLE_ARN: &str = "arn:aws:iam::123456789012:role/ml-cluster";
pub const SCRIPTS_URI: &str = "s3://sagemaker-ml-cluster/lifecycle";
const SECURITY_GROUP: &str = "sg-0a";
const CONTROLLERS: &str = "controller-machine";
pub const GROUP: &str = "worker-group-1";
pub const HOSTNAME: &str = "ip-10-1-0-4";

/// The address of the compute node with this number, counted from 1.
pub fn address(node: usize) -> String {
    let host = 10 + node;
    format!("10.1.{}.{}", 1 + host / 256, host % 256)
}

pub fn node_name(node: usize) -> String {
    format!("ip-{}", address(node).replace('.', "-"))
}

pub fn instance_id(node: usize) -> String {
    format!("i-0{node:016x}")
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
