use std::sync::LazyLock;

use headwarden_model::{Captured, Cause, Finding};
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};

use crate::{is_trace, mask};

pub static STATUS_MESSAGES: LazyLock<Rules> =
    LazyLock::new(|| load(include_str!("../rules/status-messages.toml")));
pub static LIFECYCLE: LazyLock<Rules> =
    LazyLock::new(|| load(include_str!("../rules/lifecycle.toml")));
pub static CONTROLLER: LazyLock<Rules> =
    LazyLock::new(|| load(include_str!("../rules/controller.toml")));

fn load(text: &str) -> Rules {
    toml::from_str(text).expect("the tests load every built-in rule")
}

#[derive(Deserialize)]
pub struct Rules {
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    id: String,
    cause: Cause,
    #[serde(default)]
    symptom: bool,
    #[serde(deserialize_with = "pattern")]
    pattern: Regex,
    summary: String,
    advice: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "examples are for readers and tests"))]
    matches: Vec<String>,
    #[cfg_attr(not(test), expect(dead_code, reason = "examples are for readers and tests"))]
    misses: Vec<String>,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    // The wordings are ASCII, and Unicode classes would cost megabytes.
    RegexBuilder::new(&String::deserialize(deserializer)?)
        .unicode(false)
        .build()
        .map_err(serde::de::Error::custom)
}

impl Rules {
    pub fn find(&self, text: &str) -> Option<Finding> {
        let rule = self
            .rule
            .iter()
            .find(|rule| !is_trace(text) && rule.pattern.is_match(text.as_bytes()))?;
        Some(Finding {
            cause: rule.cause,
            rule: rule.id.clone(),
            symptom: rule.symptom,
            summary: rule.summary.clone(),
            advice: rule.advice.clone(),
            evidence: Captured::new(mask(text)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_wins_its_examples_and_none_takes_its_near_misses() {
        for rules in [&STATUS_MESSAGES, &LIFECYCLE, &CONTROLLER] {
            for rule in &rules.rule {
                assert!(
                    !rule.matches.is_empty() && !rule.misses.is_empty(),
                    "{} needs examples",
                    rule.id
                );
                for text in &rule.matches {
                    assert_eq!(
                        rules.find(text).map(|finding| finding.rule).as_ref(),
                        Some(&rule.id),
                        "{text}"
                    );
                }
                for text in &rule.misses {
                    assert_eq!(rules.find(text), None, "{text}");
                }
            }
        }
    }
}
