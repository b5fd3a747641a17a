//! Keeps docs/reference/rules.md equal to the rules. `UPDATE_DOCS=1 cargo test -p headwarden-diagnose` writes it.

use std::collections::BTreeMap;

use headwarden_model::diagnosis::Role;

use super::{Effect, Rule, Rules, Template};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/rules.md");

const INTRODUCTION: &str = "# Rules

Generated from [the rule files](../../crates/diagnose/rules), which also hold the patterns and more examples.
[Diagnosing logs](diagnose.md) explains roles, weights and effects, and how a site adds or disables a rule.
";

fn prose(template: &Template) -> String {
    let text = template.fill(|_| Vec::new());
    ['*', '_', '<', '[', '$'].iter().fold(text, |text, c| text.replace(*c, &format!("\\{c}")))
}

fn entry(rule: &Rule) -> String {
    let mut traits = vec![rule.role.to_string()];
    if rule.role != Role::Harmless {
        traits.push(format!("weight {}", rule.weight()));
    }
    if rule.effect != Effect::Fatal {
        traits.push(format!("{:?}", rule.effect).to_lowercase());
    }
    let (summary, advice) = (prose(&rule.summary), prose(&rule.advice));
    let mut text = format!("\n### `{}`\n\n*{}*: {summary}. {advice}", rule.id, traits.join(", "));
    text.extend(rule.read_next.as_ref().map(|log| format!(" Read next: {}.", prose(log))));
    text.extend(rule.in_lifecycle.as_ref().map(|variant| {
        format!(" In a provisioning log it is `{}`: {}", variant.id, prose(&variant.advice))
    }));
    text + &format!("\n\n```text\n{}\n```\n", rule.matches[0])
}

#[test]
fn the_reference_is_up_to_date() {
    let mut sections = BTreeMap::new();
    for rule in Rules::built_in().all {
        let is_harmless = rule.role == Role::Harmless;
        let title = if is_harmless { "Harmless lines".into() } else { format!("`{}`", rule.cause) };
        sections.entry((is_harmless, title)).or_insert_with(String::new).push_str(&entry(&rule));
    }
    let sections = sections.iter().map(|((_, title), entries)| format!("\n## {title}\n{entries}"));
    let page = INTRODUCTION.to_owned() + &sections.collect::<String>();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page, "run this test with UPDATE_DOCS=1");
}
