//! What each key of slurm.conf is about, which decides how far a change of it can be tested.
//!
//! The lists follow `slurm_conf_options` in Slurm's read_config.c, from 24.11 to 26.05.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A controller that starts on it has tested it.
    Plain,
    /// It is about the nodes, or about how the daemons and commands reach each other.
    Nodes,
    /// Its effect depends on the jobs and nodes that the real controller has.
    State,
    /// A program that the controller runs.
    Program,
    /// A program that the nodes or srun run.
    NodeProgram,
    /// A plugin that runs the site's scripts or talks to another service.
    Plugin,
    /// A log that the controller writes.
    Log,
    /// The real controller's own files and addresses.
    Place,
    /// How slurmdbd is reached, and what it enforces.
    Accounting,
    Tres,
    Unknown,
}

const KINDS: [(Kind, &str); 10] = [
    (
        Kind::Plain,
        "AccountingStoreFlags AcctGatherNodeFreq AllowSpecResourcesUsage AuthAltParameters AuthAltTypes
        BatchStartTimeout BcastExclude BcastParameters CompleteWait CpuFreqDef CpuFreqGovernors
        DataParserParameters DebugFlags DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode
        DependencyParameters DisableRootJobs EioTimeout EnforcePartLimits EpilogMsgTime EpilogTimeout
        FairShareDampeningFactor FederationParameters FirstJobId GetEnvTimeout GpuFreqDef GresTypes
        GroupUpdateForce GroupUpdateTime HealthCheckInterval HealthCheckNodeState HealthCheckTimeout
        HttpParserType InteractiveStepOptions JobAcctGatherFrequency JobFileAppend JobRequeue
        JobSubmitPlugins KeepAliveTime KillOnBadExit KillWait LaunchParameters LicenseParameters Licenses
        LogTimeFormat MailDomain MaxArraySize MaxBatchRequeue MaxDBDMsgs MaxJobCount MaxJobId MaxMemPerCPU
        MaxMemPerNode MaxNodeCount MaxStepCount MaxTasksPerNode MessageTimeout
        MetricsAuthUsers MetricsParameters MetricsType MinJobAge MpiParams OverTimeLimit PreemptExemptTime
        PreemptParameters PriorityCalcPeriod PriorityDecayHalfLife PriorityFavorSmall PriorityFlags
        PriorityMaxAge PriorityParameters PriorityType PriorityUsageResetPeriod PriorityWeightAge
        PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition
        PriorityWeightQOS PrivateData PrologEpilogTimeout PrologFlags PrologTimeout PropagatePrioProcess
        PropagateResourceLimits PropagateResourceLimitsExcept ReconfigFlags RequeueExit RequeueExitHold
        ResumeRate ResumeTimeout ResvOverRun ReturnToService SchedulerParameters SchedulerTimeSlice
        SchedulerType ScronParameters SelectTypeParameters SlurmctldDebug SlurmctldHttpAuthParameters
        SlurmctldParameters SlurmctldSyslogDebug SlurmctldTimeout SlurmdDebug SlurmdSyslogDebug
        SlurmdTimeout SlurmSchedLogLevel SrunPortRange SuspendExcNodes SuspendExcParts SuspendExcStates
        SuspendRate SuspendTime SuspendTimeout TaskPluginParam TCPTimeout TopologyParam TopologyPlugin
        TrackWCKey TreeWidth UnkillableStepTimeout UrlParserType VSizeFactor WaitTime X11Parameters",
    ),
    (
        Kind::Nodes,
        "AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInterconnectType AcctGatherProfileType
        AuthInfo AuthType CommunicationParameters CredType HashPlugin JobAcctGatherParams JobAcctGatherType
        MpiDefault PluginDir PlugStackConfig ProctrackType SlurmctldPort SlurmdHttpAuthParameters
        SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPort SlurmdSpoolDir SlurmdUser SwitchParameters
        SwitchType TaskPlugin TmpFS UsePAM",
    ),
    // The MCS plugin is loaded only after a controller has said that it runs.
    (Kind::State, "ClusterName InactiveLimit MCSParameters MCSPlugin PreemptMode PreemptType SelectType SlurmUser"),
    (
        Kind::Program,
        "EpilogSlurmctld MailProg PrologSlurmctld ResumeFailProgram ResumeProgram ResvEpilog ResvProlog
        SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg SuspendProgram",
    ),
    (
        Kind::NodeProgram,
        "Epilog HealthCheckProgram Prolog RebootProgram SrunEpilog SrunProlog TaskEpilog TaskProlog
        UnkillableStepProgram",
    ),
    (
        Kind::Plugin,
        "BurstBufferParameters BurstBufferType CertgenParameters CertgenType CertmgrParameters CertmgrType
        CliFilterParameters CliFilterPlugins JobCompHost JobCompLoc JobCompParams JobCompPass
        JobCompPassScript JobCompPort JobCompType JobCompUser JobContainerType NamespaceType
        NodeFeaturesPlugins PowerAction PrEpParameters PrEpPlugins PrioritySiteFactorParameters
        PrioritySiteFactorPlugin TLSParameters TLSType",
    ),
    (Kind::Log, "SlurmctldLogFile SlurmSchedLogFile"),
    (
        Kind::Place,
        "BackupAddr BackupController ControlAddr ControlMachine SlurmctldAddr SlurmctldHost
        SlurmctldPidFile StateSaveLocation",
    ),
    (
        Kind::Accounting,
        "AccountingStorageBackupHost AccountingStorageEnforce AccountingStorageExternalHost
        AccountingStorageHost AccountingStorageParameters AccountingStoragePass AccountingStoragePort
        AccountingStorageType AccountingStorageUser",
    ),
    (Kind::Tres, "AccountingStorageTRES PriorityWeightTRES"),
];

impl Kind {
    pub fn of(key: &str) -> Self {
        let has_it = |keys: &str| keys.split_whitespace().any(|it| it.eq_ignore_ascii_case(key));
        KINDS.iter().find(|(_, keys)| has_it(keys)).map_or(Self::Unknown, |(kind, _)| *kind)
    }
}

/// Whether a list such as `enable_configless,idle_on_node_suspend` has this option.
pub(crate) fn has_option(list: Option<&str>, option: &str) -> bool {
    list.unwrap_or_default().split(',').any(|it| it.eq_ignore_ascii_case(option))
}
