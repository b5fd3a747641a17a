//! Output whose fields may hold anything that a user typed, newlines too.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

/// One job's fields, by the names that they were asked for under.
pub(crate) struct Record<'a>(BTreeMap<&'static str, &'a str>);

/// Each field is closed by `end`, which must be new for each call so that no field can hold it.
pub(crate) fn records<'a>(
    text: &'a str,
    names: &[&'static str],
    end: &str,
) -> Option<Vec<Record<'a>>> {
    let mut fields: Vec<_> = text.split(end).collect();
    fields.pop().filter(|rest| rest.trim().is_empty() && fields.len() % names.len() == 0)?;
    let record =
        |fields: &[&'a str]| Record(names.iter().copied().zip(fields.iter().copied()).collect());
    Some(fields.chunks(names.len()).map(record).collect())
}

impl<'a> Record<'a> {
    /// `None` for each of Slurm's ways to say "nothing".
    pub fn text(&self, name: &str) -> Option<&'a str> {
        let nothing = ["", "(null)", "N/A", "n/a", "None", "Unknown", "None assigned"];
        self.0.get(name).copied().filter(|value| !nothing.contains(value))
    }

    pub fn raw(&self, name: &str) -> &'a str {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.trim().parse().ok()
    }

    pub fn time(&self, name: &str) -> Option<Timestamp> {
        Timestamp::from_second(self.number(name)?).ok()
    }
}

/// Reads `2-00:00:00` and `5:00`. `None` for `UNLIMITED` and the like.
pub(crate) fn duration(text: &str) -> Option<SignedDuration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let seconds = clock
        .splitn(3, ':')
        .try_fold(0, |sum, part| Some(sum * 60 + i64::from(part.parse::<u32>().ok()?)));
    Some(SignedDuration::from_secs(i64::from(days.parse::<u32>().ok()?) * 86_400 + seconds?))
}

/// The GPUs in a list such as `gres/gpu:h100:8(S:0-1),gres:efa:32`.
pub(crate) fn gpus(list: &str) -> u64 {
    let count = |item: &str| {
        let item =
            item.split('(').next()?.trim_start_matches("gres").trim_start_matches(['/', ':']);
        let mut parts = item.split([':', '=']);
        (parts.next()? == "gpu")
            .then(|| parts.next_back().and_then(|n| n.parse().ok()).unwrap_or(1))
    };
    list.split(',').filter_map(count).fold(0, u64::saturating_add)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_forge_a_record_and_a_cut_one_is_not_understood() {
        let found = records("1~e~a|b\n2|c~e~\n3~e~(null)~e~\n", &["id", "name"], "~e~").unwrap();
        let read: Vec<_> =
            found.iter().map(|job| (job.number::<u32>("id"), job.text("name"))).collect();
        assert_eq!(read, [(Some(1), Some("a|b\n2|c")), (Some(3), None)]);
        for text in ["1~e~", "1~e~a~e~\n2", "squeue: error"] {
            assert!(records(text, &["id", "name"], "~e~").is_none(), "{text}");
        }
    }

    #[test]
    fn durations_and_gpus_are_read_in_each_versions_spelling() {
        let seconds = ["5:00", "01:00:01", "2-00:00:00", "UNLIMITED"]
            .map(|text| Some(duration(text)?.as_secs()));
        assert_eq!(seconds, [Some(300), Some(3601), Some(172_800), None]);
        let lists = [
            "gres:gpu:2",
            "gres/gpu:h100:8",
            "gpu:a10g:4(S:0,1),efa:1",
            "gres/gpu",
            "gres/gpu=3",
            "N/A",
        ];
        assert_eq!(lists.map(gpus), [2, 8, 4, 1, 3, 0]);
    }
}
