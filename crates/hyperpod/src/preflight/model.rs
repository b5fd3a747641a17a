//! Whether a request has the keys, types and values that the API takes.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use headwarden_decide::words::list;
use headwarden_model::Cause;
use headwarden_model::hyperpod::Flaw;
use regex_automata::meta::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

pub const CREATE: &str = "CreateCluster";
pub const UPDATE: &str = "UpdateCluster";

static MODEL: LazyLock<BTreeMap<String, BTreeMap<String, Field>>> =
    LazyLock::new(|| toml::from_str(include_str!("model.toml")).expect("model.toml is tested"));

/// model.toml says what each of these means.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Field {
    is: Option<String>,
    required: bool,
    list: Option<[i64; 2]>,
    map: Option<[i64; 2]>,
    range: Option<[i64; 2]>,
    pattern: Option<String>,
    checked_as: Option<String>,
    one_of: Vec<String>,
    instance_type: bool,
}

impl Field {
    fn matches(&self, text: &str) -> bool {
        let pattern = self.checked_as.as_ref().or(self.pattern.as_ref());
        let whole =
            pattern.map(|it| Regex::new(&format!("^(?:{it})$")).expect("model.toml is tested"));
        whole.is_none_or(|whole| whole.is_match(text))
    }
}

/// Whether it asks for anything that either operation does.
pub fn is_a_request(request: &Map<String, Value>) -> bool {
    let is_taken =
        |key: &String| MODEL[CREATE].contains_key(key) || MODEL[UPDATE].contains_key(key);
    request.keys().any(|key| key != "ClusterName" && is_taken(key))
}

/// What `operation` would refuse. `instance_types` are those that HyperPod has.
pub fn flaws(request: &Value, operation: &str, instance_types: &[&str]) -> Vec<Flaw> {
    let mut walk = Walk { operation, instance_types, flaws: Vec::new() };
    walk.structure("", request, operation);
    walk.flaws
}

struct Walk<'a> {
    operation: &'a str,
    instance_types: &'a [&'a str],
    flaws: Vec<Flaw>,
}

