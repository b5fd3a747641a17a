use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::OnceLock;

use crate::keys::Kind;
use crate::line::{self, BOM, Line};
use crate::{MAIN, Snapshot, hostlist};

/// Far deeper than any real config; it only bounds the recursion.
pub const MAX_INCLUDE_DEPTH: usize = 16;

/// What a snapshot means, with its includes followed.
///
/// Reading never fails: whether Slurm accepts the text is for Slurm to say.
#[derive(Clone, Debug, Default)]
pub struct Config {
    /// Each line that says something, with the index in `files` of the file that holds it.
    lines: Vec<(usize, Line)>,
    /// The indices in `lines` of the few that set a value, among thousands that describe nodes.
    settings: Vec<usize>,
    files: Vec<String>,
    missing: Vec<String>,
    commented: Vec<String>,
    with_bom: Option<String>,
    circular: Option<String>,
    too_deep: Option<String>,
    nodes: OnceLock<Vec<Node>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: String,
    pub hostname: Option<String>,
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub name: String,
    /// A host list, which may also hold `ALL` and the names of node sets.
    pub nodes: String,
}

impl Config {
    pub fn new(snapshot: &Snapshot) -> Self {
        Self::starting_at(snapshot, MAIN)
    }

    /// Reads `name` as if it were the main file.
    pub fn starting_at(snapshot: &Snapshot, name: &str) -> Self {
        let mut config = Self::default();
        config.read(snapshot, name, &mut Vec::new());
        config
    }

    fn read(&mut self, snapshot: &Snapshot, name: &str, parents: &mut Vec<String>) {
        if parents.iter().any(|parent| parent == name) {
            self.circular = Some(name.to_owned());
            return;
        }
        if parents.len() > MAX_INCLUDE_DEPTH {
            self.too_deep = Some(name.to_owned());
            return;
        }
        if self.files.iter().any(|file| file == name) {
            return;
        }
        let index = self.files.len();
        self.files.push(name.to_owned());
        let Some(file) = snapshot.files.get(name) else {
            self.missing.push(name.to_owned());
            return;
        };
        if file.bytes.starts_with(BOM) {
            self.with_bom = Some(name.to_owned());
        }
        parents.push(name.to_owned());
        for line in line::lines(&file.bytes) {
            if let Some(path) = line::include(&line.text) {
                let cluster = self.get("ClusterName").unwrap_or_default().to_lowercase();
                let path = path.trim_start_matches("./").replace("%c", &cluster);
                self.read(snapshot, &path, parents);
            } else if !line.text.is_empty() {
                if line.key().is_some() && !line.is_record() {
                    self.settings.push(self.lines.len());
                }
                self.lines.push((index, line));
            } else if let Some(path) = line::include(&line.comment) {
                self.commented.extend(path.split_whitespace().next().map(str::to_owned));
            }
        }
        parents.pop();
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().map(|(_, line)| line)
    }

    /// The lines that set a value, each with the file that holds it.
    pub(crate) fn settings(&self) -> impl DoubleEndedIterator<Item = (&str, &Line)> {
        let lines = self.settings.iter().map(|at| &self.lines[*at]);
        lines.map(|(file, line)| (self.files[*file].as_str(), line))
    }

