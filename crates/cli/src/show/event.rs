use headwarden_wire::Event;

use super::text::{FAINT, clean, clock, paint, quote, shorten};

/// Its summary, and the start of its detail unless that is a diff.
pub fn gist(event: &Event) -> String {
    let detail = event.detail.as_deref().filter(|detail| !detail.starts_with("--- "));
    let detail = detail.map(|detail| format!(": {}", shorten(detail, 200))).unwrap_or_default();
    format!("{}{detail}", event.summary)
}

pub fn event_line(event: &Event) -> String {
    let stamp = format!("{} {:>5} {:15}", clock(event.time), event.id, event.source);
    format!("{} {}\n", paint(FAINT, &stamp), clean(&gist(event)))
}

/// The newest last, as in any log.
pub fn events(events: &[Event]) -> String {
    if events.is_empty() {
        "No events.\n".to_owned()
    } else {
        events.iter().rev().map(event_line).collect()
    }
}

pub fn event(event: &Event) -> String {
    event_line(&Event { detail: None, ..event.clone() })
        + &quote("  ", event.detail.as_deref().unwrap_or_default())
}
