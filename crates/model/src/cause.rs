use serde::{Deserialize, Serialize};

use crate::words;

words! {
    /// Whose failure it is.
    pub enum Blame {
        User,
        Cluster,
        Unknown,
    }
}

/// The stable class of a problem. A rule is the specific reason inside it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(into = "&str", try_from = "String")]
pub enum Cause {
    #[strum(serialize = "aws.capacity")]
    AwsCapacity,
    #[strum(serialize = "aws.quota")]
    AwsQuota,
    #[strum(serialize = "aws.permissions")]
    AwsPermissions,
    #[strum(serialize = "aws.network")]
    AwsNetwork,
    #[strum(serialize = "headwarden.api")]
    HeadwardenApi,
    #[strum(serialize = "headwarden.backup")]
    HeadwardenBackup,
    #[strum(serialize = "headwarden.breaker")]
    HeadwardenBreaker,
    #[strum(serialize = "headwarden.config")]
    HeadwardenConfig,
    #[strum(serialize = "headwarden.database")]
    HeadwardenDatabase,
    #[strum(serialize = "headwarden.secret")]
    HeadwardenSecret,
    #[strum(serialize = "hyperpod.agent")]
    HyperpodAgent,
    #[strum(serialize = "hyperpod.patching")]
    HyperpodPatching,
    #[strum(serialize = "hyperpod.provisioning")]
    HyperpodProvisioning,
    #[strum(serialize = "hyperpod.recovery")]
    HyperpodRecovery,
    #[strum(serialize = "hyperpod.scaling")]
    HyperpodScaling,
    #[strum(serialize = "lifecycle.packages")]
    LifecyclePackages,
    #[strum(serialize = "lifecycle.timeout")]
    LifecycleTimeout,
    #[strum(serialize = "lifecycle.script")]
    LifecycleScript,
    #[strum(serialize = "storage.mount")]
    StorageMount,
    #[strum(serialize = "storage.full")]
    StorageFull,
    #[strum(serialize = "storage.s3")]
    StorageS3,
    #[strum(serialize = "slurm.config-missing")]
    SlurmConfigMissing,
    #[strum(serialize = "slurm.config-at-risk")]
    SlurmConfigAtRisk,
    #[strum(serialize = "slurm.config-invalid")]
    SlurmConfigInvalid,
    #[strum(serialize = "slurm.config-mismatch")]
    SlurmConfigMismatch,
    #[strum(serialize = "slurm.controller-unreachable")]
    SlurmControllerUnreachable,
    #[strum(serialize = "slurm.auth")]
    SlurmAuth,
    #[strum(serialize = "slurm.accounting")]
    SlurmAccounting,
    #[strum(serialize = "slurm.state")]
    SlurmState,
    #[strum(serialize = "slurm.completing")]
    SlurmCompleting,
    #[strum(serialize = "slurm.node-registration")]
    SlurmNodeRegistration,
    #[strum(serialize = "slurm.node-down")]
    SlurmNodeDown,
    #[strum(serialize = "slurm.health-check")]
    SlurmHealthCheck,
    #[strum(serialize = "slurm.nodes-out")]
    SlurmNodesOut,
    #[strum(serialize = "slurm.partition")]
    SlurmPartition,
    #[strum(serialize = "slurm.kill-task-failed")]
    SlurmKillTaskFailed,
    #[strum(serialize = "slurm.prolog")]
    SlurmProlog,
    #[strum(serialize = "slurm.cgroup")]
    SlurmCgroup,
    #[strum(serialize = "slurm.submit-rejected")]
    SlurmSubmitRejected,
    #[strum(serialize = "job.time-limit")]
    JobTimeLimit,
    #[strum(serialize = "job.oom")]
    JobOom,
    #[strum(serialize = "job.cancelled")]
    JobCancelled,
    #[strum(serialize = "job.stalled")]
    JobStalled,
    #[strum(serialize = "job.slow")]
    JobSlow,
    #[strum(serialize = "job.missing-path")]
    JobMissingPath,
    #[strum(serialize = "job.environment")]
    JobEnvironment,
    #[strum(serialize = "job.container")]
    JobContainer,
    #[strum(serialize = "job.exception")]
    JobException,
    #[strum(serialize = "gpu.oom")]
    GpuOom,
    #[strum(serialize = "gpu.unavailable")]
    GpuUnavailable,
    #[strum(serialize = "gpu.driver")]
    GpuDriver,
    #[strum(serialize = "gpu.hardware")]
    GpuHardware,
    #[strum(serialize = "gpu.program")]
    GpuProgram,
    #[strum(serialize = "net.collective")]
    NetCollective,
    #[strum(serialize = "net.rendezvous")]
    NetRendezvous,
    #[strum(serialize = "net.fabric")]
    NetFabric,
    /// A line says that something died, and no rule knows of what.
    #[strum(serialize = "unknown")]
    Unknown,
}

impl Cause {
    /// Whose failure it most often is. A rule may know better.
    pub fn blame(self) -> Blame {
        use Cause::*;
        match self {
            JobTimeLimit | JobOom | JobCancelled | JobMissingPath | JobEnvironment
            | JobException | GpuOom | GpuProgram | SlurmSubmitRejected => Blame::User,
            JobStalled | JobSlow | JobContainer | GpuUnavailable | NetCollective
            | NetRendezvous | StorageS3 | AwsPermissions | LifecyclePackages | LifecycleScript
            | LifecycleTimeout | Unknown => Blame::Unknown,
            _ => Blame::Cluster,
        }
    }
}

impl TryFrom<String> for Cause {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        id.parse().map_err(|_| {
            let all =
                Vec::from_iter(<Self as strum::VariantArray>::VARIANTS.iter().map(<&str>::from));
            format!("{id:?} is not a cause; the causes are {}", all.join(", "))
        })
    }
}
