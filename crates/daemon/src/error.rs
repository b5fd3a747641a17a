use std::borrow::Borrow;

use headwarden_model::{Fault, MONTH, parse_span};
use jiff::SignedDuration;

/// Why the daemon did not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Invalid(String),
    /// The world is no longer as the caller saw it.
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    TooOften(String),
    #[error(transparent)]
    Store(#[from] headwarden_store::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn store_fault(error: impl Borrow<headwarden_store::Error>) -> Fault {
    Fault::unreachable(error.borrow().to_string())
}

/// The field of a request that holds a length of time.
pub(crate) fn parse_length(text: &str) -> Result<SignedDuration> {
    parse_span(text, MONTH).map_err(|why| Error::Invalid(format!("for: {why}")))
}
