use std::collections::BTreeSet;

use headwarden_model::Fault;
use headwarden_model::hyperpod::{Call, Cloud, ClusterRef, LogEvent, LogSearch, Page};

/// CloudWatch ends a page after searching for a while, whether or not it has found anything.
const MAX_PAGES: usize = 2000;

/// A list that is sorted newest first, to its end or until it has given `enough` items.
pub async fn newest<T, F>(
    call: Call,
    enough: usize,
    read: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>, Fault>
where
    F: Future<Output = Result<Page<T>, Fault>>,
{
    let (mut all, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
    loop {
        let Page { items, next } = read(token).await?;
        all.extend(items);
        token = match next.filter(|_| all.len() < enough) {
            None => return Ok(all),
            Some(next) if seen.len() < MAX_PAGES && seen.insert(next.clone()) => Some(next),
            Some(_) => return Err(Fault::endless(call)),
        };
    }
}

/// The same for a search of the cluster's logs.
pub async fn search(
    cloud: &dyn Cloud,
    cluster: &ClusterRef,
    search: &LogSearch,
    enough: usize,
) -> Result<Vec<LogEvent>, Fault> {
    let read = |token: Option<String>| async move {
        cloud.search_logs(cluster, search, token.as_deref()).await
    };
    newest(Call::FilterLogEvents, enough, read).await
}
