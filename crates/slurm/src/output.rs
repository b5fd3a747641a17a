//! Tells where a command's records end, and whether what it printed was understood.

use headwarden_host::Output;
use headwarden_model::Fault;

pub(crate) fn understood<T>(
    name: &str,
    output: Output,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<T, Fault> {
    let text = output.checked(name)?;
    parse(&text).ok_or_else(|| {
        Fault::unreachable(format!("cannot understand what {name} printed")).quoting(&text)
    })
}

pub(crate) fn nonce() -> Result<String, Fault> {
    getrandom::u64()
        .map(|n| format!("{n:016x}"))
        .map_err(|error| Fault::unreachable(format!("no randomness: {error}")))
}

/// Closes a record that holds users' text, which cannot contain a word that is new.
pub(crate) fn end_mark() -> Result<String, Fault> {
    Ok(format!("~{}~", nonce()?))
}
