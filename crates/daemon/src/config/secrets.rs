//! What in the configuration is secret, and what any user may know.

use std::collections::BTreeSet;
use std::path::PathBuf;

use headwarden_notify::Secret;
use toml::Table;

use super::Config;

/// The tables that commands without a daemon go by. None of them can hold a secret.
const PUBLIC: [&str; 5] = ["paths", "slurm", "aws", "jobs", "units"];

impl Config {
    pub(crate) fn all_secrets(&self) -> impl Iterator<Item = &Secret> {
        let of_channels = self.notify.values().flat_map(|channel| channel.receiver.secrets());
        of_channels.chain(self.heartbeat.as_ref().map(|it| &it.url))
    }

    /// Every secret that it holds or names, and that can be read.
    pub async fn secrets(&self) -> Vec<String> {
        let read = futures::future::join_all(self.all_secrets().map(Secret::read));
        read.await.into_iter().flatten().collect()
    }

    /// The files that it names for secrets, the token's, and its own if a secret is written in it.
    pub(crate) fn files_with_secrets(&self) -> BTreeSet<PathBuf> {
        let of_channels = self.notify.values().flat_map(|channel| channel.receiver.credentials());
        let all = of_channels.chain(self.heartbeat.as_ref().map(|it| &it.url));
        let files = all.filter_map(|secret| match secret {
            Secret::Text(_) => self.file.clone(),
            Secret::File { file } => Some(file.clone()),
        });
        files.chain([self.paths.token()]).collect()
    }

    /// The part of a configuration's text that other users' commands need, with no secret and no comment.
    pub fn public_part(text: &str) -> Result<String, toml::de::Error> {
        let mut table: Table = text.parse()?;
        let mut channels = table.remove("notify");
        table.retain(|key, _| PUBLIC.contains(&key));
        // `iam-policy` names the topics.
        if let Some(toml::Value::Table(channels)) = &mut channels {
            channels.retain(|_, it| it.get("kind").and_then(|kind| kind.as_str()) == Some("sns"));
        }
        table.extend(channels.map(|channels| ("notify".to_owned(), channels)));
        Ok(table.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_part_keeps_the_settings_and_no_secret() {
        let text = "# HIDDEN\nslurm.conf = '/s/slurm.conf'\naws.enabled = false\n\
            heartbeat.url = 'https://a/HIDDEN'\n\
            notify.chat = { kind = 'slack', url = 'https://a/HIDDEN' }\n\
            notify.mail = { kind = 'sns', topic = 'arn:aws:sns:us-west-2:123456789012:ops' }";
        let public = Config::public_part(text).unwrap();
        assert!(!public.contains("HIDDEN"), "{public}");
        let config = Config::parse(&public).unwrap();
        assert_eq!((config.slurm.conf, config.aws.enabled), (Some("/s/slurm.conf".into()), false));
        assert_eq!(Vec::from_iter(config.notify.keys()), ["mail"]);
    }

    #[test]
    fn the_configuration_is_secret_only_if_a_secret_is_written_in_it() {
        let files = |text| {
            let config = Config { file: Some("/config".into()), ..Config::parse(text).unwrap() };
            let files = config.files_with_secrets().into_iter();
            Vec::from_iter(files.filter(|file| *file != config.paths.token()))
        };
        let (config, key) = ([PathBuf::from("/config")], [PathBuf::from("/key")]);
        assert_eq!(files("notify.a = { kind = 'pagerduty', routing_key.file = '/key' }"), key);
        assert_eq!(files("notify.a = { kind = 'pagerduty', routing_key = 'k' }"), config);
        assert_eq!(files("heartbeat.url = 'https://a/b'"), config);
    }
}
