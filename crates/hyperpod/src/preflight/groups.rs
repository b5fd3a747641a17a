//! Whether the groups agree with each other, with the cluster and with provisioning_parameters.json.

use headwarden_decide::words::list;
use headwarden_model::Cause;
use headwarden_model::hyperpod::{Flaw, Group, VpcConfig};

use super::{Change, Parameters};

pub fn flaws(change: &Change, parameters: Option<&Parameters>, has_folder: bool) -> Vec<Flaw> {
    let mut flaws = Vec::from_iter(name_taken(change));
    for (at, group) in change.request.groups.iter().enumerate() {
        let is_repeated = change.request.groups[..at].iter().any(|it| it.name == group.name);
        flaws.extend(is_repeated.then(|| {
            refused(
                "group-repeated",
                format!("two groups are called {}", group.name),
                "Give each its own name.",
            )
        }));
        flaws.extend(definition(change, group));
    }
    flaws.extend(roles(change));
    flaws.extend(no_controller(change, parameters));
    match parameters {
        Some(_) if !needs_parameters(change) && !change.is_eks() => flaws.push(Flaw::fatal(
            Cause::LifecycleScript,
            "parameters-unwanted",
            "Slurm is configured through the API, and there is a provisioning_parameters.json too".to_owned(),
            "HyperPod refuses that file beside a SlurmConfig, Orchestrator.Slurm or Continuous provisioning. Remove it, from S3 as well.",
        )),
        Some(parameters) if !change.is_eks() => flaws.extend(names(change, parameters)),
        None if has_folder && needs_parameters(change) => flaws.push(Flaw::fatal(
            Cause::LifecycleScript,
            "parameters-missing",
            "the lifecycle folder has no provisioning_parameters.json, and no group has a SlurmConfig".to_owned(),
            "Slurm needs one of them. If you upload the file by itself, pass it with --provisioning-parameters.",
        )),
        _ => {}
    }
    flaws
}

pub fn needs_parameters(change: &Change) -> bool {
    let is_by_api = change.all_groups().any(|group| group.setup.node_type.is_some())
        || change.request.whole.pointer("/Orchestrator/Slurm").is_some()
        || change.is_continuous();
    !change.is_eks() && !is_by_api && change.all_groups().next().is_some()
}

fn refused(rule: &'static str, summary: String, advice: &str) -> Flaw {
    Flaw::fatal(Cause::HyperpodProvisioning, rule, summary, advice)
}

fn name_taken(change: &Change) -> Option<Flaw> {
    let existing = change.existing.as_ref().filter(|_| change.is_creation())?;
    let summary = format!("a cluster of this name exists, and is {}", existing.status);
    let advice = "Delete it first, or choose another name. For an update, leave VpcConfig out.";
    Some(refused("name-taken", summary, advice).fatal_if(false))
}

fn definition(change: &Change, group: &Group) -> Vec<Flaw> {
    let (name, setup) = (&group.name, &group.setup);
    let mut flaws = Vec::new();
    if group.types().next().is_none() {
        let advice = "Give it an InstanceType or InstanceRequirements.";
        flaws.push(refused("group-incomplete", format!("{name} has no type"), advice));
    }
    if setup.vpc.is_some()
        && change.vpc().is_none()
        && (change.is_creation() || change.updated().is_some())
    {
        let summary = format!("{name} has an OverrideVpcConfig, and the cluster has no VpcConfig");
        flaws.push(refused(
            "nothing-to-override",
            summary,
            "A cluster can be given a VpcConfig only when it is created.",
        ));
    }
    if let Some(old) = change.old(group) {
        let subnets = |vpc: &VpcConfig| {
            vpc.subnets.iter().cloned().collect::<std::collections::BTreeSet<_>>()
        };
        if setup.vpc.is_some()
            && setup.vpc.as_ref().map(subnets) != old.setup.vpc.as_ref().map(subnets)
        {
            let summary = format!("{name} exists, and its subnets cannot be changed");
            flaws.push(refused(
                "zone-is-fixed",
                summary,
                "Put the OverrideVpcConfig in a group with a new name.",
            ));
        }
    }
    let uri = setup.scripts.as_ref().map(|scripts| scripts.source_s3_uri.as_str());
    match uri.filter(|uri| !(has_bucket(uri) && uri.starts_with("s3://sagemaker-"))) {
        Some(uri) if has_bucket(uri) => flaws.push(
            Flaw::fatal(
                Cause::AwsPermissions,
                "bucket-not-covered",
                format!("the scripts of {name} are in {uri}, and HyperPod's managed policy covers only buckets named sagemaker-*"),
                "See that the group's role has s3:GetObject and s3:ListBucket on that bucket.",
            )
            .fatal_if(false),
        ),
        Some(uri) => flaws.push(Flaw::fatal(
            Cause::LifecycleScript,
            "scripts-not-in-s3",
            format!("the SourceS3Uri of {name} is {uri:?}"),
            "It must be like s3://BUCKET/FOLDER.",
        )),
        None => {}
    }
    flaws
}

