//! How every pattern is compiled.

use std::convert::Infallible;
use std::ops::Range;

use regex_automata::meta::Regex;
use regex_automata::util::syntax;
use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{self, AssertionKind, Ast, Visitor};

/// What srun, torchrun and PyTorch put before each line of a rank.
const LABELS: &str = r"(?:\x20*\d+:\x20)?(?:\[(?:rank|default)\d+\]:\x20?)*";

/// The wordings are ASCII, and Unicode classes would cost megabytes.
///
/// With a `prefilter` it searches faster, and takes more time and memory to compile.
pub(crate) fn compile(pattern: &str, prefilter: bool) -> Result<Regex, String> {
    let syntax =
        syntax::Config::new().unicode(false).utf8(false).case_insensitive(true).multi_line(true);
    let config = Regex::config().utf8_empty(false).auto_prefilter(prefilter);
    Regex::builder()
        .syntax(syntax)
        .configure(config)
        .build(&past_labels(pattern)?)
        .map_err(|error| error.to_string())
}

/// Lets each line that a pattern starts, with `^` or `\n`, have [`LABELS`] first.
fn past_labels(pattern: &str) -> Result<String, String> {
    let parsed = Parser::new().parse(pattern).map_err(|error| error.to_string())?;
    let Ok(starts) = ast::visit(&parsed, LineStarts::default());
    let mut pattern = pattern.to_owned();
    for start in starts.into_iter().rev() {
        pattern.replace_range(start.clone(), &format!("(?:{}{LABELS})", &pattern[start]));
    }
    Ok(pattern)
}

#[derive(Default)]
struct LineStarts(Vec<Range<usize>>);

impl Visitor for LineStarts {
    type Output = Vec<Range<usize>>;
    type Err = Infallible;

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), Infallible> {
        let is_one = match ast {
            Ast::Assertion(it) => it.kind == AssertionKind::StartLine,
            Ast::Literal(it) => it.c == '\n',
            _ => false,
        };
        self.0.extend(is_one.then(|| ast.span().start.offset..ast.span().end.offset));
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }
}
