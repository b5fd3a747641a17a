use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Captured, Cause, Fault, IncidentId, InstanceId, NodeName, Request, Subject, words};

words! {
    pub enum Severity {
        Info,
        Ticket,
        Page,
    }
}

words! {
    /// Who is expected to act.
    pub enum Owner {
        Operator,
        Hyperpod,
        User,
    }
}

words! {
    pub enum Resolution {
        Repaired,
        SubjectGone,
        Dismissed,
    }
}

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

/// What a check finds wrong at this moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: Cause,
    pub rule: String,
    pub subject: Subject,
    pub nodes: Vec<NodeName>,
    pub instances: Vec<InstanceId>,
    /// What it is once the hold-down has passed.
    pub severity: Severity,
    pub owner: Owner,
    pub summary: String,
    pub evidence: Vec<Captured>,
    pub advice: Vec<Advice>,
    pub fix: Option<Request>,
}

impl Problem {
    /// Whether both are the same incident, whatever nodes are in it now.
    pub fn is(&self, other: &Self) -> bool {
        (self.cause, &self.rule, &self.subject) == (other.cause, &other.rule, &other.subject)
    }
}

/// A problem over time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incident {
    pub id: IncidentId,
    /// The check that found it, and that alone can resolve it.
    pub check: String,
    pub problem: Problem,
    pub since: Timestamp,
    /// Set while a page waits out its hold-down.
    pub pages_at: Option<Timestamp>,
    pub end: Option<End>,
    /// The check still finds it. That outlasts a dismissal, which keeps it from reopening.
    pub holds: bool,
    #[serde(default)]
    pub care: Care,
}

/// What people have said of an incident.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Care {
    /// Who has taken it on, and how bad it was then.
    pub ack: Option<(Remark, Severity)>,
    pub silenced_until: Option<Timestamp>,
    pub notes: Vec<Remark>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub by: String,
    pub at: Timestamp,
    pub text: Option<Captured>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub at: Timestamp,
    pub resolution: Resolution,
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.end.is_none()
    }

    pub fn is_silenced(&self, now: Timestamp) -> bool {
        self.care.silenced_until.is_some_and(|until| now < until)
    }

    /// An acknowledgement does not cover a problem that has become worse since.
    pub fn is_acknowledged(&self) -> bool {
        self.care.ack.as_ref().is_some_and(|(_, then)| self.problem.severity <= *then)
    }

    /// A page counts as a ticket until it has waited out its hold-down.
    pub fn severity(&self) -> Severity {
        if self.pages_at.is_some() { Severity::Ticket } else { self.problem.severity }
    }
}

words! {
    pub enum Health {
        Ok,
        Degraded,
        Failing,
        Unknown,
    }
}
