use crate::job::PrivateData;

/// A line of the status that is no incident.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub text: String,
    /// What it tells that Slurm may hide.
    pub reveals: PrivateData,
}

impl Note {
    pub fn public(text: String) -> Self {
        Self::revealing(PrivateData::NONE, text)
    }

    pub fn revealing(reveals: PrivateData, text: String) -> Self {
        Self { text, reveals }
    }
}
