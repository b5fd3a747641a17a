//! Slurm's compressed host lists, such as `ip-10-1-65-[134,171-173]`.

use std::collections::{BTreeMap, BTreeSet};

/// The most names that one list may stand for: twice HyperPod's `MaxNodeCount`.
pub const MAX_HOSTS: usize = 65_536;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the host list has unbalanced brackets")]
    Brackets,
    #[error("the host list has {0:?} where a number or a rising range belongs")]
    Range(String),
    #[error("the host list stands for more than {MAX_HOSTS} names")]
    TooLong,
}

/// Whether it could be a node's name, and is safe as one word of a command.
pub fn is_name(name: &str) -> bool {
    name.len() <= 255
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

fn expand_pattern(mut rest: &str) -> Result<Vec<String>, Error> {
    let mut stems = vec![String::new()];
    while let Some((literal, tail)) = rest.split_once('[') {
        let (ranges, tail) = tail.split_once(']').ok_or(Error::Brackets)?;
        if literal.contains(']') {
            return Err(Error::Brackets);
        }
        let numbers = expand_ranges(ranges, MAX_HOSTS / stems.len())?;
        stems = stems
            .iter()
            .flat_map(|stem| numbers.iter().map(move |n| format!("{stem}{literal}{n}")))
            .collect();
        rest = tail;
    }
    if rest.contains(']') {
        return Err(Error::Brackets);
    }
    Ok(stems.into_iter().map(|stem| stem + rest).collect())
}

fn expand_ranges(ranges: &str, room: usize) -> Result<Vec<String>, Error> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (low, high) = match (first.parse::<u64>(), last.parse::<u64>()) {
            (Ok(low), Ok(high)) if low <= high => (low, high),
            _ => return Err(Error::Range(range.to_owned())),
        };
        if high - low >= (room - numbers.len()) as u64 {
            return Err(Error::TooLong);
        }
        let width = first.len();
        numbers.extend((low..=high).map(|n| format!("{n:0>width$}")));
    }
    Ok(numbers)
}

/// A short list that [`expand`]s to the given names, sorted and without repeats.
pub fn compress<S: AsRef<str>>(hosts: impl IntoIterator<Item = S>) -> String {
    // Numbers are keyed by width first, since `n08` and `n8` are different hosts.
    let mut stems: BTreeMap<String, BTreeSet<(usize, u64)>> = BTreeMap::new();
    let mut plain = BTreeSet::new();
    for host in hosts {
        let host = host.as_ref();
        let stem = host.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &host[stem.len()..];
        match digits.parse() {
            Ok(n) => stems.entry(stem.to_owned()).or_default().insert((digits.len(), n)),
            Err(_) => plain.insert(host.to_owned()),
        };
    }
    let numbered = stems.iter().map(|(stem, numbers)| match numbers.len() {
        1 => format!("{stem}{}", ranges(numbers)),
        _ => format!("{stem}[{}]", ranges(numbers)),
    });
    plain.into_iter().chain(numbered).collect::<Vec<_>>().join(",")
}

fn ranges(numbers: &BTreeSet<(usize, u64)>) -> String {
    let mut runs: Vec<(usize, u64, u64)> = Vec::new();
    for &(width, n) in numbers {
        match runs.last_mut() {
            Some((padding, _, high))
                if high.checked_add(1) == Some(n) && format!("{n:0>padding$}").len() == width =>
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
