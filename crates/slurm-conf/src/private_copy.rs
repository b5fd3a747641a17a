//! Cut-down configs that are never installed.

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
    // A controller that is slow is not dead.
    "messagetimeout",
    "tcptimeout",
    // Without it, `scontrol ping` calls a healthy controller DOWN.
    "slurmuser",
    "tls",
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
        .filter(|(_, line)| line.pairs().any(|(key, _)| needed(key)))
        .map(|(_, line)| format!("{}\n", line.text))
        .collect()
}

/// These have srun run the site's code on the head, or pass its message from node to node.
const NOT_FOR_SRUN: &[&str] =
    &["clifilter", "plugstack", "route", "srunepilog", "srunprolog", "topology", "treewidth"];

/// The settings for an srun of ours. The lines of its nodes are still to be added.
pub fn srun_copy(config: &Config) -> String {
    let is_kept =
        |key: &str| !NOT_FOR_SRUN.iter().any(|start| key.to_lowercase().starts_with(start));
    let kept = config.settings().filter(|(_, line)| line.pairs().all(|(key, _)| is_kept(key)));
    // With a tree this wide, no slurmd that hangs has the others' messages.
    kept.map(|(_, line)| &*line.text).chain(["TreeWidth=65533\n"]).collect::<Vec<_>>().join("\n")
}

/// One file that says all that `config` does, with no include left to look up.
pub fn flat_copy(config: &Config) -> String {
    config.lines().map(|line| format!("{}\n", line.text)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAIN;

    fn snapshot() -> Snapshot {
        let main = "ClusterName=ml\nSlurmctldHost=head\nSlurmUser=slurm\nKillWait=9\nMessageTimeout=60\nNodeName=n1";
        Snapshot::from_iter([(MAIN, main), (ACCOUNTING, "AccountingStorageHost=db")])
    }

    #[test]
    fn clients_can_find_slurmdbd_without_the_include() {
        let expected = "ClusterName=ml\nSlurmctldHost=head\nSlurmUser=slurm\nMessageTimeout=60\nAccountingStorageHost=db\n";
        assert_eq!(client_copy(&Config::new(&snapshot()), &snapshot()), expected);
    }
}
