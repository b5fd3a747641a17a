//! The JSON of `dcgmi diag`, in versions 3 and 4.

use headwarden_model::run::Score;
use serde_json::Value;

use crate::sections::{Section, Status, plain};

/// A warning's `error_severity` that blames the setup, such as persistence mode being off.
const CONFIGURATION: u64 = 5;
const SOFTWARE_CATEGORIES: std::ops::RangeInclusive<u64> = 3..=8;

const GPU_LOST: Status = Status::Exit(238);

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text_of(warning: &Value) -> Option<&str> {
    warning["warning"].as_str().or(warning["warnings"].as_str())
}

fn blames_the_setup(warning: &Value) -> bool {
    warning["error_severity"].as_u64() == Some(CONFIGURATION)
        || warning["error_category"].as_u64().is_some_and(|it| SOFTWARE_CATEGORIES.contains(&it))
}

/// `None` if it is not DCGM's report.
pub fn score(section: &Section) -> Option<(Score, String)> {
    if section.status == GPU_LOST {
        return Some((Score::Failed("DCGM finds a GPU lost".to_owned()), String::new()));
    }
    let text = section.text();
    // Warnings may come before the JSON, and after it.
    let json: Value =
        serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter().next()?.ok()?;
    let report = json.get("DCGM Diagnostic").or(json.get("DCGM GPU Diagnostic"))?;
    let unknown =
        |why: &str, text: &str| Some((Score::Unknown(format!("DCGM {why}")), text.to_owned()));
    if let Some(error) = report["runtime_error"].as_str() {
        return unknown("could not run", error);
    }

    let (mut has_passed_one, mut excuse) = (false, None);
    for test in items(&report["test_categories"]).flat_map(|category| items(&category["tests"])) {
        let results = Vec::from_iter(items(&test["results"]).chain(test.get("test_summary")));
        has_passed_one |= results.iter().any(|it| it["status"] == "Pass");
        let is_known = |it: &&Value| {
            it.is_null()
                || ["Pass", "Fail", "Warn", "Skip", "Not Run"]
                    .iter()
                    .any(|word| it["status"] == *word)
        };
        if !results.iter().all(is_known) {
            return None;
        }
        let failures = Vec::from_iter(results.into_iter().filter(|it| it["status"] == "Fail"));
        if failures.is_empty() {
            continue;
        }
        let warnings = Vec::from_iter(failures.iter().flat_map(|it| items(&it["warnings"])));
        let real = warnings.iter().find(|it| !blames_the_setup(it));
        if warnings.is_empty() || real.is_some() {
            let name = plain(test["name"].as_str().unwrap_or_default());
            let evidence = real.and_then(|it| text_of(it)).unwrap_or_default();
            return Some((
                Score::Failed(format!("it fails DCGM's {name} test")),
                evidence.to_owned(),
            ));
        }
        excuse = Some(text_of(warnings[0]).unwrap_or_default());
    }
    match excuse {
        Some(text) => unknown("objects to the node's setup, and not to its hardware", text),
        None if !has_passed_one => unknown("ran no test", ""),
        None if section.status == Status::Exit(0) => Some((Score::Passed, String::new())),
        None => unknown("failed, and names no test", ""),
    }
}
