//! What one rule saw in all the logs, and how that is put in words.

use headwarden_model::diagnosis::{Clue, Quote, Role};
use headwarden_model::{Captured, Cause};

use crate::details::extend;
use crate::judge::{Excerpt, Printer};
use crate::pattern;
use crate::rank::{Standing, is_far};
use crate::read::Position;
use crate::rules::{Rule, Rules};
use crate::story::Step;
use crate::tally::Seen;

pattern!(PART_OF_AN_EPOCH = r"\bepoch\W{1,6}(\d+\.\d\d?)");

pub(crate) struct Lead {
    pub standing: Standing,
    /// The first log in which it had that standing, and where.
    pub first: (usize, Position),
    pub seen: Seen,
    /// One of its logs has progress too, and so the order of the two is known.
    pub is_beside_progress: bool,
    /// The program printed more after it.
    pub has_a_sequel: bool,
    /// torchrun started the ranks again after it, in each of its logs.
    pub was_relaunched: bool,
    /// One for each excerpt.
    quotes: Vec<Quote>,
}

impl Lead {
    pub fn new(standing: Standing, first: (usize, Position)) -> Self {
        Self {
            standing,
            first,
            seen: Seen::default(),
            is_beside_progress: false,
            has_a_sequel: false,
            was_relaunched: true,
            quotes: Vec::new(),
        }
    }

    /// Adds what it saw in one more log. Lines that were survived do not mix with those that were not.
    pub fn add(&mut self, file: &str, seen: Seen, standing: Standing, first: (usize, Position)) {
        match (self.standing.is_suspect(), standing.is_suspect()) {
            (true, false) => return,
            (false, true) => *self = Self::new(standing, first),
            _ => self.standing = self.standing.max(standing),
        }
        self.seen.lines += seen.lines;
        self.seen.is_sampled |= seen.is_sampled;
        self.seen.origins.merge(seen.origins);
        for excerpt in seen.excerpts {
            if self.seen.would_keep(&excerpt) {
                let (line, text) = (Some(excerpt.position.line + 1), Captured::new(&excerpt.text));
                self.seen.keep(excerpt);
                self.quotes.truncate(self.seen.excerpts.len() - 1);
                self.quotes.push(Quote { file: Captured::new(file), line, text });
            }
        }
    }

    pub fn clue(&self, rule: &Rule, in_lifecycle: bool, rules: &Rules) -> Clue {
        let main = self.main_excerpt();
        let excerpts = match self.seen.excerpts.get(main..=main) {
            Some(one) if rule.cause == Cause::JobException => one,
            _ => &self.seen.excerpts,
        };
        let value = |name: &str| self.values(excerpts, name, rules);

        let mut summary = rule.summary.sentence(value);
        let excerpt = self.seen.excerpts.get(main);
        // That a file or a package is missing is little help without which.
        if matches!(rule.cause, Cause::JobMissingPath | Cause::JobEnvironment)
            && summary.specific.reveal() == summary.general
            && let Some(message) = excerpt.and_then(Excerpt::message)
        {
            summary.specific = Captured::new(format!("{}: {message}", summary.general));
        }
        let place = excerpt.and_then(|it| it.traceback.as_ref()?.place.as_ref());
        if let Some(place) = place.filter(|_| rule.role == Role::Root) {
            let said = summary.specific.reveal();
            // Three dots show that it was cut.
            let said = said.strip_suffix('.').filter(|it| !it.ends_with('.')).unwrap_or(said);
            summary.specific = Captured::new(format!("{said}, at {place}"));
        }
        if let Some(first) = self.cleaned_up_after(main) {
            extend(&mut summary, &format!(", while it handled {first}"));
        }
        let mut evidence = self.quotes.clone();
        evidence[..self.quotes.len().min(main + 1)].rotate_right(main.min(1));

        let variant = rule.in_lifecycle.as_ref().filter(|_| in_lifecycle);
        // What would be a job's own mistake is here the provisioning script's.
        let is_the_scripts = in_lifecycle
            && matches!(
                rule.cause,
                Cause::JobMissingPath
                    | Cause::JobEnvironment
                    | Cause::JobException
                    | Cause::Unknown
            );
        Clue {
            cause: if is_the_scripts { Cause::LifecycleScript } else { rule.cause },
            rule: variant.map_or(&rule.id, |variant| &variant.id).clone(),
            role: rule.role,
            blame: rule.blame.filter(|_| !in_lifecycle),
            summary,
            advice: variant.map_or(&rule.advice, |variant| &variant.advice).sentence(value),
            read_next: (rule.read_next.as_ref().filter(|_| rule.role == Role::Consequence))
                .map(|template| template.sentence(value)),
            outlived: false,
            count: self.seen.lines,
            sampled: self.seen.is_sampled,
            ranks: self.seen.origins.ranks().iter().copied().collect(),
            tasks: self.seen.origins.tasks().into_iter().flatten().copied().collect(),
            hosts: self.seen.origins.hosts.iter().map(Captured::new).collect(),
            evidence,
        }
    }

    /// The end of the first chain of exceptions that the program did not work on past.
    fn main_excerpt(&self) -> usize {
        let was_survived = |it: &Excerpt| {
            let was_handled = matches!(it.printer(), Some(Printer::Handler | Printer::Survivor));
            let is_before = |(_, death)| was_handled || is_far(it.position, death);
            self.seen.death().is_some_and(is_before)
        };
        // PyTorch raises a worker's exception again, and then prints the original.
        let is_a_copy = |it: &Excerpt| it.text.contains(": Caught ");
        let is_main = |it: &Excerpt| {
            it.traceback.is_some() && !it.is_chained() && !is_a_copy(it) && !was_survived(it)
        };
        self.seen.excerpts.iter().position(is_main).unwrap_or(0)
    }

    /// The exception whose handler has a slip of its own. The handler may be a `finally`, and then this is the news.
    fn cleaned_up_after(&self, main: usize) -> Option<String> {
        let (last, first) =
            (self.seen.excerpts.get(main)?, &self.seen.excerpts[main.checked_sub(1)?]);
        let hides_it = last.is_a_slip() && !first.is_a_slip();
        let traceback = first.traceback.as_ref().filter(|it| it.is_handled && hides_it)?;
        let (_, exception) = first.captures.first()?;
        Some(format!("{exception}, at {}", traceback.place.as_ref()?))
    }

    /// What the patterns captured under this name, or else what the lines say of themselves.
    fn values(&self, excerpts: &[Excerpt], name: &str, rules: &Rules) -> Vec<String> {
        let mut values = Vec::new();
        for (captured, value) in excerpts.iter().flat_map(|excerpt| &excerpt.captures) {
            if captured == name && !value.is_empty() && !values.contains(value) {
                values.push(value.clone());
            }
        }
        let step = || {
            let line = &excerpts.first()?.text;
            let step = Step::of(line.as_bytes(), &rules.progress)?;
            let part = PART_OF_AN_EPOCH.captures_iter(line).find_map(|it| it.get_group(1));
            if let Some(part) = part.filter(|_| step.count.is_none()) {
                return Some(format!("epoch {}", &line[part.range()]));
            }
            let (unit, count) =
                step.count.map(|it| ("step", it)).or(step.epoch.map(|it| ("epoch", it)))?;
            Some(format!("{unit} {}", count.done))
        };
        match name {
            _ if !values.is_empty() => values,
            "rank" => self.seen.origins.ranks().iter().map(u32::to_string).collect(),
            "host" => self.seen.origins.hosts.iter().cloned().collect(),
            "step" => step().into_iter().collect(),
            _ => values,
        }
    }
}
