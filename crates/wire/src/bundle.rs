use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use utoipa::ToSchema;

/// What `bundle` prints.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Bundle {
    #[schema(value_type = String)]
    pub file: PathBuf,
    /// Those in the archive.
    pub files: Vec<String>,
    /// What could not be had, and why.
    pub left_out: BTreeMap<String, String>,
}
