//! What a config needs of slurmdbd. A throwaway controller has none, so Slurm's rules are applied here.

use std::collections::BTreeSet;

use crate::Config;
use crate::keys::has_option;

/// A controller has these with or without slurmdbd.
const BUILT_IN: [&str; 8] = ["billing", "cpu", "energy", "fs/disk", "mem", "node", "pages", "vmem"];

/// Any other TRES has one of these before its name.
const TYPES: [&str; 5] = ["bb/", "fs/", "gres/", "ic/", "license/"];

/// The names that slurmdbd has, in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registered {
    pub qos: BTreeSet<String>,
}

pub(crate) fn is_built_in(tres: &str) -> bool {
    BUILT_IN.iter().any(|it| it.eq_ignore_ascii_case(tres))
}

pub(crate) fn names(list: Option<&str>) -> impl Iterator<Item = String> {
    list.unwrap_or_default().split(',').filter(|it| !it.is_empty()).map(str::to_lowercase)
}

/// Those of `AccountingStorageTRES` that need slurmdbd.
fn tracked(config: &Config) -> Vec<String> {
    names(config.get("AccountingStorageTRES")).filter(|it| !is_built_in(it)).collect()
}

/// The TRES that have a weight and need slurmdbd, each with its key.
fn weighted(config: &Config) -> BTreeSet<(String, &'static str)> {
    let is_basic = config.get("PriorityType").is_some_and(|it| it.ends_with("basic"));
    let priority = config.get("PriorityWeightTRES").filter(|_| !is_basic);
    let billing = config.lines().map(|line| (line.get("TRESBillingWeights"), "TRESBillingWeights"));
    let weights = billing.chain([(priority, "PriorityWeightTRES")]);
    let name = |weight: String| weight.split('=').next().unwrap_or_default().to_owned();
    let named = weights.flat_map(|(list, key)| names(list).map(move |it| (name(it), key)));
    named.filter(|(name, _)| !is_built_in(name)).collect()
}

pub(crate) fn needs_tres(config: &Config) -> bool {
    !tracked(config).is_empty() || !weighted(config).is_empty()
}

/// Whether slurmdbd has to be asked for its names to judge this config.
pub fn needs_registered(config: &Config) -> bool {
    let names_a_qos = |line: &crate::line::Line| {
        ["QOS", "AllowQos", "DenyQos"].iter().any(|key| line.get(key).is_some())
    };
    config.uses_slurmdbd() && (needs_tres(config) || config.lines().any(names_a_qos))
}

/// Why a controller would die of the config's TRES or QOS. Without `registered`, the QOS cannot be told.
pub fn accounting_fault(config: &Config, registered: Option<&Registered>) -> Option<String> {
    let mut tracked = tracked(config);
    if let Some(name) = tracked.iter().find(|it| !TYPES.iter().any(|kind| it.starts_with(kind))) {
        return Some(format!(
            "AccountingStorageTRES has {name}, which is no type of TRES; a GPU is gres/gpu"
        ));
    }
    if let Some(name) = tracked.first().filter(|_| !config.uses_slurmdbd()) {
        return Some(format!("AccountingStorageTRES has {name}, which needs slurmdbd"));
    }
    if tracked.iter().any(|it| it == "gres/gpu") {
        tracked.extend(["gres/gpumem", "gres/gpuutil"].map(str::to_owned));
    }
    // That slurmdbd still has a TRES from an earlier config does not help.
    if let Some((name, key)) =
        weighted(config).into_iter().find(|(name, _)| !tracked.contains(name))
    {
        return Some(format!("{key} has {name}, which is not in AccountingStorageTRES"));
    }

    let none = Registered::default();
    let registered = if config.uses_slurmdbd() { registered? } else { &none };
    let enforce = config.get("AccountingStorageEnforce");
    if !["qos", "all"].iter().any(|option| has_option(enforce, option)) {
        return None;
    }
    config.partition_records().into_iter().find_map(|(partition, record)| {
        let qos = names(record.get("QOS")).find(|it| !registered.qos.contains(it))?;
        Some(format!(
            "partition {partition} has QOS={qos}, which \"sacctmgr show qos\" does not list"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MAIN, Snapshot};

    #[test]
    fn only_what_would_kill_a_controller_is_a_fault() {
        let registered = Registered { qos: ["high".into()].into() };
        let (gpu, enforce) =
            ("AccountingStorageTRES=gres/gpu", "AccountingStorageEnforce=limits,QOS");
        for (lines, fault) in [
            (["AccountingStorageTRES=CPU,gpu", ""], Some("has gpu, which is no type")),
            ([gpu, "PriorityWeightTRES=CPU=1,GRES/gpu=9,gres/gpumem=1"], None),
            (["PriorityWeightTRES=GRES/gpu=9", ""], Some("has gres/gpu, which is not in")),
            (["PriorityWeightTRES=GRES/gpu=9", "PriorityType=priority/basic"], None),
            (["PartitionName=a TRESBillingWeights=\"Mem=1G,GRES/gpu=2\"", gpu], None),
            (
                ["AccountingStorageTRES=gres/gpu:h100", "PriorityWeightTRES=gres/gpumem=1"],
                Some("gpumem"),
            ),
            (["PartitionName=a TRESBillingWeights=GRES/gpu:h100=2", gpu], Some("gres/gpu:h100")),
            (["PartitionName=a QOS=low", ""], None),
            (["PartitionName=a QOS=High", enforce], None),
            (["PartitionName=DEFAULT QOS=low\nPartitionName=a", enforce], Some("a has QOS=low")),
            ([gpu, "AccountingStorageType=accounting_storage/none"], Some("needs slurmdbd")),
        ] {
            let main =
                format!("AccountingStorageType=accounting_storage/slurmdbd\n{}", lines.join("\n"));
            let found = accounting_fault(
                &Config::new(&Snapshot::from_iter([(MAIN, main)])),
                Some(&registered),
            );
            assert_eq!(found.is_some(), fault.is_some(), "{lines:?}: {found:?}");
            assert!(found.unwrap_or_default().contains(fault.unwrap_or_default()), "{lines:?}");
        }
    }
}
