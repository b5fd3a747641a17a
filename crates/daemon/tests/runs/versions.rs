//! The config history holds every change that was made, and no other.

use headwarden_model::VersionId;
use headwarden_store::Window;
use headwarden_wire::{Audience, ConfChange};

use crate::rig::{Rig, until};

/// Oldest first.
fn changes(rig: &Rig, audience: Audience) -> Vec<ConfChange> {
    rig.call(async |daemon| {
        let rows = daemon.store().changes(Window::newest(100)).await.expect("the changes");
        rows.into_iter().rev().map(|row| daemon.queries.show_change(row, audience)).collect()
    })
}

fn changed_lines(diff: &str) -> String {
    let is_changed = |line: &&str| line.starts_with("+#") || line.starts_with("-#");
    diff.lines().filter(is_changed).map(|line| format!(" {line}")).collect()
}

/// Such as `edited 1>2 -#A +#B`.
fn story(rig: &Rig) -> Vec<String> {
    let tell = |ConfChange { kind, previous, version, diff, .. }| {
        let lines = changed_lines(&diff.unwrap_or_default());
        format!("{kind} {}>{}{lines}", previous.unwrap_or_default(), version.id)
    };
    changes(rig, Audience::Trusted).into_iter().map(tell).collect()
}

/// What `conf diff` shows with no first version.
fn default_diff(rig: &Rig, to: Option<i64>) -> String {
    let found = rig.call(async |daemon| {
        let (from, to) = daemon.queries.versions_to_compare(None, to.map(VersionId)).await?;
        daemon.queries.conf_diff(from, to).await
    });
    let found = found.expect("a diff");
    format!("{}>{}{}", found.from, found.to, changed_lines(&found.diff))
}

/// A head whose slurm.conf ends with a comment that tells its versions apart. The first is `#A`.
struct Editor {
    rig: Rig,
    text: String,
}

impl Editor {
    fn new() -> Self {
        let mut rig = Rig::unstarted(3, "runbooks.restore-slurm-conf.mode = 'off'");
        let text = rig.conf().expect("slurm.conf");
        rig.head.edit_conf(|text| text + "\n#A\n").expect("the edit");
        rig.head.reconfigure();
        rig.start();
        let editor = Self { rig, text };
        editor.until_baseline("1");
        editor
    }

    /// Returns once the history has one more entry.
    fn change(&self, act: impl FnOnce() -> std::io::Result<()>) {
        let before = story(&self.rig).len();
        act().expect("the change");
        until("the change", || (story(&self.rig).len() > before).then_some(()));
        self.rig.let_it_poll();
    }

    fn save(&self, mark: &str) {
        self.change(|| {
            std::fs::write(self.rig.head.slurm_conf(), format!("{}\n#{mark}\n", self.text))
        });
    }

    fn delete(&self) {
        self.change(|| std::fs::remove_file(self.rig.head.slurm_conf()));
    }

    fn until_baseline(&self, id: &str) {
        let is_it =
            |it: &ConfChange| it.version.id == id && it.version.baseline && it.version.running;
        until("the baseline", || changes(&self.rig, Audience::Trusted).into_iter().find(is_it));
    }
}

#[test]
fn a_return_is_an_entry_and_the_next_edit_is_against_what_was_returned_to() {
    let editor = Editor::new();
    let rig = &editor.rig;
    editor.save("B");
    rig.head.reconfigure();
    editor.until_baseline("2");
    editor.save("A");
    assert_eq!(default_diff(rig, None), "2>1 -#B +#A");
    editor.save("C");

    assert_eq!(
        story(rig),
        ["found >1", "edited 1>2 -#A +#B", "returned 2>1 -#B +#A", "edited 1>3 -#A +#C"]
    );
    // The baseline is B, but nobody edited B into C.
    assert_eq!(default_diff(rig, None), "1>3 -#A +#C");
    assert_eq!(default_diff(rig, Some(2)), "1>2 -#A +#B");
    assert!(changes(rig, Audience::Anonymous).iter().all(|change| change.diff.is_none()));
}

#[test]
fn the_default_diff_holds_every_edit_since_the_baseline() {
    let editor = Editor::new();
    editor.save("B");
    editor.save("C");
    assert_eq!(default_diff(&editor.rig, None), "1>3 -#A +#C");
    editor.rig.head.reconfigure();
    editor.until_baseline("3");
    assert_eq!(default_diff(&editor.rig, None), "2>3 -#B +#C");
    assert_eq!(default_diff(&editor.rig, Some(1)), "1>1");
}

#[test]
fn deletions_and_restores_are_entries_once_each_even_across_restarts() {
    let mut editor = Editor::new();
    editor.delete();
    editor.rig.restart();
    editor.rig.incident("slurm-conf-deleted");
    editor.save("A");
    editor.rig.restart();
    editor.rig.let_it_poll();
    editor.delete();
    editor.save("B");

    assert_eq!(
        story(&editor.rig),
        ["found >1", "deleted >1", "restored 1>1", "deleted >1", "restored 1>2 -#A +#B"]
    );
    let changes = changes(&editor.rig, Audience::Trusted);
    let baselines = changes.iter().filter(|change| change.version.baseline);
    assert_eq!(Vec::from_iter(baselines.map(|change| &change.change)), ["3"]);
}

#[test]
fn a_damaged_version_that_is_still_on_disk_is_mended_at_the_start() {
    let mut editor = Editor::new();
    editor.rig.crash();
    editor.rig.sql("UPDATE conf_blobs SET bytes = x'00'");
    editor.rig.start();
    editor.until_baseline("1");
    assert_eq!(story(&editor.rig), ["found >1"]);
    assert_eq!(default_diff(&editor.rig, None), "1>1");
}
