use jiff::Timestamp;

/// Part of a history, newest first.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// Only rows with a lower id: the last id of the page before.
    pub before: Option<i64>,
    pub since: Option<Timestamp>,
    pub limit: u32,
}

impl Window {
    pub fn newest(limit: u32) -> Self {
        Self { before: None, since: None, limit }
    }

    pub(crate) fn upper_id(&self) -> i64 {
        self.before.unwrap_or(i64::MAX)
    }

    pub(crate) fn earliest(&self) -> i64 {
        self.since.map_or(i64::MIN, |since| since.as_microsecond())
    }
}
