//! Cut-down configs that are never installed.

use crate::config::hosts;
use crate::line;
use crate::{ACCOUNTING, Config, Snapshot};

/// What a client needs to reach the controller and slurmdbd, by the start of the key.
const CLIENT_KEYS: &[&str] = &[
    "accountingstorage",
    "auth",
    "backupaddr",
    "backupcontroller",
    "certgen",
    "clustername",
    "communicationparameters",
    "controladdr",
    "controlmachine",
    "credtype",
    "hashplugin",
    "plugindir",
    "slurmctldaddr",
    "slurmctldhost",
    "slurmctldport",
    // Without it, `scontrol ping` calls a healthy controller DOWN.
    "slurmuser",
    "tls",
];

/// What a trial controller must not have, by any part of the key.
const UNSAFE_IN_TRIAL: &[&str] = &[
    // Hooks, which would act on the real cluster.
    "prog",
    "prolog",
    "epilog",
    "burstbuffer",
    "jobcomp",
    "jobsubmit",
    "prepplugins",
    "sitefactor",
    "nodefeatures",
    "suspend",
    "resume",
    // Accounting, and what is only valid with it.
    "accounting",
    "accounts",
    "qos",
    "tresbillingweights",
    "priorityweighttres",
    // Plugins that need a key or a file which the trial is not given.
    "auth",
    "credtype",
    "tls",
    "certmgr",
    "acctgather",
    "jobcontainer",
    "namespace",
    // The real controller's files and addresses.
    "statesavelocation",
    "pidfile",
    "logfile",
    "slurmctldhost",
    "slurmctldaddr",
    "controlmachine",
    "controladdr",
    "backup",
    // A quieter level would hide the line that says it started.
    "slurmctlddebug",
];

/// A config for Slurm's clients. It has no node lines, which they would parse on every call.
///
/// It has the accounting keys even when the include is lost, so slurmdbd can still be asked.
pub fn client_copy(config: &Config, snapshot: &Snapshot) -> String {
    let accounting = match config.uses_slurmdbd() {
        true => Config::default(),
        false => Config::starting_at(snapshot, ACCOUNTING),
    };
    let needed = |key: &str| CLIENT_KEYS.iter().any(|start| key.to_lowercase().starts_with(start));
    (config.settings().chain(accounting.settings()))
        .filter(|(_, line)| line.key().is_some_and(needed))
        .map(|(_, line)| format!("{}\n", line.text))
        .collect()
}

/// One file that says all that `config` does, with no include left to look up.
pub fn flat_copy(config: &Config) -> String {
    config.lines().map(|line| format!("{}\n", line.text)).collect()
}

/// A config on which a throwaway slurmctld on `host` can start without touching anything real.
pub fn trial_copy(config: &Config, host: &str, state_dir: &str) -> String {
    let is_safe = |key: &str| {
        let key = key.to_lowercase();
        key.ends_with("flags") || !UNSAFE_IN_TRIAL.iter().any(|part| key.contains(part))
    };
    let mut text = format!(
        "SlurmctldHost={host}(127.0.0.1)\nStateSaveLocation={state_dir}\nSlurmctldPidFile={state_dir}/pid\n"
    );
    for line in config.lines().filter(|line| line.key().is_some_and(is_safe)) {
        let is_address =
            |key: &str| line.names("NodeName").is_some() && key.eq_ignore_ascii_case("NodeAddr");
        text += &line::join(line.pairs().filter(|(key, _)| is_safe(key) && !is_address(key)));
        // The trial has no network, and would wait on DNS for every node that goes by name.
        if let Some(names) = line.names("NodeName") {
            text +=
                &format!(" NodeAddr={}", vec!["127.0.0.1"; hosts(names).len().max(1)].join(","));
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAIN;

    fn snapshot() -> Snapshot {
        let main = "ClusterName=ml\nSlurmctldHost=head\nSlurmUser=slurm\nEpilogSlurmctld=/hook\n\
            SlurmctldPrimaryOnProg=/hook\nPrologFlags=Contain\nStateSaveLocation=/real\n\
            PartitionName=dev Nodes=ALL QOS=high\nNodeName=n[1-2] CPUs=4";
        Snapshot::from_iter([(MAIN, main), (ACCOUNTING, "AccountingStorageHost=db")])
    }

    #[test]
    fn clients_can_find_slurmdbd_without_the_include() {
        let expected =
            "ClusterName=ml\nSlurmctldHost=head\nSlurmUser=slurm\nAccountingStorageHost=db\n";
        assert_eq!(client_copy(&Config::new(&snapshot()), &snapshot()), expected);
    }

    #[test]
    fn a_trial_has_no_hook_and_no_real_state() {
        assert_eq!(
            trial_copy(&Config::new(&snapshot()), "me", "/tmp"),
            "SlurmctldHost=me(127.0.0.1)\nStateSaveLocation=/tmp\nSlurmctldPidFile=/tmp/pid\n\
             ClusterName=ml\nSlurmUser=slurm\nPrologFlags=Contain\nPartitionName=dev Nodes=ALL\n\
             NodeName=n[1-2] CPUs=4 NodeAddr=127.0.0.1,127.0.0.1\n"
        );
    }
}
