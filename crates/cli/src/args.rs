use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use headwarden_model::{InstanceType, JobRef};
use headwarden_wire::Reasoned;

use crate::controls::{BreakerCommand, MaintenanceCommand, NotifyCommand, TokenCommand};

const EXAMPLES: &str = "\
Examples:
  headwarden demo                              Try it on a simulated cluster
  sudo headwarden status                       What is broken, why, and what to do
  sudo headwarden approve run-7                Let a prepared recovery go ahead
  headwarden check --cluster ml                Why a HyperPod cluster failed, from anywhere
  headwarden preflight create-cluster.json     What would fail, before you wait for it
  headwarden diagnose slurm-1234.out           The root cause in a log
  headwarden job 1234                          Why a job is waiting, stuck or dead
  headwarden capacity ml.g5.12xlarge           Which zones offer a type";

const DIAGNOSE_EXAMPLES: &str = "\
Examples:
  headwarden diagnose slurm-1234.out slurm-1234.err
  headwarden diagnose /fsx/runs/42/logs/
  journalctl -u slurmd -b | headwarden diagnose
  aws sagemaker describe-cluster --cluster-name ml | headwarden diagnose";

/// Watches the head node of a Slurm cluster, names what is broken, and recovers it safely.
#[derive(Debug, Parser)]
#[command(name = "headwarden", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The daemon to talk to: http://HOST:PORT or unix:PATH [default: its socket]
    #[arg(long, global = true, env = "HEADWARDEN_URL")]
    pub url: Option<String>,
    /// Talk to your running demo
    #[arg(long, global = true)]
    pub demo: bool,
    /// A file that holds the daemon's token; or set HEADWARDEN_TOKEN
    #[arg(long, global = true, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    #[command(flatten)]
    pub aws: AwsOptions,
}

