//! Finds the limit of a QOS or an association that a reason such as `QOSMaxGRESPerUser` means.

use headwarden_model::job::{JobDetails, Limits, Queue, resources};

pub(super) struct Limit {
    pub explanation: String,
    /// Whose it is and what it is set to, if sacctmgr would say.
    pub value: Option<String>,
    pub never: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// On the job by itself.
    Own,
    /// On all that runs at once.
    Shared,
    /// On all that has ever run.
    Budget,
}

/// The parts that a reason must have, the column that it means, and what that limits.
/// The first to fit is the one.
const COLUMNS: &[(&[&str], &str, Kind, &str)] = &[
    (&["Grp", "Wall"], "GrpWall", Kind::Budget, "the total running time"),
    (&["Grp", "Submit"], "GrpSubmit", Kind::Shared, "the jobs submitted"),
    (&["Grp", "Jobs"], "GrpJobs", Kind::Shared, "the jobs running"),
    (
        &["Grp", "RunMin"],
        "GrpTRESRunMins",
        Kind::Shared,
        "the resources times the time left of running jobs",
    ),
    (&["Grp", "Minutes"], "GrpTRESMins", Kind::Budget, "the resource-minutes used"),
    (&["Grp"], "GrpTRES", Kind::Shared, "the resources in use"),
    (&["QOSMin"], "MinTRES", Kind::Own, "how little a job may ask for"),
    (&["Max", "WallDuration"], "MaxWall", Kind::Own, "a job's time limit"),
    (
        &["Max", "RunMinsPerUser"],
        "MaxTRESRunMinsPU",
        Kind::Shared,
        "a user's resources times the time left",
    ),
    (
        &["Max", "RunMinsPerAccount"],
        "MaxTRESRunMinsPA",
        Kind::Shared,
        "an account's resources times the time left",
    ),
    (&["Max", "MinutesPerJob"], "MaxTRESMins", Kind::Own, "a job's resources times its time limit"),
    (&["Max", "PerJob"], "MaxTRES", Kind::Own, "a job's resources"),
    (&["Max", "PerNode"], "MaxTRESPerNode", Kind::Own, "a job's resources on one node"),
    (&["MaxSubmit", "PerUser"], "MaxSubmitPU", Kind::Shared, "a user's submitted jobs"),
    (&["MaxSubmit", "PerAccount"], "MaxSubmitPA", Kind::Shared, "an account's submitted jobs"),
    (&["MaxJobsPerUser"], "MaxJobsPU", Kind::Shared, "a user's running jobs"),
    (&["MaxJobsPerAccount"], "MaxJobsPA", Kind::Shared, "an account's running jobs"),
    (&["Max", "PerUser"], "MaxTRESPU", Kind::Shared, "a user's resources in use"),
    (&["Max", "PerAccount"], "MaxTRESPA", Kind::Shared, "an account's resources in use"),
    (&["AssocMaxSubmit"], "MaxSubmit", Kind::Shared, "a user's submitted jobs"),
    (&["AssocMaxJobs"], "MaxJobs", Kind::Shared, "a user's running jobs"),
];

pub(super) fn hit(reason: &str, job: &JobDetails, queue: &Queue) -> Option<Limit> {
    if !["QOS", "Assoc", "Max"].iter().any(|start| reason.starts_with(start)) {
        return None;
    }
    let &(_, column, kind, what) =
        COLUMNS.iter().find(|(parts, ..)| parts.iter().all(|part| reason.contains(part)))?;
    let is_account = reason.starts_with("Assoc");
    let holders = if is_account { associations(job, queue) } else { qos(job, queue) };
    let set = holders.into_iter().filter_map(|(whose, row)| Some((whose, row.get(column)?)));
    // Every group's limit holds. Of the others, the nearest overrides the rest.
    let set: Vec<_> =
        set.take(if is_account && column.starts_with("Grp") { usize::MAX } else { 1 }).collect();
    let value = set
        .iter()
        .map(|(whose, value)| format!("{column}={value} of {whose}"))
        .collect::<Vec<_>>()
        .join("; ");

    let is_over_alone = |value: &str| {
        let is_amount = ["GrpTRES", "MaxTRESPU", "MaxTRESPA"].contains(&column);
        let is_over = |(name, most): (String, u64)| {
            job.request.total.get(&name).is_some_and(|own| *own > most)
        };
        value == "0" || is_amount && resources(value).into_iter().any(is_over)
    };
    let is_hopeless = kind == Kind::Own || set.iter().any(|(_, value)| is_over_alone(value));
    let remedy = match kind {
        _ if is_hopeless => "Submit it again within the limit.",
        Kind::Budget => "That is used up, until it decays or an administrator raises it.",
        Kind::Own | Kind::Shared => "It starts when enough other jobs have ended.",
    };
    let whose = if is_account { "account" } else { "QOS" };
    Some(Limit {
        explanation: format!("Its {whose} limits {what}. {remedy}"),
        value: (!value.is_empty()).then_some(value),
        never: is_hopeless.then(|| format!("by itself it breaks its {whose}'s {column}")),
    })
}

/// A partition's QOS overrides the job's own.
fn qos<'a>(job: &JobDetails, queue: &'a Queue) -> Vec<(String, &'a Limits)> {
    let partitions = queue
        .partitions
        .iter()
        .filter(|partition| job.request.partitions.contains(&partition.name));
    let names = partitions.filter_map(|partition| partition.qos.as_ref()).chain(&job.request.qos);
    let row = |name| queue.qos.iter().find(|row| row.get("Name") == Some(name));
    names.filter_map(|name| Some((format!("QOS {name}"), row(name)?))).collect()
}

/// The user's own, then the account's, then its parents'.
fn associations<'a>(job: &JobDetails, queue: &'a Queue) -> Vec<(String, &'a Limits)> {
    let rows = |account: &str, user: Option<&String>| {
        let in_partition = |row: &Limits| {
            row.get("Partition").is_none_or(|name| job.request.partitions.contains(name))
        };
        let is_it = |row: &&Limits| {
            row.get("Account").is_some_and(|name| name == account) && row.get("User") == user
        };
        queue
            .associations
            .iter()
            .filter(is_it)
            .filter(|row| in_partition(row))
            .max_by_key(|row| row.contains_key("Partition"))
    };
    let Some(account) = &job.request.account else { return Vec::new() };
    let own = rows(account, Some(&job.user_name))
        .map(|row| (format!("user {} in account {account}", job.user_name), row));
    let upward =
        std::iter::successors(rows(account, None), |row| rows(row.get("ParentName")?, None));
    let upward = upward
        .take(queue.associations.len())
        .map(|row| (format!("account {}", row["Account"]), row));
    own.into_iter().chain(upward).collect()
}
