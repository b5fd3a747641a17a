//! Reads the logs of one failure, and concludes from them all.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use headwarden_model::diagnosis::{Clue, Diagnosis, Quote, Role};
use headwarden_model::{Captured, Cause};

use crate::judge::{Excerpt, Judge};
use crate::rank::{Standing, standings};
use crate::read::{Block, Blocks, Position, ReadError, blank_escapes, decode};
use crate::rules::{Rule, Rules};
use crate::sieve::Letters;
use crate::tally::{Seen, Tally};

pub struct Inquiry<'r> {
    rules: &'r Rules,
    threads: usize,
    is_of_provisioning: bool,
    logs_read: usize,
    leads: BTreeMap<usize, Lead>,
}

/// What one rule saw in all the logs.
struct Lead {
    standing: Standing,
    /// The first log in which it had that standing, and where.
    first: (usize, Position),
    seen: Seen,
    quotes: Vec<Quote>,
}

impl<'r> Inquiry<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        Self { rules, threads: 1, is_of_provisioning: false, logs_read: 0, leads: BTreeMap::new() }
    }

    /// Shares out each log that is longer than one block.
    #[must_use]
    pub fn on_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Says that the logs are a lifecycle script's, which is otherwise guessed from what they hold.
    #[must_use]
    pub fn of_provisioning(self) -> Self {
        Self { is_of_provisioning: true, ..self }
    }

    /// Reads a log however it was saved. What came before an error still counts.
    pub fn read(&mut self, name: &str, stream: impl Read + Send) -> Result<(), ReadError> {
        let mut blocks = Blocks::new(decode(stream)?);
        self.read_blocks(name, &mut blocks)?;
        if blocks.has_text || blocks.position.byte == 0 { Ok(()) } else { Err(ReadError::Binary) }
    }

    /// Takes the bytes for text, whatever they look like.
    pub fn read_plain(&mut self, name: &str, stream: impl Read + Send) -> io::Result<()> {
        self.read_blocks(name, &mut Blocks::new(Box::new(stream)))
    }

    pub fn read_text(&mut self, name: &str, text: &str) {
        // Reading memory cannot fail.
        let _ = self.read_plain(name, text.as_bytes());
    }

    fn read_blocks(&mut self, name: &str, blocks: &mut Blocks) -> io::Result<()> {
        let tally = scan(self.rules, blocks, self.threads);
        self.add(name, tally, blocks.position);
        blocks.ending.take().unwrap_or(Ok(()))
    }

    fn add(&mut self, name: &str, tally: Tally, end: Position) {
        let standings = standings(self.rules, &tally, end);
        for ((rule, seen), standing) in tally.0.into_iter().zip(standings.into_values()) {
            let first = (self.logs_read, seen.first);
            let new = || Lead { standing, first, seen: Seen::default(), quotes: Vec::new() };
            let lead = self.leads.entry(rule).or_insert_with(new);
            match (lead.standing.is_suspect(), standing.is_suspect()) {
                (true, false) => continue,
                (false, true) => *lead = new(),
                _ => lead.standing = lead.standing.max(standing),
            }
            lead.seen.lines += seen.lines;
            lead.seen.add_origins(seen.ranks, seen.hosts);
            seen.excerpts.into_iter().for_each(|excerpt| lead.seen.keep(excerpt));
            let quote = |excerpt: &Excerpt| Quote {
                file: Captured::new(name),
                line: Some(excerpt.position.line + 1),
                text: Captured::new(&excerpt.text),
            };
            lead.quotes.extend(lead.seen.excerpts[lead.quotes.len()..].iter().map(quote));
        }
        self.logs_read += 1;
    }

    pub fn conclusion(&self) -> Diagnosis {
        let mut leads: Vec<_> =
            self.leads.iter().map(|(rule, lead)| (&self.rules.all[*rule], lead)).collect();
        let was_ended = leads.iter().any(|(rule, lead)| lead.standing.is_the_ending(rule));
        leads.sort_by_key(|(rule, lead)| {
            (Reverse((lead.standing.weight(rule, was_ended), rule.weight())), lead.first)
        });
        let in_lifecycle = self.is_of_provisioning
            || leads.iter().any(|(rule, lead)| {
                rule.cause == Cause::LifecycleScript && lead.standing.is_suspect()
            });

        let mut diagnosis = Diagnosis::default();
        for (rule, lead) in leads {
            let clue = lead.clue(rule, in_lifecycle);
            match lead.standing {
                Standing::Suspect { .. } => diagnosis.findings.push(clue),
                // A line that reports success is not one that looks alarming.
                Standing::Harmless if !rule.clears.is_empty() => {}
                Standing::Harmless | Standing::Recovered => diagnosis.harmless.push(clue),
            }
        }
        diagnosis
    }
}

