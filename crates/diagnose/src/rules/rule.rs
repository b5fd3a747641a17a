//! One `[[rule]]` table. docs/reference/diagnose.md describes its keys.

use headwarden_model::Cause;
use headwarden_model::diagnosis::{Blame, Role};
use serde::Deserialize;

use super::{Pattern, Template};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub id: String,
    pub cause: Cause,
    #[serde(default = "root")]
    pub role: Role,
    weight: Option<u8>,
    #[serde(default)]
    pub effect: Effect,
    pub patterns: Vec<Pattern>,
    /// A line that also matches this is not taken.
    pub unless: Option<Pattern>,
    /// The rules and causes whose earlier lines this one shows to be over; `*` is all of them.
    #[serde(default)]
    pub clears: Vec<String>,
    /// The causes whose later lines are only the noise of shutting down.
    #[serde(default)]
    pub excuses: Vec<Cause>,
    /// Two groups that must have captured the same.
    pub equal: Option<[String; 2]>,
    /// It was survived if more lines than this follow it without another failure.
    pub within: Option<u64>,
    /// It says only that something failed, or guesses why, so it is left out beside any other cause.
    #[serde(default)]
    pub only_alone: bool,
    /// Whose failure it is, where that is not as for the rest of its cause.
    pub blame: Option<Blame>,
    pub summary: Template,
    pub advice: Template,
    pub read_next: Option<Template>,
    /// What it is called, and advises, in a provisioning log.
    pub in_lifecycle: Option<Variant>,
    #[serde(default)]
    pub matches: Vec<String>,
    #[serde(default)]
    pub misses: Vec<String>,
    #[serde(skip)]
    pub is_sites: bool,
}

fn root() -> Role {
    Role::Root
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Variant {
    pub id: String,
    pub advice: Template,
}

/// What an error does to the program that prints it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Effect {
    /// It usually dies of it.
    #[default]
    Fatal,
    /// It often carries on unharmed.
    Passing,
    /// It may carry on, but harmed.
    Lasting,
    /// It is being ended from outside, and what it prints next is the noise of that.
    Final,
}

impl Rule {
    pub const ROOT_WEIGHT: u8 = 50;

    pub fn weight(&self) -> u8 {
        self.weight.unwrap_or(if self.role == Role::Root { Self::ROOT_WEIGHT } else { 10 })
    }

    /// Its early lines matter as much as its late ones.
    pub fn counts_every_line(&self) -> bool {
        self.role == Role::Harmless || self.effect == Effect::Lasting
    }

    /// Its line says that the job is done, so what follows may be only the noise of shutting down.
    pub fn reports_completion(&self) -> bool {
        !self.excuses.is_empty()
    }

    /// A hole in its words that nothing can fill.
    pub fn unknown_name(&self) -> Option<&str> {
        let variant = self.in_lifecycle.as_ref().map(|variant| &variant.advice);
        let templates = [Some(&self.summary), Some(&self.advice), self.read_next.as_ref(), variant];
        let captures = |name| self.patterns.iter().any(|p| p.whole.names().any(|own| own == name));
        (templates.into_iter().flatten().flat_map(Template::names))
            .find(|name| !["rank", "host", "step"].contains(name) && !captures(*name))
    }
}
