use std::collections::BTreeSet;

use headwarden_model::{Call, Fault, Page};

/// The items of the first pages of a list that is sorted newest first, where the rest can be spared.
pub async fn newest<T, F>(
    call: Call,
    most_pages: usize,
    read: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>, Fault>
where
    F: Future<Output = Result<Page<T>, Fault>>,
{
    let (mut all, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
    for _ in 0..most_pages {
        let Page { items, next } = read(token).await?;
        all.extend(items);
        token = match next {
            None => break,
            Some(next) if seen.insert(next.clone()) => Some(next),
            Some(_) => return Err(Fault::endless(call)),
        };
    }
    Ok(all)
}
