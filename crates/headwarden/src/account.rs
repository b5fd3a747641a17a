//! The commands that ask AWS and need no daemon, apart from `check`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow};
use headwarden_aws::{Access, Aws};
use headwarden_cli::{Global, Output, PolicyFormat, PreflightArgs, warn};
use headwarden_daemon::Config;
use headwarden_host::{LocalHost, Processes};
use headwarden_hyperpod::{find, iam, outlook, preflight};
use headwarden_model::host::Host;
use headwarden_model::hyperpod::{Cloud, ClusterRef, InstanceType};
use headwarden_model::{Fault, FaultKind};
use headwarden_sim as sim;
use headwarden_wire as wire;

use crate::{config, discover};

/// AWS as this user has set it up, or the simulator with `--demo`.
pub struct Account {
    pub aws: Arc<Aws>,
    /// `None` leaves it to the SDK.
    pub region: Option<String>,
    /// The cluster that this machine belongs to.
    pub own: Option<ClusterRef>,
    pub simulator: Option<sim::Account>,
}

impl Account {
    pub async fn open(global: &Global, config: &Config) -> Result<Self> {
        if global.demo {
            let simulator = sim::story::failed_account().await?;
            let aws = Aws::new(Access::Isolated { endpoint: simulator.endpoint().to_owned() });
            let own = ClusterRef::new(sim::CLUSTER, sim::CLUSTER_ARN);
            warn("this is a SIMULATED account");
            return Ok(Self {
                aws: aws.into(),
                region: Some(sim::REGION.into()),
                own,
                simulator: Some(simulator),
            });
        }
        let host = LocalHost::new(discover::layout(config)?, Arc::new(Processes));
        let own = host.inventory().await.ok().map(|inventory| inventory.cluster);

        // On a cluster's node its own region stands in for one that the user has not chosen.
        let is_set = |name| std::env::var_os(name).is_some();
        let is_chosen = global.aws.profile.is_some()
            || ["AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE"].into_iter().any(is_set);
        let of_own = own.as_ref().filter(|_| !is_chosen).map(|cluster| cluster.region.clone());
        let aws = Aws::new(Access::Standard { profile: global.aws.profile.clone() });
        Ok(Self {
            aws: aws.into(),
            region: global.aws.region.clone().or(of_own),
            own,
            simulator: None,
        })
    }

    pub async fn region(&self) -> Result<String> {
        self.aws.region(self.region.as_deref()).await.map_err(one_line)
    }

    /// This machine's own cluster is known without asking, which its role may not allow.
    pub async fn find(&self, name: &str) -> Result<ClusterRef, Fault> {
        let is_it = |own: &&ClusterRef| {
            own.answers_to(name) && self.region.as_ref().is_none_or(|it| *it == own.region)
        };
        match self.own.as_ref().filter(is_it) {
            Some(own) => Ok(own.clone()),
            None => find(&*self.aws, self.region.as_deref(), name).await,
        }
    }
}

/// AWS's own words add something only where we do not know what is wrong.
pub fn one_line(fault: Fault) -> Error {
    let text = if fault.kind == FaultKind::Unreachable { fault.in_full() } else { fault.message };
    anyhow!("{}", text.replace('\n', " "))
}

pub async fn capacity(
    instance_type: &InstanceType,
    cluster: Option<&str>,
    global: &Global,
) -> Result<ExitCode> {
    let account = Account::open(global, &config::if_readable()).await?;
    let (cluster, unread) = match cluster {
        None => (None, None),
        Some(name) => match account.find(name).await {
            Err(fault) if fault.kind == FaultKind::Denied => (None, Some(fault)),
            found => (Some(found.map_err(one_line)?), None),
        },
    };
    let region = match &cluster {
        Some(cluster) => cluster.region.clone(),
        None => account.region().await?,
    };
    let mut outlook = outlook(&*account.aws, &region, cluster.as_ref(), instance_type, &[])
        .await
        .map_err(one_line)?;
    outlook.advice.extend(unread.as_ref().map(headwarden_model::Advice::left_out));
    Output::direct(global).capacity(&wire::Capacity::new(
        outlook.capacity,
        &outlook.groups,
        &outlook.advice,
    ))
}

pub async fn preflight(args: &PreflightArgs, global: &Global) -> Result<ExitCode> {
    let account = Account::open(global, &config::if_readable()).await?;
    let inputs = preflight::Inputs {
        request: &args.file,
        vpc_config: args.vpc_config.as_deref(),
        parameters: args.provisioning_parameters.as_deref(),
        lifecycle_dir: args.lifecycle_dir.as_deref(),
        cluster: args.cluster.name.as_deref(),
        region: account.region.as_deref(),
    };
    Output::direct(global).preflight(&preflight::run(&*account.aws, inputs).await?.into())
}

pub async fn iam_policy(
    name: Option<&str>,
    with_repairs: bool,
    format: PolicyFormat,
    global: &Global,
) -> Result<ExitCode> {
    let config = if global.demo { Config::default() } else { config::or_defaults(None) };
    let account = Account::open(global, &config).await?;
    let found = match (name, &account.own) {
        (Some(name), _) => account.find(name).await,
        (None, Some(own)) => Ok(own.clone()),
        (None, None) => Err(Fault::off("no cluster was named with --cluster")),
    };
    // Whoever needs the policy is likely to be denied the look-up.
    let cluster = match found {
        Ok(cluster) => cluster,
        Err(fault) if fault.kind == FaultKind::Missing => return Err(one_line(fault)),
        Err(fault) => match name.and_then(|arn| ClusterRef::new("*", arn)) {
            Some(cluster) => cluster,
            None => {
                let why = if fault.kind == FaultKind::Denied {
                    "the cluster cannot be looked up"
                } else {
                    &fault.message
                };
                warn(&format!(
                    "the policy covers every cluster, since {why}; an ARN in --cluster narrows it without AWS"
                ));
                iam::any_cluster(name, account.region.as_deref())
            }
        },
    };
    if with_repairs {
        warn(iam::REPAIR_WARNING);
    }
    let topics: Vec<_> =
        config.notify.values().filter_map(|channel| channel.receiver.topic().cloned()).collect();
    let (policy, out) = (iam::policy(&cluster, &topics, with_repairs), Output::direct(global));
    match format {
        PolicyFormat::Json => out.json(&policy),
        PolicyFormat::Cloudformation => out.json(&policy.cloudformation()),
        PolicyFormat::Terraform => out.write(&policy.terraform()).map(|_| ExitCode::SUCCESS),
    }
}
