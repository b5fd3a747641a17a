//! Slurm's compressed host lists, such as `ip-10-1-65-[134,171-173]`.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;
use std::ops::RangeInclusive;

/// The most names that one list may stand for: twice HyperPod's `MaxNodeCount`.
pub const MAX_HOSTS: usize = 65_536;

const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the host list has unbalanced brackets")]
    Brackets,
    #[error("the host list has {0:?} where a number or a rising range belongs")]
    Range(String),
    #[error("the host list stands for more than {MAX_HOSTS} names")]
    TooLong,
    #[error("the host list has a name of more than {MAX_NAME_BYTES} bytes")]
    LongName,
}

/// Whether it could be a node's name, and is safe as one word of a command.
pub fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Every name in `list`, in order.
pub fn expand(list: &str) -> Result<Vec<String>, Error> {
    let mut in_brackets = false;
    let patterns = list.split(|c: char| {
        in_brackets = (in_brackets || c == '[') && c != ']';
        !in_brackets && (c == ',' || c.is_whitespace())
    });
    let mut hosts = Vec::new();
    for pattern in patterns.filter(|pattern| !pattern.is_empty()) {
        hosts.extend(expand_pattern(pattern)?);
        if hosts.len() > MAX_HOSTS {
            return Err(Error::TooLong);
        }
    }
    Ok(hosts)
}

/// Numbers from one to another, and the width that they are padded to.
type Range = (RangeInclusive<u64>, usize);

/// The size is worked out first, so that a list which is too large costs nothing.
fn expand_pattern(mut rest: &str) -> Result<Vec<String>, Error> {
    let (mut parts, mut count, mut bytes) = (Vec::new(), 1u64, 0);
    while let Some((literal, tail)) = rest.split_once('[') {
        let (ranges, tail) = tail.split_once(']').ok_or(Error::Brackets)?;
        let ranges: Vec<_> = ranges.split(',').map(range).collect::<Result<_, _>>()?;
        let sizes = ranges.iter().map(|(it, _)| (it.end() - it.start()).saturating_add(1));
        count = count.saturating_mul(sizes.fold(0, u64::saturating_add));
        let widths = ranges.iter().map(|(it, width)| digits(*it.end()).max(*width));
        bytes += literal.len() + widths.max().unwrap_or(0);
        parts.push((literal, ranges));
        rest = tail;
    }
    if rest.contains(']') || parts.iter().any(|(literal, _)| literal.contains(']')) {
        return Err(Error::Brackets);
    } else if count > MAX_HOSTS as u64 {
        return Err(Error::TooLong);
    } else if bytes + rest.len() > MAX_NAME_BYTES {
        return Err(Error::LongName);
    }

    let mut stems = vec![String::new()];
    for (literal, ranges) in parts {
        let numbers = || ranges.iter().flat_map(|(it, width)| it.clone().zip(repeat(*width)));
        stems = (stems.iter())
            .flat_map(|stem| {
                numbers().map(move |(n, width)| format!("{stem}{literal}{n:0>width$}"))
            })
            .collect();
    }
    Ok(stems.into_iter().map(|stem| stem + rest).collect())
}

fn range(text: &str) -> Result<Range, Error> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(low), Ok(high)) if low <= high => Ok((low..=high, first.len())),
        _ => Err(Error::Range(text.chars().take(50).collect())),
    }
}

/// A short list that [`expand`]s to the given names, sorted and without repeats.
pub fn compress<S: AsRef<str>>(hosts: impl IntoIterator<Item = S>) -> String {
    // Numbers are keyed by width first, since `n08` and `n8` are different hosts.
    let mut stems: BTreeMap<&str, BTreeSet<(usize, u64)>> = BTreeMap::new();
    let (hosts, mut plain) = (Vec::from_iter(hosts), BTreeSet::new());
    for host in &hosts {
        let host = host.as_ref();
        let stem = host.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &host[stem.len()..];
        match digits.parse() {
            Ok(n) if digits.len() <= MAX_NAME_BYTES => {
                stems.entry(stem).or_default().insert((digits.len(), n))
            }
            _ => plain.insert(host.to_owned()),
        };
    }
    let numbered = stems.iter().map(|(stem, numbers)| match numbers.len() {
        1 => format!("{stem}{}", ranges(numbers)),
        _ => format!("{stem}[{}]", ranges(numbers)),
    });
    plain.into_iter().chain(numbered).collect::<Vec<_>>().join(",")
}

fn digits(n: u64) -> usize {
    n.checked_ilog10().map_or(1, |log| log as usize + 1)
}

fn ranges(numbers: &BTreeSet<(usize, u64)>) -> String {
    let mut runs: Vec<(usize, u64, u64)> = Vec::new();
    for &(width, n) in numbers {
        match runs.last_mut() {
            Some((padding, _, high))
                if high.checked_add(1) == Some(n) && digits(n).max(*padding) == width =>
            {
                *high = n;
            }
            _ => runs.push((width, n, n)),
        }
    }
    let show = |(width, low, high): (usize, u64, u64)| match low == high {
        true => format!("{low:0>width$}"),
        false => format!("{low:0>width$}-{high:0>width$}"),
    };
    runs.into_iter().map(show).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        assert_eq!(expand("n[08-10],login").unwrap(), ["n08", "n09", "n10", "login"]);
        assert_eq!(expand("r[1,2]n[3-4]").unwrap(), ["r1n3", "r1n4", "r2n3", "r2n4"]);
        assert!(expand("").unwrap().is_empty());
    }

    #[test]
    fn a_bad_or_huge_list_is_refused() {
        assert_eq!(expand("n[1-3"), Err(Error::Brackets));
        assert_eq!(expand("n1]"), Err(Error::Brackets));
        assert_eq!(expand("n[3-1]"), Err(Error::Range("3-1".into())));
        assert_eq!(expand("n[1-999999999]"), Err(Error::TooLong));
        assert_eq!(expand("a[1-999]b[1-999]"), Err(Error::TooLong));
        assert_eq!(expand(&format!("n[0-{}]", u64::MAX)), Err(Error::TooLong));
        assert_eq!(expand(&format!("{}[0-65535]", "n".repeat(251))), Err(Error::LongName));
        assert_eq!(expand(&format!("n[{}]", "0".repeat(70_000))), Err(Error::LongName));
    }

    #[test]
    fn neighbours_become_a_range() {
        let hosts = ["ip-10-1-65-10", "ip-10-1-65-9", "ip-10-1-65-171", "head", "n07"];
        assert_eq!(compress(hosts), "head,ip-10-1-65-[9-10,171],n07");
    }

    proptest! {
        #[test]
        fn compressing_loses_no_name(hosts in prop::collection::btree_set("[ab]-?[019]{0,3}", 0..40)) {
            let expanded = expand(&compress(&hosts)).unwrap();
            prop_assert_eq!(expanded.len(), hosts.len());
            prop_assert_eq!(BTreeSet::from_iter(expanded), hosts);
        }
    }
}
