//! Edits that leave every other byte of the file as it was.

use std::collections::BTreeSet;

use crate::config::{hosts, is_named};
use crate::line::{self, Line};
use crate::{Config, MAIN, Partition, Snapshot, hostlist};

/// `file` with one `Include name`, where `like` has it if that place can still be found.
///
/// The place matters, since the last value of a key wins.
pub fn with_include(file: &[u8], name: &str, like: &[u8]) -> Vec<u8> {
    let is_the_include =
        |line: &Line| line::include(&line.text).is_some_and(|path| is_named(path, name));
    let lines = line::lines(file);
    if lines.iter().any(is_the_include) {
        return file.to_vec();
    }

    let model = line::lines(like);
    let position = model.iter().position(is_the_include);
    // Its old spelling is kept, but not an old path, which may lead to another file.
    let old = position.map(|at| &model[at].text).filter(|text| line::include(text) == Some(name));
    let text = old.cloned().unwrap_or_else(|| format!("Include {name}"));
    let is_blank = |line: &Line| line.text.is_empty() && line.comment.is_empty();
    let before = &model[..position.unwrap_or(0)];
    let after_same_neighbour = before.iter().rposition(|line| !is_blank(line)).and_then(|anchor| {
        let same = |line: &Line| {
            (&line.text, &line.comment) == (&before[anchor].text, &before[anchor].comment)
        };
        let found = lines.iter().position(same)?;
        let gap = lines[found + 1..]
            .iter()
            .take(before.len() - anchor - 1)
            .take_while(|line| is_blank(line));
        Some(&lines[found + gap.count()])
    });
    let under_heading =
        || lines.iter().find(|line| line.text.is_empty() && line.comment == "ACCOUNTING");
    let at = after_same_neighbour.or_else(under_heading).map_or(file.len(), |line| line.span.end);

    let mut out = Output::like(file);
    out.raw(&file[..at]);
    out.line(&text);
    out.raw(&file[at..]);
    out.bytes
}

/// The slurm.conf of `settings` with its node lines replaced by those of `generated`, the cluster agent's file.
///
/// Partitions follow: the agent's new ones are added, lists that the agent writes are taken
/// from it, and nodes that no longer exist leave the operator's lists.
pub fn with_nodes_from(settings: &Snapshot, generated: &[u8]) -> Vec<u8> {
    merge(settings.bytes(MAIN), generated, &Config::new(settings).partitions())
}

/// `defined` has the partitions of the files that `settings` includes, too.
fn merge(settings: &[u8], generated: &[u8], defined: &[Partition]) -> Vec<u8> {
    let (ours, theirs) = (line::lines(settings), line::lines(generated));
    let names = |lines: &[Line]| -> BTreeSet<String> {
        lines.iter().filter_map(|line| line.names("NodeName")).flat_map(hosts).collect()
    };
    let gone = &names(&ours) - &names(&theirs);

    let mut out = Output::like(settings);
    let mut node_lines = Some(theirs.iter().filter(|line| line.defines("NodeName").is_some()));
    for line in &ours {
        if line.names("NodeName").is_some() {
            node_lines.take().into_iter().flatten().for_each(|node| out.line(&node.text));
        } else if let Some(list) = updated_members(line, &theirs, &gone) {
            let is_members = |key: &str| key.eq_ignore_ascii_case("Nodes");
            out.line(&line::join(
                line.pairs().map(|(k, v)| (k, if is_members(k) { &*list } else { v })),
            ));
        } else {
            out.raw(&settings[line.span.clone()]);
        }
    }
    node_lines.into_iter().flatten().for_each(|node| out.line(&node.text));

    for line in &theirs {
        if line.names("PartitionName").is_some_and(|name| defined.iter().all(|it| it.name != name))
        {
            // The default partition is the operator's choice.
            out.line(&line::join(
                line.pairs().filter(|(key, _)| !key.eq_ignore_ascii_case("Default")),
            ));
        }
    }
    out.bytes
}

/// A forecast of [`with_nodes_from`] before the agent has written: lines for addresses that are
/// not `known` go, and each `required` address that has no line gets a bare one.
pub fn with_addresses(
    settings: &[u8],
    known: &BTreeSet<&str>,
    required: &BTreeSet<&str>,
) -> Vec<u8> {
    let mut generated = Output::like(b"");
    let mut absent = required.clone();
    for line in line::lines(settings).iter().filter(|line| line.names("NodeName").is_some()) {
        let addresses = hosts(line.get("NodeAddr").unwrap_or_default());
        if addresses.iter().all(|address| known.contains(address.as_str())) {
            generated.line(&line.text);
            for address in &addresses {
                absent.remove(address.as_str());
            }
        }
    }
    for address in absent {
        generated.line(&format!("NodeName=ip-{} NodeAddr={address}", address.replace('.', "-")));
    }
    merge(settings, &generated.bytes, &[])
}

