//! Which files a site's command would have root run.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::text::open;
use crate::trusted::require_whole_path;

/// Each of these runs the file that its first operand names.
const LAUNCHERS: [&str; 15] = [
    "sh", "bash", "dash", "ksh", "zsh", "source", "python", "perl", "ruby", "node", "env", "nice",
    "nohup", "setsid", "timeout",
];

/// Where systemd has a unit look for a program that is named without its path.
const PATH: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// Linux reads no more of a `#!` line, and follows no more of them.
const SHEBANG_BYTES: u64 = 256;
const MAX_INTERPRETERS: u32 = 5;

/// The command's program, and what each launcher among its words launches.
pub fn run_by(argv: &[&str]) -> Vec<PathBuf> {
    let (mut found, mut is_awaited) = (Vec::new(), true);
    for (index, word) in argv.iter().enumerate() {
        let option = index.checked_sub(1).map(|at| argv[at]).filter(|it| it.starts_with('-'));
        // As in `sh -c TEXT` or `bash -ec TEXT`.
        if is_awaited && option.is_some_and(|it| !it.starts_with("--") && it.ends_with('c')) {
            let commands = word.split(is_separator);
            found.extend(commands.flat_map(|it| run_by(&Vec::from_iter(it.split_whitespace()))));
            break;
        }
        let is_path = word.contains('/') && !word.contains('=');
        if is_path && (is_awaited || is_launcher(word)) {
            // A unit starts in the root directory.
            found.push(Path::new("/").join(word));
        }
        // A plain word after an option may be its value, as in `-o pipefail`. After `-m` it is what runs.
        let is_preamble = word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || word.contains('=')
            || option.is_some_and(|it| it != "-m");
        is_awaited = is_launcher(word) || (is_awaited && is_preamble && !is_path);
    }
    found
}

/// Every file that an argument could name. A program such as `srun` or `flock` may run any of them.
pub fn named_by(argv: &[&str]) -> BTreeSet<PathBuf> {
    let ends_a_word = |c: char| c.is_whitespace() || is_separator(c) || "=\"'".contains(c);
    let words = argv.iter().skip(1).flat_map(|argument| argument.split(ends_a_word));
    let places = |word: &str| {
        let dirs = if word.contains('/') { &["/"][..] } else { &PATH };
        Vec::from_iter(dirs.iter().map(|dir| Path::new(dir).join(word)))
    };
    words.filter(|word| !word.is_empty() && !word.starts_with('-')).flat_map(places).collect()
}

fn is_separator(c: char) -> bool {
    ";&|\n".contains(c)
}

fn is_launcher(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    name == "."
        || LAUNCHERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.mode() & 0o111 != 0)
}

/// Only root can change or replace this program, or the interpreter that its `#!` line names.
pub(crate) fn require_roots(program: &Path) -> io::Result<()> {
    require_with_interpreters(program, MAX_INTERPRETERS)
}

fn require_with_interpreters(program: &Path, depth: u32) -> io::Result<()> {
    require_whole_path(program)?;
    let mut start = Vec::new();
    if let Ok((file, _)) = open(program) {
        file.take(SHEBANG_BYTES).read_to_end(&mut start)?;
    }
    let start = String::from_utf8_lossy(&start);
    let shebang = start.strip_prefix("#!").and_then(|rest| rest.lines().next());
    let Some(line) = shebang.filter(|_| depth > 0) else { return Ok(()) };
    let interpreters = run_by(&Vec::from_iter(line.split_whitespace()));
    interpreters.into_iter().try_for_each(|it| require_with_interpreters(&it, depth - 1))
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_launchers_script_is_run_and_other_arguments_are_not() {
        for (argv, expected) in [
            (&["/bin/rm", "/data"][..], &["/bin/rm"][..]),
            (&["/bin/bash", "-e", "/a.sh", "/data"], &["/bin/bash", "/a.sh"]),
            (&["/bin/env", "A=/b", "python3.12", "-u", "/a.py"], &["/bin/env", "/a.py"]),
            (&["/bin/timeout", "5m", "rm", "/data"], &["/bin/timeout"]),
            (&["/bin/sh", "-ec", "/a /data && sh /b", "sh", "/data"], &["/bin/sh", "/a", "/b"]),
            (&["/bin/bash", "-euo", "pipefail", "/a.sh", "/data"], &["/bin/bash", "/a.sh"]),
            (
                &["/bin/flock", "/lock", "/bin/bash", "a/b.sh"],
                &["/bin/flock", "/bin/bash", "/a/b.sh"],
            ),
            (&["/bin/sh", "-c", ". /a; /b /data"], &["/bin/sh", "/a", "/b"]),
            (&["/bin/python3", "-m", "tool", "/data"], &["/bin/python3"]),
        ] {
            assert_eq!(run_by(argv), Vec::from_iter(expected.iter().map(Path::new)), "{argv:?}");
        }
        assert!(
            named_by(&["/bin/timeout", "5", "mine"]).contains(Path::new("/usr/local/sbin/mine"))
        );
    }

    #[test]
    fn a_program_that_others_can_write_replace_or_create_is_refused() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        let chmod = |name, mode| fs::set_permissions(path(name), Permissions::from_mode(mode));
        for (dir, mode) in [("", 0o755), ("open", 0o777), ("open/shut", 0o755), ("tmp", 0o1777)] {
            fs::create_dir_all(path(dir)).and_then(|()| chmod(dir, mode)).unwrap();
        }
        let shebang = format!("#!/usr/bin/env {}\n", path("writable").display());
        for (file, text, mode) in [
            ("good", "#!/bin/sh\n", 0o755),
            ("tmp/good", "", 0o755),
            ("writable", "", 0o775),
            ("open/shut/deep", "", 0o755),
            ("interpreted", &shebang, 0o755),
        ] {
            fs::write(path(file), text).and_then(|()| chmod(file, mode)).unwrap();
        }
        for (link, target) in [
            ("to-good", "good"),
            ("to-writable", "writable"),
            ("open/hop", "../good"),
            ("by-a-hop", "open/hop"),
            ("to-nothing", "tmp/missing"),
            ("loop", "loop"),
        ] {
            symlink(target, path(link)).unwrap();
        }

        for name in ["good", "to-good", "tmp/good", "missing"] {
            require_roots(&path(name)).expect(name);
        }
        for name in [
            "writable",
            "open/shut/deep",
            "interpreted",
            "to-writable",
            "by-a-hop",
            "tmp/missing",
            "to-nothing",
            "loop",
        ] {
            require_roots(&path(name)).expect_err(name);
        }
    }
}
