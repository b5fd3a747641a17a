use headwarden_wire::{Backup, Bundle};

use super::text::block;

pub fn backup(backup: &Backup, verb: &str) -> String {
    let Backup { file, cluster, made_at, replaced } = backup;
    let mut text =
        format!("{verb} {}: the history of {cluster} as of {made_at:.0}.", file.display());
    if let Some(path) = replaced {
        text += &format!("\nThe history from before is kept as {}.", path.display());
    }
    block("", &text)
}

pub fn bundle(bundle: &Bundle) -> String {
    let mut text = format!("Wrote {}, with {} files.\n", bundle.file.display(), bundle.files.len());
    text.extend((!bundle.left_out.is_empty()).then_some("Left out:\n"));
    text.extend(bundle.left_out.iter().map(|(name, why)| format!("  {name}: {why}\n")));
    text += "Secrets are hidden as far as they can be told. Look through it before you send it.";
    block("", &text)
}
