use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use jiff::Timestamp;
use textwrap::{Options, WordSplitter};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// One line that is safe to print: logs and node reasons can hold escape sequences.
pub fn clean(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if (c.is_control() && c != '\t') || reorders(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", clean(text))
}

/// Each line of `text` behind `prefix`.
pub fn block(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{}\n", clean(line))).collect()
}

/// Indented, and broken between words to a width that is easy to read.
pub fn paragraph(text: &str) -> String {
    // A path or a flag must stay whole, so that it can be copied.
    let whole_words =
        Options::new(96).break_words(false).word_splitter(WordSplitter::NoHyphenation);
    block("  ", &textwrap::fill(&text.replace('\n', " "), whole_words))
}

/// Captured text, set apart from our own words.
pub fn quote(indent: &str, text: &str) -> String {
    block(&format!("{indent}{FAINT}|{FAINT:#} "), text)
}

pub fn command(indent: &str, line: &str) -> String {
    format!("{indent}{}\n", paint(COMMAND, &format!("$ {line}")))
}

/// The first line, cut to `width` characters.
pub fn shorten(text: &str, width: usize) -> String {
    let short: String =
        text.trim().lines().next().unwrap_or_default().chars().take(width).collect();
    if short.len() < text.trim().len() { short + "..." } else { short }
}

/// The time between two moments, in its two largest units.
pub fn span(from: Timestamp, to: Timestamp) -> String {
    length(to.duration_since(from).as_secs())
}

pub fn length(seconds: i64) -> String {
    match seconds.max(0) {
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m {}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h {}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {}h", s / 86_400, s % 86_400 / 3600),
    }
}

pub fn ago(time: Timestamp, now: Timestamp) -> String {
    format!("{} ago", span(time, now))
}

pub fn clock(time: Timestamp) -> String {
    format!("{time:.0}")
}

/// Aligned columns, or `if_empty`.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    if_empty: &str,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(|cell| clean(&cell))));
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    if table.is_empty() { format!("{if_empty}\n") } else { table.trim_fmt() + "\n" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn captured_text_cannot_drive_the_terminal() {
        assert_eq!(clean("a\x1b[2J\r\nb\u{9b}\u{202e}é"), r"a\u{1b}[2J\r\nb\u{9b}\u{202e}é");
        assert_eq!(table(["A"], [["x\ny".to_owned()]], ""), "A\nx\\ny\n");
    }
}
