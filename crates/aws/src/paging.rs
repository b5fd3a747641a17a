use std::collections::BTreeSet;

use headwarden_model::Fault;

/// 100,000 instances.
const MAX_PAGES: usize = 1000;

/// Every item of every page, or a fault.
///
/// The SDK's paginators stop silently at a repeated token, which passes half a list for the whole.
pub async fn collect<T, F>(
    action: &str,
    page: impl Fn(Option<String>) -> F,
) -> Result<Vec<T>, Fault>
where
    F: Future<Output = Result<(Vec<T>, Option<String>), Fault>>,
{
    let (mut items, mut token, mut seen) = (Vec::new(), None, BTreeSet::new());
    loop {
        let (more, next) = page(token).await?;
        items.extend(more);
        token = next.filter(|token| !token.is_empty());
        match &token {
            None => return Ok(items),
            Some(token) if seen.insert(token.clone()) && seen.len() < MAX_PAGES => {}
            Some(_) => {
                return Err(Fault::unreachable(format!("{action} repeats its pages without end")));
            }
        }
    }
}
