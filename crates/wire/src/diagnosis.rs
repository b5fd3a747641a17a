use headwarden_model as model;
use headwarden_model::diagnosis::{Blame, Role, Sentence};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Audience;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Diagnosis {
    pub cause: Option<String>,
    /// Whose failure it is, if there is one.
    #[serde(default)]
    pub blame: Option<Blame>,
    /// The logs show that something failed, and not why.
    pub symptom_only: bool,
    /// The likeliest cause first.
    pub findings: Vec<Finding>,
    /// What looks alarming and is not, and errors that were recovered from.
    pub harmless: Vec<Finding>,
    #[serde(default)]
    pub culprits: Vec<Culprit>,
}

/// A rank that the others wait for.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Culprit {
    pub rank: u32,
    pub node: Option<String>,
}

impl From<&model::diagnosis::Culprit> for Culprit {
    fn from(culprit: &model::diagnosis::Culprit) -> Self {
        Self { rank: culprit.rank, node: culprit.node.as_ref().map(ToString::to_string) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub cause: String,
    pub rule: String,
    pub role: Role,
    pub summary: String,
    pub advice: String,
    /// For a symptom, the log that should hold the reason.
    pub read_next: Option<String>,
    /// The job worked on past it. Such a finding is among the harmless.
    pub outlived: bool,
    /// How many lines it was on.
    pub count: u64,
    /// Its lines came in a flood and were only sampled, so there are more than `count`.
    #[serde(default)]
    pub sampled: bool,
    pub ranks: Vec<u32>,
    pub hosts: Vec<String>,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub file: String,
    pub line: Option<u64>,
    pub text: String,
}

/// What `headwarden diagnose` prints.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LogReport {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    pub files_read: u64,
    pub skipped: Vec<Skipped>,
}

/// A file that could not be read, or not to its end.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
}

impl Diagnosis {
    pub fn new(diagnosis: &model::diagnosis::Diagnosis, audience: Audience) -> Self {
        let show = |clues: &[model::diagnosis::Clue]| {
            clues.iter().map(|clue| Finding::new(clue, audience)).collect()
        };
        Self {
            cause: diagnosis.cause().map(|cause| cause.to_string()),
            blame: diagnosis.cause().map(|_| diagnosis.blame()),
            symptom_only: diagnosis.is_symptom(),
            findings: show(&diagnosis.findings),
            harmless: show(&diagnosis.harmless),
            culprits: diagnosis.culprits.iter().map(Into::into).collect(),
        }
    }
}

impl Finding {
    fn new(clue: &model::diagnosis::Clue, audience: Audience) -> Self {
        let say = |sentence: &Sentence| {
            audience.show(&sentence.specific).unwrap_or_else(|| sentence.general.clone())
        };
        let quote = |quote: &model::diagnosis::Quote| {
            Some(Evidence {
                file: audience.show(&quote.file)?,
                line: quote.line,
                text: audience.show(&quote.text)?,
            })
        };
        Self {
            cause: clue.cause.to_string(),
            rule: clue.rule.clone(),
            role: clue.role,
            summary: say(&clue.summary),
            advice: say(&clue.advice),
            read_next: clue.read_next.as_ref().map(say),
            outlived: clue.outlived,
            count: clue.count,
            sampled: clue.sampled,
            ranks: clue.ranks.clone(),
            hosts: clue.hosts.iter().filter_map(|host| audience.show(host)).collect(),
            evidence: clue.evidence.iter().filter_map(quote).collect(),
        }
    }
}
