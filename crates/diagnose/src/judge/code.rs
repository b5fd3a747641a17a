//! Tells code and data from output. They may name any error without having had it.

use super::passage::Passage;
use super::prefix::body;
use crate::pattern;

pattern! {
    CODE =
        r"\A(?:\++[ (\[]" // set -x
        r"|# (?-i:HELP|TYPE) |#+ (?-i:[a-z]|NOTE|TODO)|#SBATCH |(?:export |declare -x )?(?-i:[A-Z][A-Z\d]*_[A-Z\d_]+)=" // a script or an environment that was printed
        r"|(?:│|\|) (?:❱ )?\d+ |-+> \d+ " // the listings of rich and IPython
        r"|\S+::\S.* (?-i:PASSED|SKIPPED|XFAIL)\b|(?-i:PASSED|XFAIL) \S+::" // the name of a test
        r#"|[{"']*(?:prompt|question|instruction|assistant|generated(?: text)?|completion)(?: #?\d+)?["']?: "# // a model's text
        r#"|(?:\d+ )?(?-i:raise [A-Za-z_.]+(?:\(|$)|assert .*, f?["']|except\b.*:$|(?:el)?if .*(?::|then)$"#
        r#"|(?:print|printf|echo|grep|egrep)(?:\(| +["'-])|f["']"#
        r"|(?:self\.)?(?:_?log(?:ger|ging)?|warnings)\.\w+\())"
}

pattern! {
    FRAME = r#"File "[^"\n]+", line \d+(?:, in \S+)?$"#
}

/// How far a traceback sets its source in.
pub(super) const INDENT_OF_CODE: usize = 4;

/// Python shows at most a few lines of a statement under its frame.
const LONGEST_STATEMENT: usize = 4;

pub(crate) fn looks_like_code(line: &[u8]) -> bool {
    CODE.is_match(body(line))
}

pub(super) fn is_code(passage: &Passage, n: usize) -> bool {
    looks_like_code(passage.line(n))
        || (passage.lines[n].indent >= INDENT_OF_CODE && follows_a_frame(passage, n))
}

/// Whether only a frame's source comes between that frame and line `n`.
pub(super) fn follows_a_frame(passage: &Passage, n: usize) -> bool {
    let mut above = (0..n).rev().take(LONGEST_STATEMENT);
    let less_indented = above.find(|above| passage.lines[*above].indent < INDENT_OF_CODE);
    less_indented.is_some_and(|above| FRAME.is_match(passage.line(above)))
}
