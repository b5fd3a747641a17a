//! How a check describes a problem.

use headwarden_model::diagnosis::Finding;
use headwarden_model::incident::{Owner, Problem, Severity};
use headwarden_model::run::Request;
use headwarden_model::world::Blind;
use headwarden_model::{Advice, Captured, Cause, NodeName, Subject};

use super::Verdict;
use crate::words::shell_word;

/// A problem being described. It starts as a ticket for the operator.
#[must_use]
pub struct Report(pub Problem);

impl Report {
    pub fn new(cause: Cause, rule: &str, subject: Subject, summary: impl Into<String>) -> Self {
        Self(Problem {
            cause,
            rule: rule.to_owned(),
            subject,
            variant: String::new(),
            condition: None,
            nodes: Vec::new(),
            instances: Vec::new(),
            severity: Severity::Ticket,
            owner: Owner::Operator,
            summary: summary.into(),
            evidence: Vec::new(),
            advice: Vec::new(),
            fix: None,
            user: None,
            culprits: Vec::new(),
        })
    }

    pub fn of(finding: &Finding, subject: Subject, summary: impl Into<String>) -> Self {
        let advice =
            Advice { specific: finding.specific_advice.clone(), ..Advice::say(&finding.advice) };
        Self::new(finding.cause, &finding.rule, subject, summary)
            .advise([advice])
            .evidence([&finding.evidence])
    }

    pub fn severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    pub fn owner(mut self, owner: Owner) -> Self {
        self.0.owner = owner;
        self
    }

    pub fn evidence<'a>(mut self, evidence: impl IntoIterator<Item = &'a Captured>) -> Self {
        for text in evidence {
            if !text.reveal().is_empty() && !self.0.evidence.contains(text) {
                self.0.evidence.push(text.clone());
            }
        }
        self
    }

    pub fn advise(mut self, advice: impl IntoIterator<Item = Advice>) -> Self {
        for advice in advice {
            if !self.0.advice.contains(&advice) {
                self.0.advice.push(advice);
            }
        }
        self
    }

    pub fn say(self, text: impl Into<String>) -> Self {
        self.advise([Advice::say(text)])
    }

    pub fn try_this(self, text: impl Into<String>, command: impl Into<String>) -> Self {
        self.advise([Advice::run(text, command)])
    }

    pub fn fixed_by(mut self, request: impl Into<Request>) -> Self {
        self.0.fix = Some(request.into());
        self
    }

    /// Proposes the run, and gives its command for when no daemon is there to do so.
    pub fn offer(self, text: impl Into<String>, request: impl Into<Request>) -> Self {
        let request = request.into();
        self.try_this(text, command("run", &request)).fixed_by(request)
    }

    /// Gives the command that shows the run's plan, and proposes nothing.
    pub fn suggest(self, text: impl Into<String>, request: impl Into<Request>) -> Self {
        self.try_this(text, command("plan", &request.into()))
    }

    pub fn about_nodes(mut self, nodes: impl IntoIterator<Item = NodeName>) -> Self {
        self.0.nodes = nodes.into_iter().collect();
        self
    }

    /// The verdict of a check that has found this problem and no other.
    pub fn alone(self) -> Result<Verdict, Blind> {
        Ok(Verdict::from_iter([self]))
    }
}

fn command(verb: &str, request: &Request) -> String {
    let params = request.params.iter().map(|(key, value)| format!(" {key}={}", shell_word(value)));
    format!("headwarden runbook {verb} {}{}", request.runbook, String::from_iter(params))
}

impl FromIterator<Report> for Verdict {
    fn from_iter<I: IntoIterator<Item = Report>>(reports: I) -> Self {
        Self { problems: reports.into_iter().map(|report| report.0).collect(), unsure: Vec::new() }
    }
}
