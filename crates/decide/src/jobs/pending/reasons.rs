//! Slurm's reason codes in plain words.

use headwarden_model::job::JobDetails;

/// The start of a reason, what it means, and why waiting cannot help if it cannot. `ID` stands
/// for the job's id. A longer code comes before one that it starts with.
const REASONS: &[(&str, &str, Option<&str>)] = &[
    ("None", "The scheduler has not looked at it yet.", None),
    ("SchedDefer", "The scheduler has not looked at it yet.", None),
    ("Priority", "Jobs of a higher priority are ahead of it; \"sprio -j ID\" shows its own.", None),
    ("Resources", "It is next in line, and waits for nodes to be free.", None),
    (
        "Nodes required for job are DOWN",
        "The nodes that it needs are out of service, or are being kept for a job in a partition of a higher priority.",
        None,
    ),
    (
        "ReqNodeNotAvail, Reserved for maint",
        "Its nodes are reserved for maintenance, now or before it would end. If that has not begun, a shorter --time may let it run first.",
        None,
    ),
    ("ReqNodeNotAvail", "A node that it needs is out of service, reserved or in use.", None),
    ("NodeDown", "A node that it needs is down.", None),
    (
        "DependencyNeverSatisfied",
        "A job that it depends on did not end as it requires. Cancel it, or run \"scontrol update JobId=ID Dependency=\".",
        Some("its dependency can no longer be met"),
    ),
    ("Dependency", "It waits for another job.", None),
    (
        "BeginTime",
        "Its earliest start has not come. A job that was requeued waits about two minutes.",
        None,
    ),
    ("JobHeldUser", "Its owner holds it. \"scontrol release ID\" lets it go.", None),
    (
        "JobHeldAdmin",
        "An administrator holds it, and only one can release it. If none did, Slurm held it after an error that slurmctld.log shows.",
        None,
    ),
    (
        "JobHoldMaxRequeue",
        "It was requeued too often, and is held. Find why its runs fail, then \"scontrol release ID\".",
        None,
    ),
    (
        "launch failure limit exceeded",
        "Slurm held it after too many launches had failed. slurmd.log says why they did; then \"scontrol release ID\".",
        None,
    ),
    (
        "launch failed requeued held",
        "Slurm held it because it could not be launched, usually after a prolog failed or for a user who is unknown on the node. slurmd.log says which; then \"scontrol release ID\".",
        None,
    ),
    (
        "user env retrieval failed",
        "Slurm held it because the user's login scripts hung or failed on the node. Mend them, then \"scontrol release ID\".",
        None,
    ),
    (
        "job requeued in held state",
        "It was requeued and held. \"scontrol release ID\" lets it go.",
        None,
    ),
    (
        "job requeued in special exit state",
        "It was requeued and held, by a person or for an exit code in RequeueExitHold. \"scontrol release ID\" lets it go.",
        None,
    ),
    (
        "License request",
        "Slurm held it because a licence that it asks for is no longer configured.",
        Some("its licences are not valid"),
    ),
    ("JobArrayTaskLimit", "As many tasks of its array are running as its % limit allows.", None),
    (
        "PartitionTimeLimit",
        "It asks for more time than its partition allows. \"scontrol update JobId=ID TimeLimit=...\" can lower that.",
        Some("its time limit is over its partition's"),
    ),
    (
        "PartitionNodeLimit",
        "It asks for more or fewer nodes than its partition allows, or than it has in service.",
        None,
    ),
    (
        "PartitionConfig",
        "It asks for more than its partition has.",
        Some("its partition cannot hold it"),
    ),
    (
        "PartitionDown",
        "Its partition is down, and starts no job until an administrator sets it up.",
        None,
    ),
    (
        "PartitionInactive",
        "Its partition is inactive, and starts no job until an administrator sets it up.",
        None,
    ),
    (
        "BadConstraints",
        "No nodes have the features or the shape that it asks for.",
        Some("no nodes meet its constraints"),
    ),
    ("Constraints", "It waits for nodes with the features that it asks for.", None),
    (
        "MaxMemPerLimit",
        "It asks for more memory for each CPU or node than its partition allows.",
        Some("its memory is over its partition's limit"),
    ),
    (
        "InvalidAccount",
        "Its account is not valid for this user, or accounting is not answering.",
        None,
    ),
    ("InvalidQOS", "Its QOS is not valid for this user.", Some("its QOS is not valid")),
    (
        "AccountNotAllowed",
        "Its partition does not take its account.",
        Some("its account may not use its partition"),
    ),
    (
        "QOSNotAllowed",
        "Its partition does not take its QOS.",
        Some("its QOS may not be used in its partition"),
    ),
    (
        "ReservationDeleted",
        "Its reservation was deleted, and it is held.",
        Some("its reservation no longer exists"),
    ),
    (
        "ReservationInvalid",
        "It may not use its reservation.",
        Some("its reservation is not valid for it"),
    ),
    ("Reservation", "It waits for its reservation to begin or to have room.", None),
    ("Licenses", "It waits for a licence to be free.", None),
    ("Cleaning", "Its last run is still being cleaned up.", None),
    ("Prolog", "Its prolog is still running.", None),
    ("DeadLine", "It can no longer end before its --deadline.", Some("its deadline cannot be met")),
    ("MaxPoweredUpNodes", "As many cloud nodes are powered up as the cluster allows.", None),
    ("BurstBufferOperation", "Slurm held it because its burst buffer failed.", None),
    ("BurstBuffer", "It waits for its burst buffer.", None),
    ("QOS", "It is at a limit of its QOS.", None),
    ("Assoc", "It is at a limit of its account.", None),
    ("AccountingPolicy", "It is at a limit of its account or its QOS.", None),
];

