use std::io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
use std::io::{self, Write};
use std::path::Path;

use encoding_rs::UTF_8;
use subtle::ConstantTimeEq;

/// Too short a token could be guessed, and an empty one would let everyone in.
const MIN_LENGTH: usize = 16;

/// The secret that makes a caller an operator.
pub struct Token(String);

impl Token {
    /// Reads the token at `path`, or makes one that only our user can read.
    pub fn load_or_create(path: &Path) -> io::Result<Self> {
        let read = std::fs::read(path);
        let loaded = match read.map(|bytes| UTF_8.decode(&bytes).0.trim().to_owned()) {
            Ok(text) if text.len() >= MIN_LENGTH => Ok(Self(text)),
            Ok(_) => Err(io::Error::other(format!(
                "it has fewer than {MIN_LENGTH} characters; delete it to get a new one"
            ))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::create(path),
            Err(error) => Err(error),
        };
        loaded.map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot use the token in {}: {error}", path.display()),
            )
        })
    }

    fn create(path: &Path) -> io::Result<Self> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let token = hex::encode(secret);
        let write = || {
            let mut file =
                tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            writeln!(file, "{token}")?;
            file.as_file().sync_all()?;
            io::Result::Ok(file.persist_noclobber(path)?)
        };
        match write().map_err(|error| (error.kind(), error)) {
            // Nobody knows this one, root needs none, and the next start makes another.
            Ok(_) | Err((StorageFull | QuotaExceeded | ReadOnlyFilesystem, _)) => Ok(Self(token)),
            Err((_, error)) => Err(error),
        }
    }

    pub(crate) fn matches(&self, given: &str) -> bool {
        self.0.as_bytes().ct_eq(given.as_bytes()).into()
    }
}
