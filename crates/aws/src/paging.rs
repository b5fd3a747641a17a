use std::collections::BTreeSet;

use headwarden_model::Fault;
use headwarden_model::hyperpod::{Call, Page};

/// 100,000 instances.
const MAX_PAGES: usize = 1000;

pub fn page<T>(items: impl IntoIterator<Item = T>, next: Option<String>) -> Page<T> {
    Page { items: items.into_iter().collect(), next: next.filter(|token| !token.is_empty()) }
}

/// Every item of every page, or a fault.
///
/// The SDK's paginators stop silently at a repeated token, which passes half a list for the whole.
pub async fn collect<T, F>(call: Call, read: impl Fn(Option<String>) -> F) -> Result<Vec<T>, Fault>
where
    F: Future<Output = Result<Page<T>, Fault>>,
{
    let (mut all, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
    loop {
        let Page { items, next } = read(token).await?;
        all.extend(items);
        token = next;
        match &token {
            None => return Ok(all),
            Some(token) if seen.insert(token.clone()) && seen.len() < MAX_PAGES => {}
            Some(_) => return Err(Fault::endless(call)),
        }
    }
}