/// Under these reasons, and in a hold, a job does not start at any time that Slurm can know. Its
/// start time is then only the earliest that it is allowed.
const OPEN_ENDED: [&str; 11] = [
    "JobHeld",
    "JobHold",
    "launch fail",
    "user env",
    "job requeued",
    "BurstBufferOperation",
    "Dependency",
    "InvalidAccount",
    "NodeDown",
    "PartitionDown",
    "PartitionInactive",
];

pub(super) fn is_open_ended(reason: &str) -> bool {
    OPEN_ENDED.iter().any(|code| code_of(reason).starts_with(code))
}

/// Slurm prints a sentence in place of some codes: its start, a later part, and the code.
const SENTENCES: [(&str, &str, &str); 4] = [
    ("Reservation ", " was deleted", "ReservationDeleted"),
    ("Reservation ", " is invalid", "ReservationInvalid"),
    ("Job's account ", "not permitted", "AccountNotAllowed"),
    ("Job's QOS ", "not permitted", "QOSNotAllowed"),
];

/// Some commands print a reason with underscores.
fn code_of(reason: &str) -> String {
    let reason = reason.replace('_', " ");
    let sentence = SENTENCES
        .iter()
        .find(|(start, part, _)| reason.starts_with(start) && reason.contains(part));
    sentence.map_or(reason, |(.., code)| (*code).to_owned())
}

pub(super) fn in_words(reason: &str, job: &JobDetails) -> (String, Option<&'static str>) {
    let reason = code_of(reason);
    let known = REASONS.iter().find(|(code, ..)| reason.starts_with(code));
    // Slurm gives its own holds an administrator's code, and at first leaves the code that was there.
    let is_slurms_hold = match known {
        Some(("JobHeldAdmin", ..)) => job.system_comment.is_some(),
        Some(("JobHeldUser", ..)) => false,
        Some(_) => job.lacks_credential(),
        None => job.is_held,
    };
    if is_slurms_hold {
        let why = match &job.system_comment {
            Some(_) => "Its SystemComment says why.".to_owned(),
            None => format!("Its reason is: {reason}."),
        };
        return (format!("Slurm held it, and no person did. {why}"), None);
    }
    let Some((code, words, never)) = known else {
        return (format!("\"man squeue\" lists Slurm's reasons; this one is {reason}."), None);
    };
    let mut words = words.replace("ID", job.label.split("_[").next().unwrap_or_default());
    if let Some(dependency) =
        job.request.dependency.as_ref().filter(|_| code.starts_with("Dependency"))
    {
        words += &format!(" Its dependency is {}.", dependency.reveal());
    }
    if let Some(name) = job.request.reservation.as_ref().filter(|_| code.starts_with("Reservation"))
    {
        words += &format!(" It asked for {}.", name.reveal());
    }
    (words, *never)
}
