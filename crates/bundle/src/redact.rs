//! The archive leaves the site, so this hides more than the masking of stored text does.

use headwarden_diagnose::mask;
use serde_json::Value;

const HIDDEN: &str = "***";

/// Replacing anything shorter would garble the text, and show the secret by where it did.
const SHORTEST_SECRET: usize = 6;

/// The length of an AWS secret key. A line of a PEM file is longer.
const SHORTEST_KEY: usize = 40;

pub struct Redactor {
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(secrets: Vec<String>) -> Self {
        let mut secrets: Vec<_> = secrets.iter().map(|it| it.trim().to_owned()).collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        // One may be part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    pub fn text(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, HIDDEN));
        without_base64(&mask(&without_private_keys(&without_quoted_settings(&text))))
    }

    /// String by string, so that what is left is still JSON.
    pub fn json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                let field = |(name, value): (String, Value)| match value {
                    Value::String(_) if is_named_as_a_secret(&name) => (name, HIDDEN.into()),
                    value => (name, self.json(value)),
                };
                fields.into_iter().map(field).collect()
            }
            other => other,
        }
    }
}

fn is_named_as_a_secret(name: &str) -> bool {
    mask(&format!("{name}=x")).ends_with(HIDDEN)
}

/// The error for a configuration that cannot be read quotes a line of it, as `12 | key = value`.
fn without_quoted_settings(text: &str) -> String {
    let line = |line: &str| match line.split_once(" | ") {
        Some((number, quoted)) if number.ends_with(|c: char| c.is_ascii_digit()) => {
            let setting = quoted.split_once('=').filter(|(key, _)| !key.trim().contains(' '));
            setting.map(|(key, _)| format!("{number} | {key}= {HIDDEN}\n"))
        }
        _ => None,
    };
    text.split_inclusive('\n').map(|it| line(it).unwrap_or_else(|| it.to_owned())).collect()
}

/// A log puts a time before each line of a key, which hides its shape.
fn without_private_keys(text: &str) -> String {
    const MARK: &str = "PRIVATE KEY-----";
    let mut is_inside = false;
    let lines = text.split_inclusive('\n').filter_map(|line| match line.contains(MARK) {
        true => {
            is_inside = !line.contains("-----END");
            Some("*** (a private key)\n")
        }
        false => {
            let last = line.split_whitespace().next_back().unwrap_or_default();
            is_inside &= last.chars().all(is_base64)
                || line.contains("Proc-Type")
                || line.contains("DEK-Info");
            (!is_inside).then_some(line)
        }
    });
    lines.collect()
}

fn is_base64(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=".contains(c)
}

/// Hides each long run that is as mixed as random bytes are. A path or a digest is not.
fn without_base64(text: &str) -> String {
    let is_random = |run: &str| {
        let count = |kind: fn(&u8) -> bool| run.as_bytes().iter().filter(|it| kind(it)).count();
        run.len() >= SHORTEST_KEY
            && count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) * 6 > run.len()
    };
    let pieces = text.split_inclusive(|c| !is_base64(c)).flat_map(|piece| {
        let (run, end) = piece.split_at(piece.trim_end_matches(|c| !is_base64(c)).len());
        [if is_random(run) { HIDDEN } else { run }, end]
    });
    pieces.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_support_needs_stays_readable() {
        let redactor = Redactor::new(vec!["none".into(), String::new()]);
        for text in [
            "arn:aws:sagemaker:us-west-2:123456789012:cluster/abcd1234efgh i-0123456789abcdef0",
            "/aws/sagemaker/Clusters/ml/abcd1234efgh LifecycleConfig/WorkerGroup/i-0abc é",
            "SlurmctldLogFile=/var/log/slurm/slurmctld.log AuthInfo=none\n",
            "AccountingStorageEnforce=associations HealthMonitoringAgentDetectionEvent",
            "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        ] {
            assert_eq!(redactor.text(text), text);
        }
    }

    #[test]
    fn a_setting_that_an_error_quotes_loses_its_value() {
        let journal = "10:00 headwarden[7]: 12 | urll = \"https://example.com/abc\"\n";
        assert_eq!(
            Redactor::new(Vec::new()).text(journal),
            "10:00 headwarden[7]: 12 | urll = ***\n"
        );
    }

    #[test]
    fn a_key_with_no_end_does_not_take_the_rest_of_the_log() {
        let log = "10:00 -----BEGIN EC PRIVATE KEY-----\n10:00 Zm9v\n10:01 error: it failed.\n10:02 done\n";
        assert_eq!(
            Redactor::new(Vec::new()).text(log),
            "*** (a private key)\n10:01 error: it failed.\n10:02 done\n"
        );
    }
}
