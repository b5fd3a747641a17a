use serde::{Deserialize, Serialize};

pub use crate::cause::Blame;
use crate::{Captured, Cause, NodeName, words};

words! {
    pub enum Role {
        /// It explains a failure.
        Root,
        /// It follows from something else, which may not be in the log.
        Consequence,
        /// It only looks like a failure.
        Harmless,
    }
}

/// What some logs say went wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// The likeliest cause first.
    pub findings: Vec<Clue>,
    /// What looks alarming and is not, and errors that the program recovered from.
    pub harmless: Vec<Clue>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub culprits: Vec<Culprit>,
}

/// A rank that the others wait for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Culprit {
    pub rank: u32,
    pub node: Option<NodeName>,
}

impl Diagnosis {
    pub fn cause(&self) -> Option<Cause> {
        self.findings.first().map(|clue| clue.cause)
    }

    /// The logs show that something failed, and not why.
    pub fn is_symptom(&self) -> bool {
        self.findings.first().is_some_and(|clue| clue.read_next.is_some())
    }

    pub fn blame(&self) -> Blame {
        let cause = self.findings.first().filter(|_| !self.is_symptom());
        cause.map_or(Blame::Unknown, |clue| clue.blame.unwrap_or(clue.cause.blame()))
    }
}

/// All that one rule recognised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clue {
    pub cause: Cause,
    pub rule: String,
    pub role: Role,
    /// Set where its rule knows better than its cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<Blame>,
    pub summary: Sentence,
    pub advice: Sentence,
    /// Set if this is only a symptom: the log that should hold the reason.
    pub read_next: Option<Sentence>,
    /// The job worked on past it.
    pub outlived: bool,
    /// How many lines.
    pub count: u64,
    /// Its lines came in a flood and were only sampled, so there are more than `count`.
    #[serde(default)]
    pub sampled: bool,
    pub ranks: Vec<u32>,
    /// The tasks of `srun --label` that printed it, where each has started ranks of its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<u32>,
    pub hosts: Vec<Captured>,
    pub evidence: Vec<Quote>,
}

impl Clue {
    /// A program has not stopped on an exception that it may have caught.
    pub fn reword_as_survived(&mut self) {
        let Sentence { general, specific } = &mut self.summary;
        if general.starts_with("the program stopped on") {
            let survived = |text: &str| text.replacen("stopped on", "raised", 1);
            (*general, *specific) = (survived(general), Captured::new(survived(specific.reveal())));
        }
    }
}

/// A rule's words, without and with what it captured.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sentence {
    pub general: String,
    pub specific: Captured,
}

impl Sentence {
    /// One with nothing captured in it.
    pub fn plain(text: impl Into<String>) -> Self {
        let general = text.into();
        Self { specific: Captured::new(&general), general }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quote {
    pub file: Captured,
    /// Counted from 1. Unknown where the reading began in the middle of a file.
    pub line: Option<u64>,
    pub text: Captured,
}

/// The gist of a clue, as an incident needs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub cause: Cause,
    pub rule: String,
    /// It only says that something failed, and another text may say why.
    pub symptom: bool,
    pub summary: String,
    pub advice: String,
    /// The advice with the names that the log gave, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub specific_advice: Option<Captured>,
    pub evidence: Captured,
}

impl Finding {
    /// The rule of a message from SageMaker that no other rule takes.
    pub const UNRECOGNISED: &str = "unrecognised-message";

    /// It names no cause, so another text may do better.
    pub fn is_vague(&self) -> bool {
        self.symptom || self.rule == Self::UNRECOGNISED
    }
}

impl From<&Clue> for Finding {
    fn from(clue: &Clue) -> Self {
        let lines: Vec<_> = clue.evidence.iter().map(|quote| quote.text.reveal()).collect();
        let Sentence { general, specific } = clue.advice.clone();
        Self {
            cause: clue.cause,
            rule: clue.rule.clone(),
            symptom: clue.read_next.is_some(),
            summary: clue.summary.general.clone(),
            specific_advice: (specific.reveal() != general).then_some(specific),
            advice: general,
            evidence: Captured::new(lines.join("\n")),
        }
    }
}

/// A file of a site's own rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleFile {
    pub name: String,
    pub text: String,
}
