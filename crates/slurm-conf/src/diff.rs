use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use similar::TextDiff;

use crate::{File, Snapshot};

/// Past this the diff is still right, only longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

/// A unified diff of every file that differs; empty if none does.
pub fn diff(old: &Snapshot, new: &Snapshot) -> String {
    let names: BTreeSet<_> = old.files.keys().chain(new.files.keys()).collect();
    let mut out = String::new();
    for name in names {
        for note in notes(old.files.get(name), new.files.get(name)) {
            let _ = writeln!(out, "{name}: {note}");
        }
        let [before, after] = [old, new].map(|side| String::from_utf8_lossy(side.bytes(name)));
        let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&*before, &*after);
        let _ = write!(
            out,
            "{}",
            lines.unified_diff().header(&format!("a/{name}"), &format!("b/{name}"))
        );
    }
    out
}

/// What changed that the file's lines do not show.
fn notes(old: Option<&File>, new: Option<&File>) -> Vec<String> {
    let access = |file: &File| format!("mode {:o}, owner {}:{}", file.mode, file.uid, file.gid);
    let nature = |file: &File| match &file.link {
        Some(target) => format!("a link to {}", target.display()),
        None => "a plain file".to_owned(),
    };
    match (old, new) {
        (Some(old), Some(new)) => [(access(old), access(new)), (nature(old), nature(new))]
            .into_iter()
            .filter(|(before, after)| before != after)
            .map(|(before, after)| format!("{before} became {after}"))
            .collect(),
        (None, _) => vec!["added".to_owned()],
        (_, None) => vec!["removed".to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_that_differ_are_shown() {
        let old = Snapshot::from_iter([("same.conf", "A=1\n"), ("slurm.conf", "B=1\n")]);
        let new = old.with("slurm.conf", b"B=2\n".into());
        assert_eq!(
            diff(&old, &new),
            "--- a/slurm.conf\n+++ b/slurm.conf\n@@ -1 +1 @@\n-B=1\n+B=2\n"
        );
        assert_eq!(diff(&old, &old), "");
    }

    #[test]
    fn a_change_that_touches_no_line_is_shown_too() {
        let old = Snapshot::from_iter([("a.conf", ""), ("slurm.conf", "B=1\n")]);
        let mut new = Snapshot::from_iter([("b.conf", ""), ("slurm.conf", "B=1\n")]);
        new.files.get_mut("slurm.conf").unwrap().link = Some("/fsx/x".into());
        assert_eq!(
            diff(&old, &new),
            "a.conf: removed\nb.conf: added\nslurm.conf: a plain file became a link to /fsx/x\n"
        );
    }
}
