//! Units that delete slurm.conf, as HyperPod's slurmd does before it starts.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use headwarden_model::host::{Hazard, Service, disarming_drop_in};
use headwarden_model::{Captured, Fault};

use crate::systemd::property;
use crate::{Command, Runner, UnitNames, text, transient};

const TIMEOUT: Duration = Duration::from_secs(20);

const PROPERTIES: &str = "--property=Id,LoadState,ActiveState,DropInPaths,\
    ExecCondition,ExecStartPre,ExecStart,ExecStartPost,ExecStop,ExecStopPost";

/// Masking fails for a unit whose file is in /etc, and a condition would skip a start in silence.
const DROP_IN: &str = "# Starting this unit here deletes slurm.conf.\n\
    # To allow that again, delete this file and run: systemctl daemon-reload\n\
    [Unit]\nAssertPathExists=/nonexistent/this-unit-deletes-slurm.conf\n";

/// A template is shown through an instance of it.
const ANY_INSTANCE: &str = "@headwarden.";

const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// One paragraph for each service, with its drop-ins applied.
pub(crate) async fn show_services(runner: &dyn Runner) -> Result<String, Fault> {
    let list = ["list-unit-files", "--type=service", "--no-legend", "--plain"];
    let listed = runner
        .run(Command::new("systemctl", list, TIMEOUT))
        .await?
        .checked("systemctl list-unit-files")?;
    let names = listed.lines().filter_map(|line| line.split_whitespace().next());
    let names = names.map(|name| name.replace("@.", ANY_INSTANCE));
    let args = ["show", PROPERTIES, "--"].map(str::to_owned).into_iter().chain(names);
    runner.run(Command::new("systemctl", args, TIMEOUT)).await?.checked("systemctl show")
}

/// Blocks, since it reads the scripts that units run before they start.
pub(crate) fn find(shown: &str, slurm_conf: &Path, names: &UnitNames) -> Vec<Hazard> {
    // The head cannot do without these, and one that deletes the file means to write it anew.
    let needed = names
        .iter()
        .filter(|(service, _)| **service != Service::Slurmd)
        .flat_map(|(_, names)| names);
    let needed: Vec<_> = needed.map(|name| name.trim_end_matches(".service")).collect();
    let mut hazards: Vec<_> =
        shown.split("\n\n").filter_map(|unit| hazard(unit, slurm_conf)).collect();
    hazards.retain(|hazard| !needed.contains(&hazard.unit.trim_end_matches(".service")));
    // An alias is shown as the unit that it names.
    hazards.sort_by(|a, b| a.unit.cmp(&b.unit));
    hazards.dedup();
    hazards
}

fn hazard(paragraph: &str, slurm_conf: &Path) -> Option<Hazard> {
    let field = |name| property(paragraph, name).unwrap_or_default();
    let deleting: Vec<_> = paragraph
        .lines()
        .filter_map(|line| line.split_once('='))
        .filter_map(|(key, value)| {
            Some((key, value.split_once("argv[]=")?.1.split(" ; ignore_errors=").next()?))
        })
        .filter(|(key, argv)| {
            deletes(argv, slurm_conf)
                || (*key == "ExecStartPre" && script_deletes(argv, slurm_conf))
        })
        .collect();
    let (_, command) = deleting.first().filter(|_| field("LoadState") == "loaded")?;
    let unit = field("Id").replace(ANY_INSTANCE, "@.");
    Some(Hazard {
        is_disarmed: field("DropInPaths").split(' ').any(|path| path == disarming_drop_in(&unit)),
        is_active: !matches!(field("ActiveState"), "inactive" | "failed"),
        on_stop: deleting.iter().any(|(key, _)| key.starts_with("ExecStop")),
        command: Captured::new(command),
        unit,
    })
}

fn script_deletes(argv: &str, slurm_conf: &Path) -> bool {
    let read = |path: &str| {
        let mut script = String::new();
        text::open(Path::new(path))
            .ok()?
            .0
            .take(MAX_SCRIPT_BYTES)
            .read_to_string(&mut script)
            .ok()?;
        Some(script)
    };
    // The script is the program, or the first argument of a shell.
    let paths = argv.split(' ').take(2).filter(|word| word.starts_with('/'));
    paths.filter_map(read).any(|script| deletes(&script, slurm_conf))
}

fn deletes(script: &str, slurm_conf: &Path) -> bool {
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split([';', '&', '|'])).any(|command| {
        let mut words = command.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        let is_removal =
            |word: &str| matches!(word.rsplit('/').next(), Some("rm" | "unlink" | "shred"));
        words.any(is_removal) && words.any(|word| covers(word, slurm_conf))
    })
}

/// Whether removing `operand` removes the file, by whatever path or trailing pattern it is named.
fn covers(operand: &str, slurm_conf: &Path) -> bool {
    let operand = Path::new(operand);
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (pattern, file) = (name(operand), name(slurm_conf));
    let is_named = match pattern.split_once('*') {
        Some((start, end)) => file.starts_with(start) && file.ends_with(end),
        None => pattern == file,
    };
    let real_dir = |path: &Path| path.parent()?.canonicalize().ok();
    // A variable hides the directory, and the name alone must tell.
    let is_hidden = operand.to_string_lossy().contains('$') && pattern == file;
    is_hidden
        || (is_named && real_dir(operand).is_some_and(|dir| Some(dir) == real_dir(slurm_conf)))
}

pub(crate) async fn disarm(runner: &dyn Runner, unit: &str) -> Result<(), Fault> {
    let argv = ["install", "-D", "-m", "644", "/dev/stdin", &disarming_drop_in(unit)];
    let write =
        Command { input: DROP_IN, ..transient::command("headwarden-disarm", &argv, TIMEOUT) };
    runner.run(write).await?.checked("writing the drop-in")?;
    runner
        .run(Command::new("systemctl", ["daemon-reload"], TIMEOUT))
        .await?
        .checked("systemctl daemon-reload")
        .map(drop)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_unit_is_found_by_what_it_does_and_not_by_its_name() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().display();
        fs::create_dir(dir.path().join("etc")).unwrap();
        std::os::unix::fs::symlink("etc", dir.path().join("link")).unwrap();
        fs::write(
            dir.path().join("pre.sh"),
            format!("#!/bin/sh\nrm -f \"{root}/etc/slurm.conf\"\n"),
        )
        .unwrap();
        fs::write(dir.path().join("kind.sh"), format!("# rm {root}/etc/slurm.conf\n")).unwrap();
        for (name, argv, is_hazard) in [
            ("any", "/bin/rm -f ROOT/etc/slurm.conf", true),
            ("any", "/bin/sh -c test -e x && rm ROOT/link/*.conf", true),
            ("any", "/bin/bash ROOT/pre.sh", true),
            ("any", "/bin/rm ${ETC}/slurm.conf", true),
            ("any", "ROOT/kind.sh", false),
            ("any", "/bin/rm ROOT/etc/slurm.conf.tmp ROOT/slurm.conf", false),
            ("any", "/bin/sh -c rm x; cat ROOT/etc/slurm.conf", false),
            ("slurmctld", "/bin/rm ROOT/etc/slurm.conf", false),
        ] {
            let argv = argv.replace("ROOT", &root.to_string());
            let shown = format!(
                "ExecStartPre={{ path=x ; argv[]={argv} ; ignore_errors=no }}\nId={name}.service\nLoadState=loaded\n"
            );
            let found =
                find(&shown, &dir.path().join("etc/slurm.conf"), &crate::default_unit_names());
            assert_eq!(found.len(), usize::from(is_hazard), "{name}: {argv}");
        }
    }
}
