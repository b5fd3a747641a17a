//! The local copy of the lifecycle folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use headwarden_decide::words::shell_word;
use headwarden_host::read_bytes;
use headwarden_model::hyperpod::Flaw;
use headwarden_model::{Advice, Cause};
use walkdir::WalkDir;

use super::{BadFile, Change};

/// The stock folder has about a hundred. More means that someone named their home directory.
const MAX_FILES: usize = 10_000;

pub struct Folder {
    root: PathBuf,
    /// As S3 would name them: relative, and case matters whatever this disk thinks.
    files: BTreeSet<PathBuf>,
}

impl Folder {
    pub fn open(root: &Path) -> Result<Self, BadFile> {
        if !root.is_dir() {
            return Err(BadFile::new(root, "it is not a directory"));
        }
        let mut files = BTreeSet::new();
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        // `aws s3 sync` also skips a link that leads nowhere.
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git").flatten() {
            let name = entry.path().strip_prefix(root).ok().filter(|_| entry.file_type().is_file());
            files.extend(name.map(Path::to_owned));
            if files.len() > MAX_FILES {
                return Err(BadFile::new(
                    root,
                    format!("it has over {MAX_FILES} files; name the folder that goes to S3"),
                ));
            }
        }
        Ok(Self { root: root.to_owned(), files })
    }

    pub fn parameters(&self) -> Option<PathBuf> {
        self.files.get(Path::new("provisioning_parameters.json")).map(|name| self.root.join(name))
    }

    pub fn flaws(&self, change: &Change) -> Result<Vec<Flaw>, BadFile> {
        let configs = change.request.groups.iter().filter_map(|group| group.setup.scripts.as_ref());
        let entries: BTreeSet<_> =
            configs.flat_map(|it| [&it.on_create, &it.on_init_complete]).flatten().collect();
        let entries: BTreeSet<_> =
            entries.into_iter().map(|name| Path::new(name.trim_start_matches("./"))).collect();

        let absent = entries.iter().filter(|entry| !self.files.contains(**entry));
        let mut flaws: Vec<_> = absent.map(|entry| self.missing(entry)).collect();
        for name in &self.files {
            let is_entry = entries.contains(name.as_path());
            if is_entry || name.extension().is_some_and(|it| it == "sh") {
                // Another script may never be run.
                flaws.extend(self.damage(name)?.map(|flaw| {
                    let is_fatal = flaw.is_fatal && is_entry;
                    flaw.fatal_if(is_fatal)
                }));
            }
        }
        Ok(flaws)
    }

    fn missing(&self, entry: &Path) -> Flaw {
        let is_alike = |file: &&PathBuf| {
            file.file_name().zip(entry.file_name()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        let advice = match self.files.iter().find(is_alike) {
            Some(file) => format!(
                "There is {}. The name must be exact, and relative to SourceS3Uri.",
                file.display()
            ),
            None => "Add it, or correct the name in LifeCycleConfig.".to_owned(),
        };
        let summary =
            format!("the entry script {} is not in {}", entry.display(), self.root.display());
        Flaw::fatal(Cause::LifecycleScript, "entry-script-missing", summary, advice)
    }

    fn damage(&self, name: &Path) -> Result<Option<Flaw>, BadFile> {
        let path = self.root.join(name);
        let (bytes, _) = read_bytes(&path).map_err(|error| BadFile::new(&path, error))?;
        let flaw = |rule, what: String| {
            let command = format!("dos2unix {}", shell_word(&path.to_string_lossy()));
            let advice = Advice::run("Convert it, and upload it again.", command);
            Flaw {
                advice,
                ..Flaw::fatal(
                    Cause::LifecycleScript,
                    rule,
                    format!("{} {what}", name.display()),
                    "",
                )
            }
        };
        let crlf = bytes.split(|byte| *byte == b'\n').position(|line| line.ends_with(b"\r"));
        Ok(match (encoding_rs::Encoding::for_bom(&bytes), crlf) {
            (Some((encoding, _)), _) if encoding != encoding_rs::UTF_8 => Some(flaw(
                "wrong-encoding",
                "is saved as UTF-16, which no shell can read".to_owned(),
            )),
            (_, Some(line)) => Some(flaw(
                "script-has-crlf",
                format!("has Windows line endings (CRLF), first on line {}", line + 1),
            )),
            (Some(_), _) => Some(
                flaw(
                    "wrong-encoding",
                    "begins with a byte order mark, which spoils its first line".to_owned(),
                )
                .fatal_if(false),
            ),
            (None, None) => None,
        })
    }
}
