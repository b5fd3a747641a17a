use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// What `backup create` and `backup load` print.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backup {
    pub file: PathBuf,
    pub cluster: String,
    pub made_at: Timestamp,
    /// Where the database that a load replaced is kept.
    pub replaced: Option<PathBuf>,
}
