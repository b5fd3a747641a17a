use serde_json::{Value, json};

use super::{AccountState, Answer, Call, LogEvent};
use crate::LOG_GROUP;

const MAX_EVENTS: usize = 10_000;
const MAX_BYTES: usize = 1 << 20;

/// CloudWatch ends a page once it has searched for a while, however little it found. It does not
/// say after how much, so this is a guess.
const MAX_BYTES_SEARCHED: usize = 10 << 20;

pub(super) fn answer(state: &mut AccountState, call: &Call) -> Answer<Value> {
    if state.logs.is_empty() || call.text("logGroupName") != Some(LOG_GROUP) {
        return Err("ResourceNotFoundException");
    }
    // By the writer's timestamp, as CloudWatch has them.
    if !state.logs.is_sorted_by_key(|event| event.time) {
        state.logs.sort_by_key(|event| event.time);
    }
    match call.operation {
        "FilterLogEvents" => Ok(filter(state, call)),
        "GetLogEvents" => tail(state, call),
        _ => Err("UnknownOperationException"),
    }
}

fn select(state: &AccountState, is_wanted: impl Fn(&&LogEvent) -> bool) -> Vec<&LogEvent> {
    state.logs.iter().filter(is_wanted).collect()
}

fn filter(state: &AccountState, call: &Call) -> Value {
    let prefix = call.text("logStreamNamePrefix").unwrap_or_default();
    let start = call.request["startTime"].as_i64().unwrap_or(0);
    let mut all =
        select(state, |it| it.stream.starts_with(prefix) && it.time.as_millisecond() >= start);
    if call.request["startFromHead"] == false {
        all.reverse();
    }
    // Only a quoted phrase, or several that each follow a question mark.
    let pattern = call.text("filterPattern").unwrap_or("\"\"");
    let phrases = Vec::from_iter(pattern.split('"').skip(1).step_by(2));
    let is_match = |event: &&&LogEvent| phrases.iter().any(|it| event.message.contains(it));

    let (mut searched, mut bytes, mut count) = (0, 0, 0);
    let fits = |event: &&&LogEvent| {
        searched += event.message.len();
        if is_match(event) {
            (bytes, count) = (bytes + event.message.len(), count + 1);
        }
        searched <= MAX_BYTES_SEARCHED && bytes <= MAX_BYTES && count <= MAX_EVENTS
    };
    let most = call.page(&all, "nextToken", all.len()).0.iter().take_while(fits).count();
    let (page, next) = call.page(&all, "nextToken", most);
    let show = |event: &&LogEvent| {
        json!({
            "eventId": event.id.to_string(),
            "logStreamName": event.stream,
            "timestamp": event.time.as_millisecond(),
            "message": event.message,
        })
    };
    json!({ "events": page.iter().filter(is_match).map(show).collect::<Vec<_>>(), "nextToken": next })
}

/// From the end backwards. Its token is never absent, and repeats at the start of the stream.
fn tail(state: &AccountState, call: &Call) -> Answer<Value> {
    let mut all = select(state, |it| call.text("logStreamName") == Some(&it.stream));
    if all.is_empty() {
        return Err("ResourceNotFoundException");
    }
    all.reverse();
    let most = call.request["limit"].as_u64().map_or(MAX_EVENTS, |most| most as usize);
    let (page, next) = call.page(&all, "nextToken", most);

    let next = next.unwrap_or_else(|| format!("e{}", all.len()));
    let show = |event: &&LogEvent| json!({ "timestamp": event.time.as_millisecond(), "message": event.message });
    Ok(
        json!({ "events": page.iter().rev().map(show).collect::<Vec<_>>(), "nextBackwardToken": next, "nextForwardToken": "f" }),
    )
}