impl Walk<'_> {
    fn refuse(&mut self, rule: &'static str, summary: String, advice: impl Into<String>) {
        self.flaws.push(Flaw::fatal(Cause::HyperpodProvisioning, rule, summary, advice));
    }

    fn invalid(&mut self, path: &str, value: &Value, wanted: String) {
        let is_name = path == "ClusterName" || path.ends_with(".InstanceGroupName");
        let shown: String = value.to_string().chars().take(100).collect();
        let rule = if is_name { "name-invalid" } else { "value-invalid" };
        self.refuse(rule, format!("{path} cannot be {shown}"), format!("It must {wanted}."));
    }

    fn structure(&mut self, path: &str, value: &Value, name: &str) {
        let Some(given) = value.as_object() else {
            return self.invalid(path, value, "be an object".to_owned());
        };
        let fields = &MODEL[name];
        let at = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
        if name.starts_with("OneOf") && given.len() != 1 {
            self.invalid(path, value, format!("have exactly one of {}", list(fields.keys())));
        }
        // The cluster's name is often given on the command line.
        let is_missing = |key: &str| !given.contains_key(key) && key != "ClusterName";
        for (key, _) in fields.iter().filter(|(key, field)| field.required && is_missing(key)) {
            let rule = if name == "Group" { "group-incomplete" } else { "key-missing" };
            self.refuse(rule, format!("{} is missing", at(key)), "Add it, or check its spelling.");
        }
        for (key, value) in given {
            match fields.get(key) {
                Some(field) => self.field(&at(key), value, field),
                None => {
                    let advice = match fields.keys().find(|known| known.eq_ignore_ascii_case(key)) {
                        Some(known) => format!("Spell it {known}."),
                        None => {
                            format!("The keys that it takes there are {}.", list(fields.keys()))
                        }
                    };
                    self.refuse(
                        "key-unknown",
                        format!("{} does not take {}", self.operation, at(key)),
                        advice,
                    );
                }
            }
        }
    }

    fn field(&mut self, path: &str, value: &Value, field: &Field) {
        let (items, range): (Vec<_>, _) = match (value, field.list, field.map) {
            (_, None, None) => return self.item(path, value, field),
            (Value::Array(all), Some(range), _) => (
                all.iter().enumerate().map(|(at, it)| (format!("{path}[{at}]"), it)).collect(),
                range,
            ),
            (Value::Object(all), _, Some(range)) => {
                (all.iter().map(|(key, it)| (format!("{path}.{key}"), it)).collect(), range)
            }
            (_, Some(_), _) => return self.invalid(path, value, "be a list".to_owned()),
            (_, None, Some(_)) => return self.invalid(path, value, "be an object".to_owned()),
        };
        if !is_within(items.len(), range) {
            self.invalid(path, value, format!("have from {} to {} items", range[0], range[1]));
        }
        items.into_iter().for_each(|(path, item)| self.item(&path, item, field));
    }

    fn item(&mut self, path: &str, value: &Value, field: &Field) {
        let range @ [least, most] = field.range.unwrap_or([0, i64::MAX]);
        let wanted = match (field.is.as_deref().unwrap_or("string"), value) {
            ("string", Value::String(text)) if field.instance_type => {
                return self.instance_type(path, text);
            }
            ("string", Value::String(text))
                if !field.one_of.is_empty() && !field.one_of.contains(text) =>
            {
                format!("be one of {}", list(&field.one_of))
            }
            ("string", Value::String(text))
                if !is_within(text.chars().count(), range) && field.matches(text) =>
            {
                format!("have from {least} to {most} characters")
            }
            ("string", Value::String(text)) if !field.matches(text) => {
                format!("match {}", field.pattern.as_deref().unwrap_or_default())
            }
            ("string", Value::String(_)) | ("boolean", Value::Bool(_)) => return,
            ("timestamp", Value::String(_) | Value::Number(_)) => return,
            ("integer", _) if value.as_i64().is_some_and(|number| is_within(number, range)) => {
                return;
            }
            ("integer", _) => format!("be a whole number from {least} to {most}"),
            ("string", _) => "be text".to_owned(),
            ("boolean", _) => "be true or false".to_owned(),
            ("timestamp", _) => "be a date and a time".to_owned(),
            (structure, _) => return self.structure(path, value, structure),
        };
        self.invalid(path, value, wanted);
    }

    fn instance_type(&mut self, path: &str, name: &str) {
        if !self.instance_types.contains(&name) {
            let advice = "Check its spelling, which is as in ml.p5.48xlarge. A type that is newer than this headwarden is not known to it.";
            self.refuse(
                "type-unknown",
                format!("{path} is {name}, which HyperPod does not have"),
                advice,
            );
        }
    }
}

fn is_within(number: impl TryInto<i64>, [least, most]: [i64; 2]) -> bool {
    number.try_into().is_ok_and(|number| (least..=most).contains(&number))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_pattern_compiles_and_refuses_something() {
        let fields = MODEL.values().flatten().filter(|(_, field)| field.pattern.is_some());
        for (key, field) in fields {
            assert!(!field.matches("") || !field.matches("\n\0"), "{key}");
        }
    }

    #[test]
    fn a_flaw_names_its_place_and_what_is_wanted() {
        let storage =
            json!([{ "EbsVolumeConfig": { "VolumeSizeInGB": 0, "rootVolume": true } }, {}]);
        let request = json!({ "RestrictedInstanceGroups": [{
            "InstanceCount": 1.5, "InstanceType": "ml.x", "InstanceGroupName": "a", "InstanceStorageConfigs": storage,
        }], "NodeRecovery": null });
        let said = |flaw: Flaw| {
            format!("{}. {}", flaw.summary, flaw.advice.text)
                .replace("RestrictedInstanceGroups[0]", "")
        };
        let mut found = Vec::from_iter(flaws(&request, UPDATE, &["ml.x"]).into_iter().map(said));
        found.sort();
        assert_eq!(
            found,
            [
                ".ExecutionRole is missing. Add it, or check its spelling.",
                ".InstanceCount cannot be 1.5. It must be a whole number from 0 to 6758.",
                ".InstanceStorageConfigs[0].EbsVolumeConfig.VolumeSizeInGB cannot be 0. It must be a whole number from 1 to 16384.",
                ".InstanceStorageConfigs[1] cannot be {}. It must have exactly one of EbsVolumeConfig, FsxLustreConfig, FsxOpenZfsConfig.",
                "NodeRecovery cannot be null. It must be text.",
                "UpdateCluster does not take .InstanceStorageConfigs[0].EbsVolumeConfig.rootVolume. Spell it RootVolume.",
            ]
        );
    }
}
