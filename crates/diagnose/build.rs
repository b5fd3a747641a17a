//! Works out the needles of the built-in patterns, which would take half of every start.

#[path = "src/rules/needles.rs"]
mod needles;

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut known = std::collections::BTreeMap::new();
    for file in fs::read_dir("rules")? {
        let path = file?.path();
        let named = |error: &dyn std::fmt::Display| format!("{}: {error}", path.display());
        let tables: toml::Table =
            fs::read_to_string(&path)?.parse().map_err(|error| named(&error))?;
        for rule in tables.get("rule").and_then(toml::Value::as_array).into_iter().flatten() {
            let patterns =
                rule.get("patterns").and_then(toml::Value::as_array).into_iter().flatten();
            for pattern in patterns.chain(rule.get("unless")).filter_map(toml::Value::as_str) {
                let alternatives =
                    needles::by_alternative(pattern).map_err(|error| named(&error))?;
                known.insert(pattern.to_owned(), format!("&{alternatives:?}"));
            }
        }
    }
    let mut table = String::from("&[");
    for (pattern, alternatives) in known {
        write!(table, "({pattern:?}, {alternatives}),")?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("needles.rs"), table + "]")?)
}
