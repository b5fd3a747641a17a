use std::io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
use std::sync::atomic::Ordering;

use crate::damage::{ALARMS, Damage};

#[derive(Debug, thiserror::Error)]
#[error("the database cannot be used: {}", self.reason())]
pub struct Error(pub(crate) sqlx::Error);

pub type Result<T> = std::result::Result<T, Error>;

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let error = Self(error);
        ALARMS.fetch_add((error.damage() == Some(Damage::File)).into(), Ordering::Relaxed);
        error
    }
}

impl Error {
    pub(crate) fn reason(&self) -> String {
        match &self.0 {
            sqlx::Error::Database(error) => {
                format!("{} (SQLite code {})", error.message(), error.code().unwrap_or_default())
            }
            sqlx::Error::Io(error) => error.to_string(),
            other => other.to_string(),
        }
    }

    /// SQLite's primary result code.
    pub(crate) fn code(&self) -> Option<u32> {
        Some(self.0.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
    }

    /// The disk takes no writes, which says nothing against what is on it.
    pub fn is_the_disks(&self) -> bool {
        const IO_ERROR: u32 = 10;
        const FULL: u32 = 13;
        const CANNOT_OPEN: u32 = 14;
        match &self.0 {
            sqlx::Error::Io(error) => {
                matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem)
            }
            _ => matches!(self.code(), Some(IO_ERROR | FULL | CANNOT_OPEN)),
        }
    }
}

pub(crate) fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error(sqlx::Error::Decode(error.into()))
}
