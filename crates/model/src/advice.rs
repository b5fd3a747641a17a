use serde::{Deserialize, Serialize};

use crate::{Captured, Fault};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advice {
    pub text: String,
    /// The text with names from a log in it, for a reader who may see them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub specific: Option<Captured>,
    pub command: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// Text to put in a file, such as an instance group's JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
}

impl Advice {
    pub fn say(text: impl Into<String>) -> Self {
        Self { text: text.into(), specific: None, command: None, link: None, snippet: None }
    }

    /// Says what a call that failed has cost the advice around it.
    pub fn left_out(fault: &Fault) -> Self {
        Self::say(format!("Part of this could not be looked up: {fault}."))
    }

    pub fn run(text: impl Into<String>, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::say(text) }
    }
}