    /// A setting's value. Letter case does not matter, and the last line wins.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings().rev().find_map(|(_, line)| line.get(key))
    }

    /// By a setting's lower case, how it is spelt and each value that it is given.
    pub(crate) fn values(&self) -> BTreeMap<String, (&str, Vec<&str>)> {
        let mut values = BTreeMap::<_, (_, Vec<_>)>::new();
        for (key, value) in self.settings().flat_map(|(_, line)| line.pairs()) {
            values.entry(key.to_lowercase()).or_insert((key, Vec::new())).1.push(value);
        }
        values
    }

    fn paths(&self, kind: Kind) -> impl Iterator<Item = &str> {
        let pairs = self.settings().flat_map(|(_, line)| line.pairs());
        pairs.filter(move |(key, _)| Kind::of(key) == kind).map(|(_, path)| path)
    }

    /// The programs that the controller runs.
    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.paths(Kind::Program)
    }

    /// The logs that the controller writes.
    pub fn logs(&self) -> impl Iterator<Item = &str> {
        self.paths(Kind::Log)
    }

    pub fn state_dir(&self) -> &str {
        self.get("StateSaveLocation").unwrap_or("/var/spool")
    }

    pub fn slurm_user(&self) -> &str {
        self.get("SlurmUser").unwrap_or("root")
    }

    /// Whether it holds only comments and blank lines.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Every included file as it is named, whether or not it exists.
    pub fn includes(&self) -> &[String] {
        self.files.get(1..).unwrap_or_default()
    }

    pub fn missing_includes(&self) -> &[String] {
        &self.missing
    }

    /// Whether a file of this name is included, by any path.
    pub fn includes_file(&self, name: &str) -> bool {
        self.includes().iter().any(|path| is_named(path, name))
    }

    /// Whether a file of this name is included, or would be but for a `#`.
    pub fn mentions(&self, name: &str) -> bool {
        self.includes_file(name) || self.commented.iter().any(|path| is_named(path, name))
    }

    /// A file that starts with a byte order mark. It is read here, but Slurm refuses it.
    pub fn file_with_bom(&self) -> Option<&str> {
        self.with_bom.as_deref()
    }

    /// A file that includes itself, directly or not.
    pub fn circular_include(&self) -> Option<&str> {
        self.circular.as_deref()
    }

    /// A file that is included more than [`MAX_INCLUDE_DEPTH`] deep, and so was not read.
    pub fn too_deep_include(&self) -> Option<&str> {
        self.too_deep.as_deref()
    }

    pub fn uses_slurmdbd(&self) -> bool {
        let kind = self.get("AccountingStorageType");
        kind.is_some_and(|kind| kind.to_ascii_lowercase().ends_with("slurmdbd"))
    }

    /// Whether a node's line, or one of `DownNodes`, has this `Reason`.
    pub fn gives_reason(&self, reason: &str) -> bool {
        let mut given = self.lines.iter().filter_map(|(_, line)| line.get("Reason"));
        given.any(|text| text.trim_matches('"') == reason)
    }

    /// The controllers' host names, the primary first.
    pub fn controllers(&self) -> Vec<&str> {
        ["SlurmctldHost", "ControlMachine", "BackupController"]
            .into_iter()
            .flat_map(|key| self.settings().filter_map(move |(_, line)| line.defines(key)))
            .filter_map(|host| host.split('(').next())
            .collect()
    }

    /// Thousands of lines are parsed for them, so that is done once.
    pub fn nodes(&self) -> &[Node] {
        self.nodes.get_or_init(|| self.read_nodes())
    }

    fn read_nodes(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for line in self.lines() {
            let Some(names) = line.names("NodeName") else { continue };
            let list = |key| hosts(line.get(key).unwrap_or_default()).into_iter();
            let (mut hostnames, mut addresses) = (list("NodeHostname"), list("NodeAddr"));
            nodes.extend(hosts(names).into_iter().map(|name| Node {
                name,
                hostname: hostnames.next(),
                address: addresses.next(),
            }));
            if nodes.len() > hostlist::MAX_HOSTS {
                break;
            }
        }
        nodes
    }

    pub fn node_names(&self) -> BTreeSet<String> {
        let lists = self.lines().filter_map(|line| line.names("NodeName"));
        lists.flat_map(hosts).take(hostlist::MAX_HOSTS).collect()
    }

    pub fn partitions(&self) -> Vec<Partition> {
        let partition = |line: &Line| {
            let name = line.names("PartitionName")?.to_owned();
            Some(Partition { name, nodes: line.get("Nodes").unwrap_or_default().to_owned() })
        };
        self.lines().filter_map(partition).collect()
    }

    /// What it says outside the file called `except`, without comments and layout.
    pub fn meaning(&self, except: &str) -> Vec<String> {
        self.lines
            .iter()
            .filter(|(file, _)| !is_named(&self.files[*file], except))
            .map(|(_, line)| line::join(line.pairs()))
            .collect()
    }
}

pub(crate) fn is_named(path: &str, name: &str) -> bool {
    Path::new(path).file_name() == Path::new(name).file_name()
}

/// A list that cannot be expanded names nobody here; Slurm reports it when the file is validated.
pub(crate) fn hosts(list: &str) -> Vec<String> {
    hostlist::expand(list).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ACCOUNTING;

    const PLAIN: &str = "ClusterName=ml\nSlurmctldHost=head(10.0.0.1)\nInclude accounting.conf\n\
        PartitionName=dev Nodes=ALL\nNodeName=n[1-2] NodeAddr=10.0.0.[11-12]\n";

    fn read(main: &str) -> Config {
        let accounting = "AccountingStorageType=accounting_storage/slurmdbd";
        Config::new(&Snapshot::from_iter([(MAIN, main), (ACCOUNTING, accounting)]))
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        for text in [
            PLAIN.to_owned(),
            PLAIN.replace('\n', "\r\n"),
            format!("\u{feff}{PLAIN}"),
            PLAIN.to_lowercase(),
            PLAIN.trim_end().to_owned(),
            PLAIN.replace('=', " = ").replace('\n', "\n\t"),
            PLAIN.replace(" NodeAddr", " \\\n NodeAddr").replace("Include ", "INCLUDE\t./"),
        ] {
            let config = read(&text);
            assert_eq!(config.get("ClusterName"), Some("ml"), "{text:?}");
            assert_eq!(config.controllers(), ["head"], "{text:?}");
            assert!(config.uses_slurmdbd(), "{text:?}");
            assert_eq!(config.partitions()[0].name, "dev", "{text:?}");
            assert_eq!(config.nodes()[1].address.as_deref(), Some("10.0.0.12"), "{text:?}");
            assert_eq!(config.file_with_bom().is_some(), text.starts_with('\u{feff}'));
        }
    }

    #[test]
    fn a_commented_include_is_mentioned_but_not_followed() {
        let config = read("#include /opt/slurm/etc/accounting.conf (crashes)");
        assert!(config.mentions(ACCOUNTING));
        assert!(!config.includes_file(ACCOUNTING) && !config.uses_slurmdbd());
        assert!(!read("# ACCOUNTING").mentions(ACCOUNTING));
    }

    #[test]
    fn missing_and_circular_includes_are_named() {
        assert_eq!(read("ClusterName=ML\nInclude %c.conf").missing_includes(), ["ml.conf"]);
        assert_eq!(read("Include slurm.conf").circular_include(), Some(MAIN));
        let chain = (1..99).map(|n| (n.to_string(), format!("Include {}", n + 1)));
        let deep = Config::starting_at(&Snapshot::from_iter(chain), "1");
        assert_eq!((deep.too_deep_include(), deep.circular_include()), (Some("18"), None));
    }
}
