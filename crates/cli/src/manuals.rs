//! Man pages and shell completions, from the arguments themselves.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::{Cli, Output};

const NAME: &str = "headwarden";

fn script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::documented(), NAME, &mut script);
    script
}

pub fn completions(shell: Shell) -> Result<ExitCode> {
    Output::new(false).write(&String::from_utf8_lossy(&script(shell))).map(|_| ExitCode::SUCCESS)
}

/// Lays them out in `share` as in /usr/share.
pub fn write_manuals(share: &Path) -> Result<()> {
    let write = || -> std::io::Result<()> {
        for (shell, dir, name) in [
            (Shell::Bash, "bash-completion/completions", NAME),
            (Shell::Zsh, "zsh/vendor-completions", "_headwarden"),
            (Shell::Fish, "fish/vendor_completions.d", "headwarden.fish"),
        ] {
            std::fs::create_dir_all(share.join(dir))?;
            std::fs::write(share.join(dir).join(name), script(shell))?;
        }
        std::fs::create_dir_all(share.join("man/man1"))?;
        clap_mangen::generate_to(Cli::documented(), share.join("man/man1"))
    };
    write().with_context(|| format!("cannot write to {}", share.display()))
}
