use crate::{Config, Snapshot};

pub const TOPOLOGY_FILES: [&str; 2] = ["topology.conf", "topology.yaml"];

/// Why a controller that loads these files would refuse jobs or die, if their topology is broken.
pub fn topology_fault(config: &Config, snapshot: &Snapshot) -> Option<&'static str> {
    let [conf, yaml] = TOPOLOGY_FILES;
    // From Slurm 25.05, the YAML file takes the place of the plugin and its file.
    if snapshot.files.contains_key(yaml) {
        let text = String::from_utf8_lossy(snapshot.bytes(yaml));
        let settings = text.lines().filter_map(|line| line.split('#').next());
        let words: Vec<_> = settings
            .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"':,{}[]".contains(c)))
            .filter(|word| !word.is_empty())
            .collect();
        let mut wanted = config.lines().filter_map(|line| line.get("Topology"));
        return wanted
            .any(|name| !words.contains(&name.split(':').next().unwrap_or(name)))
            .then_some("slurm.conf names a topology that topology.yaml does not have");
    }
    let record = match config.get("TopologyPlugin")?.to_lowercase().rsplit('/').next()? {
        "tree" => "SwitchName",
        "block" => "BlockName",
        _ => return None,
    };
    if !snapshot.files.contains_key(conf) {
        return Some("TopologyPlugin needs topology.conf, which is missing");
    }
    let is_empty = Config::starting_at(snapshot, conf).get(record).is_none();
    (is_empty && !config.node_names().is_empty()).then_some("topology.conf has no switch or block")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MAIN;

    #[test]
    fn only_a_topology_that_is_asked_for_and_absent_is_broken() {
        let (tree, named) = ("TopologyPlugin=topology/tree", "PartitionName=p Topology=tree");
        for (main, file, text, is_broken) in [
            ("", "gres.conf", "", false),
            (tree, "gres.conf", "", true),
            (tree, "topology.conf", "# none yet", true),
            (tree, "topology.conf", "switchname=s Nodes=n1", false),
            (tree, "topology.yaml", "[]", false),
            (named, "topology.yaml", "[] # tree", true),
            (named, "topology.yaml", "- topology: \"tree\"\r\n", false),
        ] {
            let main = format!("NodeName=n1\n{main}");
            let snapshot = Snapshot::from_iter([(MAIN, &*main), (file, text)]);
            let fault = topology_fault(&Config::new(&snapshot), &snapshot);
            assert_eq!(fault.is_some(), is_broken, "{main} with {file} as {text}");
        }
    }
}
