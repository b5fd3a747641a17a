//! Writes the man pages and completions for a package whose binary cannot run on this machine.

use anyhow::Context;

fn main() -> anyhow::Result<()> {
    headwarden_cli::write_manuals(
        std::env::args_os().nth(1).context("usage: manuals DIR")?.as_ref(),
    )
}
