//! The questions about a HyperPod cluster that take several calls, or files, and no history.

mod find;
pub mod iam;
pub mod preflight;
mod survey;

pub use find::find;
pub use survey::{Outlook, outlook, survey};
