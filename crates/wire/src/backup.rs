use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What `backup create` and `backup load` print.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    #[schema(value_type = String)]
    pub file: PathBuf,
    pub cluster: String,
    pub made_at: Timestamp,
    /// Where the database that a load replaced is kept.
    #[schema(value_type = Option<String>)]
    pub replaced: Option<PathBuf>,
}
