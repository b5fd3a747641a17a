//! Splits what a script printed into its sections.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// Its end never came, or it was longer than a section may be.
    #[default]
    CutShort,
    Exit(u8),
    Hung,
    /// It was not safe to run as a job's user.
    NotRun,
    /// Someone other than root can change its program.
    Untrusted,
    /// The node has no such program.
    Absent,
}

#[derive(Debug, Default)]
pub struct Section<'a> {
    pub lines: Vec<&'a str>,
    pub status: Status,
}

impl Section<'_> {
    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    /// How it fell short, to follow "it".
    pub fn shortfall(&self) -> &'static str {
        match self.status {
            Status::CutShort => "was cut short",
            Status::Exit(0) => "printed what is not understood",
            Status::Exit(_) => "failed",
            Status::Hung => "did not end in time",
            Status::NotRun => "is not safe to run as a job's user",
            Status::Untrusted => "was not run, since root cannot trust its program",
            Status::Absent => "is not installed",
        }
    }
}

pub struct Sections<'a>(BTreeMap<&'a str, Section<'a>>);

static MISSING: Section = Section { lines: Vec::new(), status: Status::CutShort };

impl<'a> Sections<'a> {
    pub fn of(printed: &'a str) -> Self {
        let mut sections = BTreeMap::<_, Section>::new();
        for (key, text) in printed.lines().filter_map(|line| line.split_once(' ')) {
            if let Some(name) = key.strip_suffix('>') {
                sections.entry(name).or_default().lines.push(text);
            } else if let Some(name) = key.strip_suffix('=') {
                sections.entry(name).or_default().status = match text {
                    "hung" => Status::Hung,
                    "125" => Status::NotRun,
                    "126" => Status::Untrusted,
                    "127" => Status::Absent,
                    code => code.parse().map_or(Status::CutShort, Status::Exit),
                };
            }
        }
        Self(sections)
    }

    pub fn get(&self, name: &str) -> &Section<'a> {
        self.0.get(name).unwrap_or(&MISSING)
    }
}

/// A node's word for something, such as a path or a version, fit to go in a sentence of ours.
pub fn plain(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-+: ".contains(c);
    let text = text.trim().replace(r"\040", " ");
    text.chars().take(60).map(|c| if is_plain(c) { c } else { '?' }).collect()
}