fn partition<'a>(lines: &'a [Line], name: &str) -> Option<&'a Line> {
    lines.iter().find(|line| line.names("PartitionName") == Some(name))
}

/// The new `Nodes=` of a partition or node set, if it needs one.
fn updated_members(line: &Line, theirs: &[Line], gone: &BTreeSet<String>) -> Option<String> {
    let is_list = |list: &&str| !list.eq_ignore_ascii_case("ALL");
    let old = hosts(line.get("Nodes").filter(is_list)?);
    let agents = line.names("PartitionName").and_then(|name| partition(theirs, name)?.get("Nodes"));
    let new = match agents.filter(is_list) {
        Some(list) => hosts(list),
        None => old.iter().filter(|node| !gone.contains(*node)).cloned().collect(),
    };
    (new != old).then(|| hostlist::compress(new))
}

/// A file being written, in the line ending of the one it came from.
struct Output {
    bytes: Vec<u8>,
    ending: &'static [u8],
}

impl Output {
    fn like(file: &[u8]) -> Self {
        let crlf = file.windows(2).any(|pair| pair == b"\r\n");
        Self { bytes: Vec::new(), ending: if crlf { b"\r\n" } else { b"\n" } }
    }

    fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    fn line(&mut self, text: &str) {
        // HyperPod's file has no final newline, and a bare append would corrupt its last node.
        if self.bytes.last().is_some_and(|&last| last != b'\n') {
            self.raw(self.ending);
        }
        if line::ends_open(&self.bytes) {
            self.raw(self.ending);
        }
        self.raw(text.as_bytes());
        self.raw(self.ending);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ACCOUNTING;

    fn included(file: &str, like: &str) -> String {
        String::from_utf8(with_include(file.as_bytes(), ACCOUNTING, like.as_bytes())).unwrap()
    }

    #[test]
    fn the_include_returns_to_where_it_was() {
        for whole in [
            "A=1\n# ACCOUNTING\nInclude accounting.conf\n\nNodeName=n1",
            "A=1\r\n\r\ninclude  accounting.conf\r\n\r\nB=2",
        ] {
            let without: String =
                whole.split_inclusive('\n').filter(|l| !l.contains("nclude")).collect();
            assert_eq!(included(&without, whole), whole);
        }
    }

    #[test]
    fn the_include_is_added_once_and_on_a_line_of_its_own() {
        let once = included("NodeName=n1", "");
        assert_eq!(once, "NodeName=n1\nInclude accounting.conf\n");
        assert_eq!(included(&once, ""), once);
        assert_eq!(
            included("NodeName=n1", "NodeName=n1\nInclude /etc/slurm/accounting.conf"),
            once
        );
    }

    #[test]
    fn a_partition_that_was_moved_to_an_include_is_not_defined_again() {
        let files = [(MAIN, "Include p.conf\n"), ("p.conf", "PartitionName=dev Nodes=ALL")];
        let merged = with_nodes_from(&files.into_iter().collect(), b"PartitionName=dev Nodes=ALL");
        assert_eq!(merged, b"Include p.conf\n");
    }

    #[test]
    fn new_node_lines_keep_the_operators_settings() {
        let baseline = "Prolog=/p # ours\nPartitionName=dev Nodes=ALL Default=YES\n\
            PartitionName=ops Nodes=n[1-2] MaxTime=10\nPartitionName=g5 Nodes=n[1-2] Priority=2\n\
            NodeName=n1 CPUs=1\nNodeName=n2 CPUs=1";
        let agent = "PartitionName=g5 Nodes=n2,n3\nPartitionName=p5 Nodes=n4 Default=YES\n\
            NodeName=n[2-3] CPUs=1\nNodeName=n4 CPUs=8";
        let merged = with_nodes_from(&Snapshot::from_iter([(MAIN, baseline)]), agent.as_bytes());
        assert_eq!(
            String::from_utf8(merged).unwrap(),
            "Prolog=/p # ours\nPartitionName=dev Nodes=ALL Default=YES\n\
             PartitionName=ops Nodes=n2 MaxTime=10\nPartitionName=g5 Nodes=n[2-3] Priority=2\n\
             NodeName=n[2-3] CPUs=1\nNodeName=n4 CPUs=8\nPartitionName=p5 Nodes=n4\n"
        );
    }
}