#[derive(Debug, Args)]
pub struct AwsOptions {
    /// The AWS region [default: the cluster's, or as for any AWS tool]
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    #[command(flatten)]
    Client(ClientCommand),
    /// Run every check once, with no daemon; exits 0 if ok, 1 if not, 2 if unknown
    ///
    /// From anywhere it explains a failed creation, update or replacement. On a head node it also
    /// checks Slurm. With no cluster named and none at hand, it lists the clusters.
    Check {
        #[command(flatten)]
        cluster: ClusterOption,
        #[command(flatten)]
        rules: RulesOption,
    },
    /// Find what would fail in a request to create or update a cluster; exits 0 if nothing, 1 if something, 2 if unknown
    Preflight(PreflightArgs),
    /// Print the IAM policy that headwarden needs, which only reads
    IamPolicy {
        #[command(flatten)]
        cluster: ClusterOption,
        /// Also allow rebooting and replacing nodes
        #[arg(long)]
        allow_repair: bool,
        #[arg(long, value_enum, default_value_t)]
        format: PolicyFormat,
    },
    /// Name the root cause in logs; exits 0 if there is none, 1 if there is, 2 if they cannot be read
    #[command(after_help = DIAGNOSE_EXAMPLES)]
    Diagnose {
        /// Files, gzipped or not, and directories; - or none for standard input
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        rules: RulesOption,
    },
    /// Explain why a job is waiting, stuck or dead; exits 0 if it is well, 1 if not, 2 if unknown
    Job {
        /// Such as 1234, or 1234_5 for an array's task
        id: JobRef,
        #[command(flatten)]
        rules: RulesOption,
    },
    /// Show which zones offer an instance type, and with --cluster how to get to one
    Capacity {
        /// Such as ml.g5.12xlarge or g5.12xlarge
        #[arg(value_name = "TYPE")]
        instance_type: InstanceType,
        #[command(flatten)]
        cluster: ClusterOption,
    },
    /// Copy the history to a file, or take it from one; needs root
    Backup {
        #[command(subcommand)]
        command: BackupCommand,
        /// The daemon's [default: /etc/headwarden/config.toml, if it exists]
        #[arg(long, global = true, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the man pages and completions, for a package
    #[command(hide = true)]
    Manuals { dir: PathBuf },
    /// Print controller, login or compute for the node with one of these addresses, for the lifecycle script
    #[command(hide = true)]
    Role {
        addresses: Vec<String>,
        #[arg(long, value_name = "FILE")]
        resource_config: PathBuf,
        #[arg(long, value_name = "FILE")]
        provisioning_parameters: Option<PathBuf>,
    },
    /// Run the daemon
    Serve {
        /// [default: /etc/headwarden/config.toml, if it exists]
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Watch and report, but refuse every run that would change something
        #[arg(long)]
        observe_only: bool,
    },
    /// Run the daemon on a simulated cluster; needs no root, AWS account or Slurm
    Demo {
        /// Where to serve the HTTP API
        #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
        listen: SocketAddr,
    },
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
pub enum PolicyFormat {
    #[default]
    Json,
    Cloudformation,
    Terraform,
}

#[derive(Debug, Subcommand)]
pub enum BackupCommand {
    /// Write a consistent copy, whether or not the daemon runs
    Create { file: PathBuf },
    /// Make a copy the daemon's history; the present one is kept beside it
    Load {
        file: PathBuf,
        /// Load it although it is of another cluster, such as one that was created again
        #[arg(long)]
        any_cluster: bool,
    },
}

#[derive(Debug, Args)]
pub struct ClusterOption {
    /// A HyperPod cluster's name or ARN
    #[arg(long = "cluster", id = "cluster", value_name = "NAME", value_parser = cluster_name)]
    pub name: Option<String>,
}

#[derive(Debug, Args)]
pub struct PreflightArgs {
    /// What you pass to create-cluster or update-cluster, as --cli-input-json or --instance-groups
    #[arg(value_parser = file_path)]
    pub file: PathBuf,
    /// The folder that you upload to SourceS3Uri
    #[arg(long, value_name = "DIR")]
    pub lifecycle_dir: Option<PathBuf>,
    /// [default: provisioning_parameters.json in that folder]
    #[arg(long, value_name = "FILE", value_parser = file_path)]
    pub provisioning_parameters: Option<PathBuf>,
    /// What you pass as --vpc-config, if FILE has only the groups
    #[arg(long, value_name = "FILE", value_parser = file_path)]
    pub vpc_config: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterOption,
}

#[derive(Debug, Args)]
pub struct RulesOption {
    /// The site's own rules [default: /etc/headwarden/rules.d]
    #[arg(long = "rules", value_name = "DIR", env = "HEADWARDEN_RULES")]
    pub dir: Option<PathBuf>,
}

#[derive(Debug, Subcommand)]
pub enum ClientCommand {
    /// Show what is broken, why, and what to do; exits 0 if ok, 1 if not, 2 if unknown
    Status,
    /// List the open incidents, or show one
    Incidents {
        #[command(flatten)]
        list: List,
        /// Include resolved ones, as --since does
        #[arg(long)]
        all: bool,
    },
    /// List what has happened, or show one event
    Events(Events),
    /// List the jobs that the daemon has recorded, or show its record of one
    Jobs {
        #[command(flatten)]
        list: List,
        /// Only those that did not complete
        #[arg(long)]
        failed: bool,
    },
    /// List the nodes, or show one by name, address or instance id
    Nodes(List),
    /// List the runs of runbooks, or show one with its plan
    Runs(List),
    /// List, plan and run recoveries
    #[command(subcommand)]
    Runbook(RunbookCommand),
    /// Start a run that waits for approval
    Approve {
        #[command(flatten)]
        decision: Decision,
        /// Return once it has started
        #[arg(long)]
        no_wait: bool,
    },
    /// Turn down a run that waits for approval, or call off a reboot, a replacement or a site's run
    Cancel(Decision),
    /// End an incident that needs no action
    Dismiss(Decision),
    /// Take on an incident, so that nothing more is sent unless it becomes more severe
    Ack(Decision),
    /// Send nothing of an incident for a while
    Silence {
        #[command(flatten)]
        decision: Decision,
        /// Such as 30m or 2h
        #[arg(long = "for", value_name = "DURATION")]
        length: String,
    },
    /// Leave a note on an incident, for whoever looks next
    Note { id: String, text: String },
    /// Stop automatic runs and pages for a while
    #[command(subcommand)]
    Maintenance(MaintenanceCommand),
    /// Show or reset the breaker, which trips after repeated failures
    #[command(subcommand)]
    Breaker(BreakerCommand),
    /// Create, list and revoke the tokens of the HTTP API
    #[command(subcommand)]
    Token(TokenCommand),
    /// Test the notification channels
    #[command(subcommand)]
    Notify(NotifyCommand),
    /// Check Slurm's config, and look at its stored versions
    #[command(subcommand)]
    Conf(ConfCommand),
}

impl ClientCommand {
    pub(crate) fn changes_something(&self) -> bool {
        matches!(
            self,
            Self::Approve { .. }
                | Self::Cancel(_)
                | Self::Dismiss(_)
                | Self::Ack(_)
                | Self::Silence { .. }
                | Self::Note { .. }
                | Self::Maintenance(_)
                | Self::Breaker(BreakerCommand::Reset(_))
                | Self::Token(TokenCommand::Create { .. } | TokenCommand::Revoke { .. })
                | Self::Notify(_)
                | Self::Runbook(RunbookCommand::Run(_))
                | Self::Conf(ConfCommand::Accept(_))
        )
    }
}

#[derive(Debug, Args)]
pub struct List {
    /// Show only this one, in full
    pub id: Option<String>,
    /// An age such as 2h or 7d, a date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// The most to list [default: 50, or all with --since; all nodes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub limit: Option<u32>,
}

#[derive(Debug, Args)]
pub struct Events {
    #[command(flatten)]
    pub list: List,
    /// Keep printing new ones; with --json, one object a line
    #[arg(long, short, conflicts_with = "id")]
    pub follow: bool,
    /// Only from this source, such as lifecycle-logs
    #[arg(long)]
    pub source: Option<String>,
    /// Only about this node, instance, job, unit, incident or run
    #[arg(long)]
    pub subject: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum RunbookCommand {
    /// List the runbooks and their modes
    List,
    /// Show what a runbook would do now; exits 3 if a guard would refuse it
    Plan(Call),
    /// Run a runbook; exits 0 if it succeeded, 1 if it failed, 3 if refused, 4 if it needs an operator
    Run(Start),
}

#[derive(Debug, Args)]
pub struct Call {
    pub name: String,
    #[arg(value_name = "KEY=VALUE", value_parser = key_value)]
    pub params: Vec<(String, String)>,
    /// Go on although this guard blocks the plan
    #[arg(long, value_name = "GUARD")]
    pub force: Vec<String>,
}

#[derive(Debug, Args)]
pub struct Start {
    #[command(flatten)]
    pub call: Call,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
    /// Return once it has started
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Debug, Args)]
pub struct Decision {
    pub id: String,
    #[command(flatten)]
    pub why: Why,
}

#[derive(Debug, Args)]
pub struct Why {
    /// Kept with your name in the record
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
}

impl Why {
    pub(crate) fn body(&self) -> Reasoned {
        Reasoned { reason: self.reason.clone() }
    }
}

#[derive(Debug, Subcommand)]
pub enum ConfCommand {
    /// Say what loading a slurm.conf would break, with no daemon; exits 0 if nothing, 1 if something, 2 if unknown
    Check {
        /// A candidate, whose includes are those of the real directory [default: the file on disk]
        file: Option<PathBuf>,
    },
    /// List the versions
    History(List),
    /// Compare two versions [default: the baseline, or else the one before, with the latest]
    Diff {
        #[arg(value_name = "A")]
        from: Option<String>,
        #[arg(value_name = "B")]
        to: Option<String>,
    },
    /// Print a file of a version
    Show {
        version: String,
        #[arg(default_value = headwarden_slurm_conf::MAIN)]
        file: String,
    },
    /// Make the version on disk the baseline, although it lost settings
    Accept(Why),
}

fn cluster_name(text: &str) -> Result<String, &'static str> {
    Some(text.trim()).filter(|name| !name.is_empty()).map(str::to_owned).ok_or("it is empty")
}

/// Takes the `file://` that the same path has in the aws command.
fn file_path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(text.strip_prefix("file://").unwrap_or(text).into())
}

fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .ok_or("expected KEY=VALUE")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
