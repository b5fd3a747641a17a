//! The edits of partitions that end no job, and keep new ones from starting.

use crate::Config;
use crate::records::Record;

const LISTS: [&str; 5] = ["AllowGroups", "AllowAccounts", "AllowQos", "DenyAccounts", "DenyQos"];

/// One sentence for each way in which `new` takes fewer jobs than `old`.
pub fn closures(old: &Config, new: &Config) -> Vec<String> {
    let (old, new) = (old.partition_records(), new.partition_records());
    let is = |record: &Record, key, value| record.get(key).map(|it| it.eq_ignore_ascii_case(value));
    let is_up = |record: &Record| is(record, "State", "up").unwrap_or(true);
    let is_default = |record: &Record| is(record, "Default", "yes").unwrap_or(false);
    let has_nodes = |record: &Record| {
        record.get("Nodes").is_some_and(|it| !it.trim_matches(['"', ' ']).is_empty())
    };

    let mut found = Vec::new();
    for (name, before) in &old {
        let Some(after) = new.get(name) else { continue };
        if is_up(before) && !is_up(after) {
            found.push(format!("partition {name} would not be UP"));
        }
        if has_nodes(before) && !has_nodes(after) {
            found.push(format!("partition {name} would have no nodes"));
        }
        let is_narrowed = |key: &&str| {
            after.get(key) != before.get(key)
                && after.get(key).is_some_and(|it| !it.eq_ignore_ascii_case("all"))
        };
        let narrowed = LISTS.into_iter().filter(is_narrowed);
        found.extend(narrowed.map(|key| format!("partition {name} would have another {key}")));
    }
    if old.values().any(|it| is_default(it)) && !new.values().any(|it| is_default(it)) {
        found.push("no partition would be the default".to_owned());
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MAIN, Snapshot};

    #[test]
    fn an_edit_that_turns_jobs_away_is_named() {
        let loaded = "PartitionName=dev Nodes=ALL Default=YES State=UP";
        let config = |text: &str| Config::new(&Snapshot::from_iter([(MAIN, text)]));
        for (from, to, expected) in [
            ("State=UP", "state=up MaxTime=5 AllowGroups=ALL", ""),
            ("State=UP", "State=DOWN", "partition dev would not be UP"),
            ("Nodes=ALL", "Nodes=\"\"", "partition dev would have no nodes"),
            ("State=UP", "AllowGroups=ml", "partition dev would have another AllowGroups"),
            ("Default=YES", "", "no partition would be the default"),
        ] {
            let found = closures(&config(loaded), &config(&loaded.replace(from, to)));
            assert_eq!(found.concat(), expected);
        }
    }
}
