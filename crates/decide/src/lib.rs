//! Every decision that headwarden makes, as a pure function of the world.
//!
//! The [`checks`] find problems, which become [`incidents`]. [`remedies`] says which of the
//! [`runbooks`] an incident calls for, and their plans must pass the [`guards`]. Checks and guards
//! both rest on [`facts`], and never on each other.

#[cfg(test)]
mod accidents;
pub mod checks;
pub mod facts;
pub mod guards;
pub mod hyperpod;
pub mod incidents;
pub mod jobs;
pub mod probes;
pub mod remedies;
pub mod report;
pub mod runbooks;
#[cfg(test)]
mod scene;
pub mod words;
