//! Tells an error from a report that there was none, as a health check prints at the start of many jobs.

use std::ops::Range;

use headwarden_model::Cause;

use super::passage::Passage;
use super::surroundings;
use crate::pattern;
use crate::rules::Rule;

const REACH: usize = 60;

pattern!(
    LOOKED_FOR = r"\b(?:no|zero|without|(?:check|scan|look|watch|test)\w* for)(?: any| new)? \z"
);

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
    let line = surroundings(passage, span, REACH);
    let (before, after) =
        (&passage.text[line.start..span.start], &passage.text[span.end..line.end]);
    let is_counted = COUNTED.is_match(after);
    // After another fault, a 0 may be what was not found or not valid.
    let may_be_counted = is_counted || rule.cause == Cause::GpuHardware;
    (may_be_counted && (LOOKED_FOR.is_match(before) || NONE_AFTER.is_match(after)))
        || (is_counted && ZERO_BEFORE.is_match(before))
}
