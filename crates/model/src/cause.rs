use serde::{Deserialize, Serialize};

use crate::Captured;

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
    #[strum(serialize = "hyperpod.agent")]
    HyperpodAgent,
    #[strum(serialize = "hyperpod.provisioning")]
    HyperpodProvisioning,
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
    #[strum(serialize = "slurm.node-registration")]
    SlurmNodeRegistration,
    #[strum(serialize = "slurm.node-down")]
    SlurmNodeDown,
    #[strum(serialize = "slurm.kill-task-failed")]
    SlurmKillTaskFailed,
    #[strum(serialize = "slurm.prolog")]
    SlurmProlog,
}

impl TryFrom<String> for Cause {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        id.parse().map_err(|_| format!("{id:?} is not a cause"))
    }
}

/// What a rule recognised in some text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub rule: String,
    /// It only says that something failed, and another text may say why.
    pub symptom: bool,
    pub summary: String,
    pub advice: String,
    pub evidence: Captured,
}
