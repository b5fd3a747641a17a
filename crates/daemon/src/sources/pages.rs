use std::collections::BTreeSet;

use headwarden_model::{Call, Fault, Page};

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
