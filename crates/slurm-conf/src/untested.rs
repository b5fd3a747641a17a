//! The differences between two configs that a validation does not test.

use std::collections::{BTreeMap, BTreeSet};

use crate::accounting::{Registered, names, needs_tres};
use crate::keys::{Kind, has_option};
use crate::records::Record;
use crate::{Config, Snapshot};

const ON_NODES: &str = "it takes effect on the nodes, and only a controller was started";
const ON_JOBS: &str = "it acts on jobs, and the throwaway controller has no jobs to try it on";
const HARDWARE: &str = "a node that has less than the file gives it is drained";
const SCRIPT: &str =
    "it runs a script or reaches a service, which the throwaway controller never does";
const NO_SLURMDBD: &str = "the throwaway controller has no slurmdbd";

const BEFORE_A_JOB: &str = "PrologSlurmctld,ResumeProgram";

/// The files beside slurm.conf that only the nodes, or plugins that the trial lacks, make full use of.
const OTHER_FILES: [&str; 11] = [
    "acct_gather.conf",
    "burst_buffer.conf",
    "burst_buffer.lua",
    "cgroup.conf",
    "gres.conf",
    "helpers.conf",
    "job_container.conf",
    "job_submit.lua",
    "mpi.conf",
    "oci.conf",
    "plugstack.conf",
];

/// What has been looked up besides the validation. With less of it, more is untested.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    pub registered: Option<Registered>,
    /// Those of [`Config::programs`] that Slurm's user can run, and of [`Config::logs`] that it can write.
    pub usable: BTreeSet<String>,
}

/// By key or file, why it was not tested.
pub type Untested = BTreeMap<String, &'static str>;

/// What differs in `new` from `old`, the config that the controller has loaded, and is not tested.
pub fn untested(
    old: (&Config, &Snapshot),
    new: (&Config, &Snapshot),
    lookups: &Lookups,
) -> Untested {
    let meaning = |snapshot, name| {
        let file = Config::starting_at(snapshot, name);
        Vec::from_iter(file.lines().map(|line| line.text.clone()))
    };
    let files = OTHER_FILES.into_iter().filter(|name| meaning(old.1, name) != meaning(new.1, name));
    let why = |name: &str| if name.ends_with(".lua") { SCRIPT } else { ON_NODES };
    let mut found = Untested::from_iter(files.map(|name| (name.to_owned(), why(name))));

    let edit = Edit { old: old.0, new: new.0, lookups };
    found.extend(edit.settings());
    found.extend(edit.nodes());
    found.extend(edit.partitions());
    found
}

struct Edit<'a> {
    old: &'a Config,
    new: &'a Config,
    lookups: &'a Lookups,
}

/// One key that differs.
struct Change<'a> {
    key: &'a str,
    old: Option<&'a str>,
    new: Option<&'a str>,
}

impl<'a> Change<'a> {
    fn all(old: &Record<'a>, new: &Record<'a>) -> Vec<Self> {
        let spellings =
            BTreeMap::from_iter(old.0.iter().chain(&new.0).map(|(id, (key, _))| (id, *key)));
        let keys =
            spellings.into_values().map(|key| Self { key, old: old.get(key), new: new.get(key) });
        keys.filter(|it| it.old != it.new).collect()
    }

    /// `UNLIMITED` and the like are more than any number, and a key that is not set is 0.
    fn numbers(&self) -> [u64; 2] {
        [self.old, self.new].map(|it| it.map_or(0, |it| it.parse().unwrap_or(u64::MAX)))
    }

    fn is_lowered(&self) -> bool {
        let [old, new] = self.numbers();
        new < old
    }

    fn is_under(&self, least: u64) -> bool {
        (1..least).contains(&self.numbers()[1])
    }

    fn gains(&self, option: &str) -> bool {
        has_option(self.new, option) && !has_option(self.old, option)
    }

    /// From a list such as `matlab:2,ansys`.
    fn drops_a_name(&self) -> bool {
        let [old, new] = [self.old, self.new].map(|list| {
            BTreeSet::from_iter(
                names(list).filter_map(|it| it.split([':', '*']).next().map(str::to_owned)),
            )
        });
        !old.is_subset(&new)
    }

