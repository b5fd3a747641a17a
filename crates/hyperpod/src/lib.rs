//! The questions about a HyperPod cluster that take several calls, or files, and no history.

mod find;
pub mod iam;
mod outlook;
pub mod preflight;
mod survey;

pub use find::find;
pub use outlook::{Outlook, outlook};
pub use survey::survey;
