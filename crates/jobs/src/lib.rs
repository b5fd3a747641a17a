//! Finds and reads a job's output.
//!
//! A job's user chooses its path, and we may be root. So the daemon never opens one: the
//! [`Helper`] starts this program again, as that user, and gets back only what the rules found.

mod comment;
mod dumps;
mod explain;
mod faults;
mod faulty;
mod helper;
mod keep;
mod open;
mod path;
mod read;

pub use explain::Explainer;
pub use faults::{AFTERMATH, weigh_node_faults};
pub use faulty::faulty_nodes;
pub use helper::{HELPER_COMMAND, Helper, serve_as_helper};
pub use read::{InProcess, record};