    fn loses(&self, option: &str) -> bool {
        has_option(self.old, option) && !has_option(self.new, option)
    }
}

impl Edit<'_> {
    fn settings(&self) -> Untested {
        let (old, new) = (self.old.values(), self.new.values());
        let spellings =
            BTreeMap::from_iter(old.iter().chain(&new).map(|(id, (key, _))| (id, *key)));
        let untested = |(id, key): (&String, &str)| {
            let [old, new] = [&old, &new].map(|all| all.get(id).map_or(&[][..], |(_, it)| it));
            let change = Change { key, old: old.last().copied(), new: new.last().copied() };
            // Hooks and controllers add up. Of any other key, the last value counts.
            let adds_up = matches!(Kind::of(key), Kind::Program | Kind::NodeProgram | Kind::Place);
            let differs = if adds_up { old != new } else { change.old != change.new };
            Some((key.to_owned(), self.setting(&change, new).filter(|_| differs)?))
        };
        spellings.into_iter().filter_map(untested).collect()
    }

    fn setting(&self, change: &Change, values: &[&str]) -> Option<&'static str> {
        let are_usable = values.iter().all(|path| self.lookups.usable.contains(*path));
        match Kind::of(change.key) {
            Kind::Plain if self.leaves_less_room_for_jobs(change.key) => Some(ON_JOBS),
            Kind::Plain => plain(change),
            Kind::Nodes => Some(ON_NODES),
            Kind::State => Some(ON_JOBS),
            Kind::Program if change.new.is_some() && has_option(Some(BEFORE_A_JOB), change.key) => {
                Some("a job cannot start if it fails, and it was not run")
            }
            Kind::Program => (!are_usable).then_some("nothing shows that Slurm's user can run it"),
            Kind::Log => (!are_usable).then_some("nothing shows that Slurm's user can write it"),
            Kind::NodeProgram => change.new.map(|_| "nothing shows that the nodes can run it"),
            Kind::Plugin => Some(SCRIPT),
            Kind::Place => Some("the throwaway controller has files and an address of its own"),
            Kind::Accounting => Some(NO_SLURMDBD),
            Kind::Tres => self.tres(),
            Kind::Unknown => Some("headwarden does not know this key"),
        }
    }

    /// A controller cannot load more jobs than MaxJobCount, or than there are ids.
    fn leaves_less_room_for_jobs(&self, key: &str) -> bool {
        const KEYS: [(&str, u64); 3] =
            [("MaxJobCount", 10_000), ("FirstJobId", 1), ("MaxJobId", 67_043_328)];
        let room = |config: &Config| {
            let [count, first, last] = KEYS.map(|(key, default)| {
                config.get(key).and_then(|it| it.parse().ok()).unwrap_or(default)
            });
            count.min(last.saturating_sub(first))
        };
        KEYS.iter().any(|(it, _)| it.eq_ignore_ascii_case(key)) && room(self.new) < room(self.old)
    }

    fn tres(&self) -> Option<&'static str> {
        (needs_tres(self.new) && self.lookups.registered.is_none()).then_some(NO_SLURMDBD)
    }

    /// A new node has no job to lose, so only those count that both have.
    fn nodes(&self) -> Untested {
        let (old, new) = (self.old.node_records(), self.new.node_records());
        let both = old.iter().filter_map(|(name, old)| Some((old, new.get(name)?)));
        let changes = both.flat_map(|(old, new)| Change::all(old, new));
        let mut found =
            Untested::from_iter(changes.filter_map(|it| Some((it.key.to_owned(), node(&it)?))));

        // One line can give a list of these for a list of nodes.
        let before = BTreeMap::from_iter(self.old.nodes().iter().map(|node| (&node.name, node)));
        if self.new.nodes().iter().any(|node| before.get(&node.name).is_some_and(|it| *it != node))
        {
            found.insert("NodeAddr or NodeHostname".to_owned(), ON_NODES);
        }
        found
    }

    fn partitions(&self) -> Untested {
        let (old, none) = (self.old.partition_records(), Record::default());
        let mut found = Untested::new();
        for (name, new) in self.new.partition_records() {
            for change in Change::all(old.get(&name).map_or(&none, |it| it), &new) {
                let why = self.partition(&change, old.contains_key(&name));
                found.extend(why.map(|why| (format!("{} of partition {name}", change.key), why)));
            }
        }
        found
    }

    fn partition(&self, change: &Change, can_have_jobs: bool) -> Option<&'static str> {
        let preempts = self.new.get("PreemptType").is_some_and(|it| !it.ends_with("none"));
        let enforced = self.new.get("AccountingStorageEnforce");
        let enforces_limits = ["limits", "safe", "all"].iter().any(|it| has_option(enforced, it));
        let is_registered = |qos: String| {
            qos == "all" || self.lookups.registered.as_ref().is_some_and(|it| it.qos.contains(&qos))
        };
        match change.key.to_lowercase().as_str() {
            "qos" | "allowqos" | "denyqos" if !names(change.new).all(is_registered) => {
                Some("slurmdbd was not asked, or does not have this QOS")
            }
            // Its limits apply to the jobs that already run.
            "qos" if change.new.is_some() && enforces_limits && can_have_jobs => Some(ON_JOBS),
            "tresbillingweights" => self.tres(),
            "preemptmode" | "priority" | "prioritytier" if preempts && can_have_jobs => {
                Some(ON_JOBS)
            }
            "overtimelimit" if self.with_the_clusters(change).is_lowered() => Some(ON_JOBS),
            _ => None,
        }
    }

    /// A partition that does not set a key has the cluster's value.
    fn with_the_clusters<'a>(&'a self, change: &Change<'a>) -> Change<'a> {
        let Change { key, old, new } = *change;
        Change { key, old: old.or(self.old.get(key)), new: new.or(self.new.get(key)) }
    }
}

