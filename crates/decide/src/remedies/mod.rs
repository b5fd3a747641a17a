//! Which runs an incident calls for, and which of them start unasked.

pub mod fixes;
pub mod policy;