impl Lead {
    fn clue(&self, rule: &Rule, in_lifecycle: bool) -> Clue {
        let value = |name: &str| self.values(name).map(|values| list(&values));
        let variant = rule.in_lifecycle.as_ref().filter(|_| in_lifecycle);
        // What would be a job's own mistake is here the provisioning script's.
        let is_the_scripts = in_lifecycle
            && matches!(
                rule.cause,
                Cause::JobMissingPath | Cause::JobEnvironment | Cause::JobException
            );
        Clue {
            cause: if is_the_scripts { Cause::LifecycleScript } else { rule.cause },
            rule: variant.map_or(&rule.id, |variant| &variant.id).clone(),
            role: rule.role,
            summary: rule.summary.sentence(value),
            advice: variant.map_or(&rule.advice, |variant| &variant.advice).sentence(value),
            read_next: (rule.read_next.as_ref().filter(|_| rule.role == Role::Consequence))
                .map(|template| template.sentence(value)),
            outlived: matches!(self.standing, Standing::Suspect { outlived: true, .. }),
            count: self.seen.lines,
            ranks: self.seen.ranks.iter().copied().collect(),
            hosts: self.seen.hosts.iter().map(Captured::new).collect(),
            evidence: self.quotes.clone(),
        }
    }

    /// What the patterns captured under this name, or else what the lines' prefixes say.
    fn values(&self, name: &str) -> Option<Vec<String>> {
        let mut values = Vec::new();
        for (_, value) in (self.seen.excerpts.iter().flat_map(|excerpt| &excerpt.captures))
            .filter(|(captured, _)| captured == name)
        {
            if !values.contains(value) {
                values.push(value.clone());
            }
        }
        match name {
            "rank" if values.is_empty() => {
                values.extend(self.seen.ranks.iter().map(u32::to_string))
            }
            "host" if values.is_empty() => values.extend(self.seen.hosts.iter().cloned()),
            _ => {}
        }
        (!values.is_empty()).then_some(values)
    }
}

fn list(values: &[String]) -> String {
    match values {
        [] => String::new(),
        [only] => only.clone(),
        [a, b, c, more @ ..] if more.len() > 1 => format!("{a}, {b}, {c} and others"),
        [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
    }
}

/// Threads take turns to read a block, and judge theirs side by side.
pub(crate) fn scan(rules: &Rules, blocks: &mut Blocks, threads: usize) -> Tally {
    let mut first = Block::default();
    blocks.next_into(&mut first);
    let helpers = if blocks.ending.is_some() { 0 } else { threads.saturating_sub(1) };
    let blocks = Mutex::new(blocks);
    let work = |mut block: Block| {
        let (mut judge, mut letters) = (Judge::new(rules), Letters::default());
        loop {
            blank_escapes(&mut block.text);
            let hits = rules.sieve.sift(&block.text, &mut letters);
            judge.near_hits(&block, &hits);
            if !blocks.lock().unwrap_or_else(PoisonError::into_inner).next_into(&mut block) {
                return judge.tally;
            }
        }
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> =
            (0..helpers).map(|_| scope.spawn(|| work(Block::default()))).collect();
        let mut tally = work(first);
        for helper in helpers {
            tally.merge(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        tally
    })
}

#[cfg(test)]
mod tests;