/// A controller starts on these, and some values still do harm.
fn plain(change: &Change) -> Option<&'static str> {
    match change.key.to_lowercase().as_str() {
        "dependencyparameters" if change.gains("kill_invalid_depend") => Some(ON_JOBS),
        "grestypes" if change.drops_a_name() => Some(ON_JOBS),
        // Slurm deletes a reservation that needs a license which is gone.
        "licenses" if change.drops_a_name() => Some(ON_JOBS),
        "jobsubmitplugins" if change.gains("lua") || change.gains("job_submit/lua") => Some(SCRIPT),
        "maxnodecount" | "overtimelimit" if change.is_lowered() => Some(ON_JOBS),
        // A busy node does not answer that fast, and is then taken for dead.
        "batchstarttimeout" | "messagetimeout" if change.is_under(10) => Some(ON_JOBS),
        "slurmdtimeout" if change.is_under(30) => Some(ON_JOBS),
        "slurmctldparameters" if change.loses("enable_configless") => Some(ON_NODES),
        _ => None,
    }
}

fn node(change: &Change) -> Option<&'static str> {
    let is_state = |state: &str| change.new.unwrap_or("unknown").eq_ignore_ascii_case(state);
    match change.key.to_lowercase().as_str() {
        "feature" | "features" if change.drops_a_name() => Some(ON_JOBS),
        "gres" => Some(
            "a job that holds a GRES which changes is ended, and a node with too few is drained",
        ),
        "cpubind" | "feature" | "features" | "reason" | "topology" | "weight" => None,
        "nodeaddr" | "nodehostname" => None,
        "realmemory" | "tmpdisk" if change.is_lowered() => None,
        "boards" | "corespersocket" | "cpus" | "procs" | "realmemory" | "sockets"
        | "socketsperboard" | "threadspercore" | "tmpdisk" => Some(HARDWARE),
        "state" if ["down", "drain", "fail", "unknown"].into_iter().any(is_state) => None,
        _ => Some(ON_NODES),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAIN;

    const LOADED: &str = "Prolog=/a\nProlog=/b\nOverTimeLimit=UNLIMITED\nGresTypes=gpu\nKillWait=30\nLicenses=a:2,b\n\
        NodeName=n[1-2] NodeAddr=10.0.0.[1-2] RealMemory=500\nPartitionName=dev Nodes=ALL";

    fn found(new: &Snapshot, lookups: &Lookups) -> String {
        let old = Snapshot::from_iter([(MAIN, LOADED), ("gres.conf", "Name=gpu")]);
        let untested = untested((&Config::new(&old), &old), (&Config::new(new), new), lookups);
        Vec::from_iter(untested.into_keys()).join(", ")
    }

    fn edited(from: &str, to: &str) -> Snapshot {
        assert!(LOADED.contains(from));
        Snapshot::from_iter([
            (MAIN, LOADED.replace(from, to)),
            ("gres.conf", "Name=gpu # one".into()),
        ])
    }

    #[test]
    fn a_change_is_tested_or_named() {
        for (from, to, expected) in [
            ("KillWait=30", "killwait=60 TaskPlugin=task/affinity", "TaskPlugin"),
            ("KillWait=30", "NovelKey=1", "NovelKey"),
            ("KillWait=30", "SlurmdTimeout=0", ""),
            ("KillWait=30", "SlurmdTimeout=5", "SlurmdTimeout"),
            ("Prolog=/a", "Prolog=/c", "Prolog"),
            ("Prolog=/a\nProlog=/b", "", ""),
            ("UNLIMITED", "10", "OverTimeLimit"),
            ("gpu", "gpu,efa", ""),
            ("gpu", "efa", "GresTypes"),
            ("500", "400 Weight=2", ""),
            ("a:2,b", "a:3,b,c", ""),
            ("a:2,b", "b", "Licenses"),
            ("KillWait=30", "PrologSlurmctld=/a", "PrologSlurmctld"),
            ("500", "600", "RealMemory"),
            ("[1-2]", "[1-3]", ""),
            ("0.[1-2]", "0.[3-4]", "NodeAddr or NodeHostname"),
            ("NodeName", "NodeName=DEFAULT Port=1\nNodeName", "Port"),
            ("ALL", "ALL PriorityTier=2 AllowQos=ALL", ""),
            ("ALL", "ALL OverTimeLimit=0", "OverTimeLimit of partition dev"),
            ("ALL", "ALL OverTimeLimit=UNLIMITED", ""),
            (
                "ALL",
                "ALL PriorityTier=2\nPreemptType=x",
                "PreemptType, PriorityTier of partition dev",
            ),
        ] {
            assert_eq!(found(&edited(from, to), &Lookups::default()), expected, "{to}");
        }
        let gres = edited("gpu", "gpu").with("gres.conf", b"Name=efa".to_vec());
        assert_eq!(found(&gres, &Lookups::default()), "gres.conf");
    }

    #[test]
    fn a_qos_that_is_enforced_is_untested_on_a_partition_that_may_have_jobs() {
        let file = |partitions: &str| {
            Snapshot::from_iter([(MAIN, format!("AccountingStorageEnforce=limits\n{partitions}"))])
        };
        let old = file("PartitionName=dev");
        let new = file("PartitionName=dev QOS=short\nPartitionName=new QOS=short");
        let registered = Some(Registered { qos: ["short".into()].into() });
        let lookups = Lookups { registered, ..Lookups::default() };
        let found = untested((&Config::new(&old), &old), (&Config::new(&new), &new), &lookups);
        assert_eq!(Vec::from_iter(found.into_keys()), ["QOS of partition dev"]);
    }

    #[test]
    fn what_was_looked_up_counts_as_tested() {
        let new = edited("ALL", "ALL QOS=High\nMailProg=/mail\nAccountingStorageTRES=gres/gpu");
        let all = "AccountingStorageTRES, MailProg, QOS of partition dev";
        assert_eq!(found(&new, &Lookups::default()), all);
        let registered = Registered { qos: ["high".into()].into() };
        assert_eq!(
            found(&new, &Lookups { registered: Some(registered), usable: ["/mail".into()].into() }),
            ""
        );
    }
}
