//! Tells an error from a report that there was none, as a health check prints at the start of many jobs.

use std::ops::Range;

use headwarden_model::Cause;
use headwarden_model::diagnosis::Blame;

use super::passage::Passage;
use super::prefix::body;
use super::surroundings;
use crate::pattern;
use crate::rules::Rule;

const REACH: usize = 60;

pattern! {
    LOOKED_FOR =
        r"\b(?:no|zero|without)(?: any| new)? \z"
        r#"|\b(?:(?:check|scan|look|watch|test|search|grep)\w* (?:\S+ )?for|detects) [\w "']{0,30}\z"#
}

pattern!(NAME_OF_A_CHECK = r#"\b(?:name|check|test|pattern)"? ?[:=] ?"[^"]*\z"#);

pattern! {
    /// A line of a checklist, or a metric for Prometheus that stands at 0.
    PASSED = r"\A(?:\[ ?(?:OK|PASS(?:ED)?) ?\]|(?-i:PASS):|\xe2\x9c[\x85\x93\x94])|(?:\.\.\.|:) ?(?-i:OK|PASS(?:ED)?)\z|\A[\w:]+(?:\{.*\})? 0(?:\.0)?\z"
}

pattern! {
    /// A 0 after any other word may be the number of a GPU or a rank.
    ZERO_BEFORE = r"(?:\A|[:,;(\]]|\b(?:found|detected|has|had|with|saw|reports?|and)) ?0 \z"
}

pattern!(COUNTED = r"\A(?:s|\(s\)|[ _]count|[ _]total)\b");

pattern! {
    NONE_AFTER =
        r#"\A(?:s|\(s\))?(?:[ _](?:count|total|detected|found|seen|occurred|pending|\([^)]*\)|(?:on|for) \w+ ?\d*))*["']? ?[:=|] ?["']?"#
        r"(?:0|no|none|false|N/A)(?:\.?\z|[,;)}\x22']| [^a-z\d]| \w+ ?[:=])"
}

pub(super) fn is_denied(rule: &Rule, passage: &Passage, span: &Range<usize>) -> bool {
    let near = surroundings(passage, span, REACH);
    let (before, after) =
        (&passage.text[near.start..span.start], &passage.text[span.end..near.end]);
    let is_counted = COUNTED.is_match(after);
    // After another fault, a 0 may be what was not found or not valid.
    let may_be_counted = is_counted || rule.cause == Cause::GpuHardware;
    let line = passage.line(passage.line_at(span.start));
    let has_passed = || {
        [line, body(line)].iter().any(|it| PASSED.is_match(*it)) || NAME_OF_A_CHECK.is_match(before)
    };
    (may_be_counted && (LOOKED_FOR.is_match(before) || NONE_AFTER.is_match(after)))
        || (rule.cause.blame() == Blame::Cluster && has_passed())
        || (is_counted && ZERO_BEFORE.is_match(before))
}
