use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

/// What `bundle` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Bundle {
    pub file: PathBuf,
    /// Those in the archive.
    pub files: Vec<String>,
    /// What could not be had, and why.
    pub left_out: BTreeMap<String, String>,
}
