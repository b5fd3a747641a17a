//! PyTorch's flight recorder, which each rank dumps when a collective times out.

mod pickle;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use self::pickle::Pickle;
use crate::read::ReadError;

const MAX_BYTES: u64 = 32 << 20;

/// A rank is in a dozen groups, and a job has a few thousand.
const GROUPS_OF_A_RANK: usize = 64;
const MAX_MEMBERSHIPS: usize = 1 << 20;
const NAME_BYTES: usize = 48;

/// Where a rank stands in a group. Of two ranks at the same collective, the one that has joined it is ahead.
#[derive(Clone, Debug)]
struct Standing {
    /// The first collective that it has not finished.
    next: i64,
    /// Its operation, if the rank has joined it.
    joined: Option<String>,
}

impl Standing {
    fn place(&self) -> (i64, bool) {
        (self.next, self.joined.is_some())
    }
}

struct Dump {
    file: String,
    groups: BTreeMap<String, Standing>,
    is_waiting: bool,
}

/// The dumps of one failure.
#[derive(Default)]
pub(crate) struct Flight {
    dumps: BTreeMap<u32, Dump>,
    members: BTreeMap<String, BTreeSet<u32>>,
    memberships: usize,
}

/// Whether a file starts as the pickle of a dictionary does.
pub(crate) fn is_a_dump(start: &[u8]) -> bool {
    matches!(start, [0x80, 2..=5, ..])
}

impl Flight {
    pub fn read(&mut self, file: &str, stream: impl Read) -> Result<(), ReadError> {
        let mut bytes = Vec::new();
        stream.take(MAX_BYTES).read_to_end(&mut bytes)?;
        let digits = file.trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let rank = file[digits..].parse().ok();
        let pickle = match Pickle::parse(&bytes) {
            // Other pickles lie among logs, and are passed over like any binary file.
            Err(_) if rank.is_none() => return Err(ReadError::Binary),
            pickle => pickle.map_err(ReadError::Dump)?,
        };
        let (Some(entries), Some(config)) =
            (pickle.root().get("entries"), pickle.root().get("pg_config"))
        else {
            return Err(ReadError::Binary);
        };
        let rank = rank.ok_or(ReadError::Dump("its name must end with the number of its rank"))?;

        let mut dump = Dump { file: file.to_owned(), groups: BTreeMap::new(), is_waiting: false };
        for entry in entries.items() {
            let number = |key| entry.get(key)?.number();
            let group =
                entry.get("process_group").and_then(|it| it.items().next()?.text(NAME_BYTES));
            let (Some(group), Some(sequence)) = (group, number("collective_seq_id")) else {
                return Err(ReadError::Dump("its entries are not those of PyTorch 2.4 or later"));
            };
            // gloo knows only that an entry is retired.
            let is_done = number("retired") == Some(1)
                || entry.get("state").and_then(|it| it.text(NAME_BYTES)) == Some("completed");
            dump.is_waiting |= !is_done;
            let is_settled = dump
                .groups
                .get(group)
                .map_or(dump.groups.len() == GROUPS_OF_A_RANK, |it| it.joined.is_some());
            if number("is_p2p") != Some(1) && !is_settled {
                let operation = entry
                    .get("profiling_name")
                    .and_then(|it| it.text(NAME_BYTES))
                    .unwrap_or_default();
                let standing = Standing {
                    next: sequence.saturating_add(is_done.into()),
                    joined: (!is_done).then(|| operation.to_owned()),
                };
                dump.groups.insert(group.to_owned(), standing);
            }
        }
        for (name, group) in config.pairs().take(MAX_MEMBERSHIPS) {
            let name = name.text(NAME_BYTES).filter(|name| {
                dump.groups.contains_key(*name) && !self.members.contains_key(*name)
            });
            if let Some((name, ranks)) =
                name.and_then(|name| Some((name, group.get("ranks")?.text(usize::MAX)?)))
            {
                let ranks =
                    ranks.split(|c: char| !c.is_ascii_digit()).filter_map(|it| it.parse().ok());
                let ranks = BTreeSet::from_iter(ranks.take(MAX_MEMBERSHIPS - self.memberships));
                self.memberships += ranks.len();
                self.members.insert(name.to_owned(), ranks);
            }
        }
        self.dumps.insert(rank, dump);
        Ok(())
    }
}
