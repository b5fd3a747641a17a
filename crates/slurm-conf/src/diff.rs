use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Duration;

use similar::TextDiff;

use crate::Snapshot;

/// Past this the diff is still right, only longer than it need be.
const PATIENCE: Duration = Duration::from_secs(1);

/// A unified diff of every file that differs; empty if none does.
pub fn diff(old: &Snapshot, new: &Snapshot) -> String {
    let names: BTreeSet<_> = old.files.keys().chain(new.files.keys()).collect();
    let mut out = String::new();
    for name in names {
        if let (Some(a), Some(b)) = (old.files.get(name), new.files.get(name)) {
            let [a, b] = [a, b].map(|f| format!("mode {:o}, owner {}:{}", f.mode, f.uid, f.gid));
            if a != b {
                let _ = writeln!(out, "{name}: {a} became {b}");
            }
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
}