/// A variable that was unset, or never expanded, leaves none.
fn has_bucket(uri: &str) -> bool {
    let bucket = uri
        .strip_prefix("s3://")
        .or(uri.strip_prefix("https://"))
        .and_then(|rest| rest.split('/').next());
    bucket.is_some_and(|it| {
        it.len() >= 3
            && it.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    })
}

fn roles(change: &Change) -> Vec<Flaw> {
    let of_role =
        |role| change.all_groups().filter(move |it| it.setup.node_type.as_deref() == Some(role));
    let flaw = |summary, advice| {
        Flaw::fatal(Cause::SlurmConfigInvalid, "slurm-roles-invalid", summary, advice)
    };
    let controllers: Vec<_> = of_role("Controller").map(|group| &group.name).collect();
    let has_roles = change.all_groups().any(|it| it.setup.node_type.is_some())
        || (change.is_continuous() && !change.is_eks() && !change.request.groups.is_empty());
    let one = "Exactly one group must have the NodeType Controller.";
    let mut flaws = match controllers[..] {
        [] if has_roles && change.is_creation() => {
            vec![flaw("no group is the controller".to_owned(), one)]
        }
        [_, _, ..] => vec![flaw(format!("{} are all controllers", list(controllers)), one)],
        _ => Vec::new(),
    };
    let misplaced =
        of_role("Controller").chain(of_role("Login")).filter(|it| !it.setup.partitions.is_empty());
    flaws.extend(misplaced.map(|it| {
        flaw(
            format!("{} has partitions, and does not compute", it.name),
            "Only a Compute group may have PartitionNames.",
        )
    }));
    flaws
}

fn no_controller(change: &Change, parameters: Option<&Parameters>) -> Option<Flaw> {
    let empty = change.request.controllers(parameters).filter(|group| group.target == 0)?;
    let summary = format!("{} is the controller, and has no instance", empty.name);
    Some(Flaw::fatal(
        Cause::SlurmConfigInvalid,
        "slurm-roles-invalid",
        summary,
        "Give it an InstanceCount of 1.",
    ))
}

fn names(change: &Change, parameters: &Parameters) -> Vec<Flaw> {
    let flaw = |summary, advice: String| {
        Flaw::fatal(Cause::LifecycleScript, "group-names-differ", summary, advice)
    };
    let actual: Vec<_> = change.all_groups().map(|group| group.name.as_ref()).collect();
    let unnamed: Vec<_> =
        actual.iter().filter(|name| parameters.groups().all(|(_, it)| it != **name)).collect();
    // An update that could not be told from a creation may leave out groups that exist.
    let are_all_known = change.is_creation() || change.updated().is_some();
    let mut flaws: Vec<_> = (parameters.groups().filter(|(_, name)| !actual.contains(name)))
        .map(|(key, name)| {
            // A spare name does no harm, unless a group was meant to have it.
            let is_fatal = are_all_known && (key == "controller_group" || !unnamed.is_empty());
            let summary = format!("{key} in provisioning_parameters.json names {name:?}, which is no group of the cluster");
            flaw(summary, format!("The groups are {}, and the spelling must be exact.", list(&actual))).fatal_if(is_fatal)
        })
        .collect();
    if flaws.is_empty() && !unnamed.is_empty() {
        let summary = format!("provisioning_parameters.json does not name {}", list(unnamed));
        flaws.push(flaw(
            summary,
            "Add each to worker_groups, or as the login_group, and upload the file again."
                .to_owned(),
        ));
    }
    flaws.extend(parameters.has_byte_order_mark.then(|| {
        let summary =
            "provisioning_parameters.json begins with a byte order mark, which Python refuses";
        Flaw::fatal(
            Cause::LifecycleScript,
            "wrong-encoding",
            summary.to_owned(),
            "Save it as UTF-8 without one.",
        )
    }));
    flaws
}
