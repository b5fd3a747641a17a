use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use headwarden_model::hyperpod::{Call, LogEvent, LogSearch, Page};
use jiff::Timestamp;

use crate::paging::page;
use crate::{Clients, Result, if_it_exists};

/// 2024-01-01. CloudWatch searches backwards only from this on.
const EARLIEST_BACKWARDS: i64 = 1_704_067_200_000;

impl Clients {
    pub async fn search_logs(
        &self,
        group: &str,
        search: &LogSearch,
        token: Option<&str>,
    ) -> Result<Page<LogEvent>> {
        let earliest = if search.newest_first { EARLIEST_BACKWARDS } else { 0 };
        let request = (self.logs.filter_log_events())
            .log_group_name(group)
            .log_stream_name_prefix(search.streams.prefix())
            .start_time(search.start.as_millisecond().max(earliest))
            .set_filter_pattern(any_of(search.phrases))
            .set_start_from_head(search.newest_first.then_some(false))
            .set_next_token(token.map(str::to_owned));
        // The group is made when a script first writes to it.
        let output = if_it_exists(self.send(Call::FilterLogEvents, request.send()).await)?;
        let (events, next) = output.map(|output| (output.events, output.next_token)).unzip();
        let events = events.into_iter().flatten().flatten().filter_map(event);
        Ok(page(
            events.filter(|event| event.stream.starts_with(search.streams.prefix())),
            next.flatten(),
        ))
    }

    pub async fn stream_tail(
        &self,
        group: &str,
        stream: &str,
        events: u32,
        token: Option<&str>,
    ) -> Result<Option<Page<String>>> {
        let request = (self.logs.get_log_events())
            .log_group_name(group)
            .log_stream_name(stream)
            .limit(events.cast_signed())
            .set_next_token(token.map(str::to_owned));
        let output = if_it_exists(self.send(Call::GetLogEvents, request.send()).await)?;
        Ok(output.map(|output| {
            let messages = output.events.into_iter().flatten().filter_map(|event| event.message);
            // There is always a token. At the start of the stream it is the one that was sent.
            page(messages, output.next_backward_token.filter(|next| Some(next.as_str()) != token))
        }))
    }
}

fn any_of(phrases: &[&str]) -> Option<String> {
    let or = if phrases.len() > 1 { "?" } else { "" };
    phrases.iter().map(|phrase| format!("{or}\"{phrase}\"")).reduce(|all, next| all + " " + &next)
}

fn event(event: FilteredLogEvent) -> Option<LogEvent> {
    Some(LogEvent {
        stream: event.log_stream_name?,
        time: Timestamp::from_millisecond(event.timestamp?).ok()?,
        id: event.event_id?,
        message: event.message.unwrap_or_default(),
    })
}
