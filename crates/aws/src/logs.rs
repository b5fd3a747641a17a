use aws_sdk_cloudwatchlogs::Client;
use aws_sdk_cloudwatchlogs::error::ProvideErrorMetadata;
use aws_sdk_cloudwatchlogs::types::FilteredLogEvent;
use headwarden_model::{ClusterRef, Fault, LogEvent, LogPage};
use jiff::Timestamp;

use crate::fault::describe;

const STREAMS: &str = "LifecycleConfig/";

pub async fn lifecycle_page(
    client: &Client,
    cluster: &ClusterRef,
    start: Timestamp,
    token: Option<&str>,
) -> Result<LogPage, Fault> {
    let request = client
        .filter_log_events()
        .log_group_name(cluster.log_group())
        .log_stream_name_prefix(STREAMS)
        .start_time(start.as_millisecond().max(0))
        .set_next_token(token.map(str::to_owned));
    match request.send().await {
        Ok(output) => Ok(LogPage {
            events: output.events.into_iter().flatten().filter_map(event).collect(),
            next: output.next_token.filter(|token| !token.is_empty()),
        }),
        // The group is made when a script first writes to it.
        Err(error) if error.code() == Some("ResourceNotFoundException") => Ok(LogPage::default()),
        Err(error) => Err(describe("logs:FilterLogEvents", &error)),
    }
}

fn event(event: FilteredLogEvent) -> Option<LogEvent> {
    let (group, instance) = event.log_stream_name()?.strip_prefix(STREAMS)?.split_once('/')?;
    // Any job may be able to create a stream, and these names end up in summaries and commands.
    let is_name = |name: &str| {
        !name.is_empty()
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if !is_name(group) || !is_name(instance) {
        return None;
    }
    Some(LogEvent {
        group: group.into(),
        instance: instance.into(),
        time: Timestamp::from_millisecond(event.timestamp?).ok()?,
        id: event.event_id?,
        message: event.message.unwrap_or_default(),
    })
}
