use std::collections::BTreeMap;
use std::path::PathBuf;

use sha2::{Digest, Sha256};

use crate::MAIN;

/// One file with all that is needed to put it back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    pub bytes: Vec<u8>,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// Where the name pointed, if it was a symbolic link.
    pub link: Option<PathBuf>,
}

impl File {
    /// A file as Slurm's packages install it: root's, and readable by all.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), mode: 0o644, uid: 0, gid: 0, link: None }
    }

    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(&self.bytes))
    }
}

/// The files of a config directory, by the name that an `Include` would use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub files: BTreeMap<String, File>,
}

impl Snapshot {
    pub fn main(&self) -> Option<&File> {
        self.files.get(MAIN)
    }

    /// The contents of a file; empty if there is none.
    pub fn bytes(&self, name: &str) -> &[u8] {
        self.files.get(name).map_or(&[], |file| &file.bytes)
    }

    /// A copy in which `name` holds `bytes` and keeps its owner and mode.
    #[must_use]
    pub fn with(&self, name: &str, bytes: Vec<u8>) -> Self {
        let mut copy = self.clone();
        copy.files.entry(name.to_owned()).or_insert_with(|| File::new([])).bytes = bytes;
        copy
    }

    /// Identifies names, contents, owners and modes. Stored, so the recipe must never change.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        for (name, file) in &self.files {
            let File { mode, uid, gid, .. } = file;
            let link = file.link.as_deref().map(|link| link.to_string_lossy()).unwrap_or_default();
            hasher.update(format!("{name}\0{}\0{mode:o}\0{uid}\0{gid}\0{link}\0", file.digest()));
        }
        hex::encode(hasher.finalize())
    }
}

impl<N: Into<String>, B: Into<Vec<u8>>> FromIterator<(N, B)> for Snapshot {
    fn from_iter<I: IntoIterator<Item = (N, B)>>(files: I) -> Self {
        let files = files.into_iter().map(|(name, bytes)| (name.into(), File::new(bytes)));
        Self { files: files.collect() }
    }
}
