use jiff::{SignedDuration, Span, SpanRelativeTo};

/// A length of time as a person writes it, such as `90s`, `2h` or `7d`, from a second up to `most`.
pub fn parse_span(text: &str, most: SignedDuration) -> Result<SignedDuration, String> {
    let span = text.trim().parse::<Span>().ok();
    span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
        .filter(|duration| (SignedDuration::from_secs(1)..=most).contains(duration))
        .ok_or_else(|| {
            format!("expected a duration from 1s to {}d, such as 30m or 2h", most.as_hours() / 24)
        })
}

/// The longest that anything is paused or waited for.
pub const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
